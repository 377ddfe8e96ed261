//! Installing the add-on into an empty project in each way that a user can, and running it there.

use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Result, bail, ensure};

use crate::godot::Godot;
use crate::suite::Tally;
use crate::workspace::{self, Workspace};
use crate::{command, log, package, stage, watchdog};

/// How the names of these tests start.
pub const NAME: &str = "install";
const LIMIT: Duration = Duration::from_secs(300);
/// The folders of the demo project that the ten numbers and the boids need.
const DEMOS: &[&str] = &["numbers", "boids", "common"];
const DONE: &str = "THE DEMOS RAN";

pub struct Installation<'a> {
    pub workspace: &'a Workspace,
    pub godot: &'a Godot,
    pub zip: &'a Path,
}

/// A folder outside the checkout, which is deleted when this is dropped.
struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

impl Installation<'_> {
    pub fn run_tests(&self, filter: &str, tally: &mut Tally) {
        type Install<'a> = &'a dyn Fn(&Path) -> Result<()>;
        let ways: [(&str, Install); 2] = [
            ("zip", &|project| package::unpack(self.zip, project)),
            ("clone", &|project| self.install_from_clone(project)),
        ];
        for (way, install) in ways {
            let name = format!("{NAME}/{way}");
            if !name.contains(filter) {
                continue;
            }
            match self.test(&name, install) {
                Ok(()) => tally.passed += 1,
                Err(error) => {
                    tally.fail(name);
                    println!("    {error:#}");
                }
            }
        }
    }

    fn test(&self, name: &str, install: impl Fn(&Path) -> Result<()>) -> Result<()> {
        let scratch = Scratch(env::temp_dir().join(format!("compute nodes {}", process::id())));
        let project = scratch.0.join("my game");
        workspace::make_empty(&project)?;
        fs::write(project.join("project.godot"), "config_version=5\n")?;
        install(&project)?;
        // A zip has them as its examples.
        for demo in DEMOS
            .iter()
            .filter(|_| !project.join(stage::ADDON).join("examples").is_dir())
        {
            stage::copy_folder(&self.workspace.demos().join(demo), &project.join(demo))?;
        }

        // How it ends is not judged: see `stage::list_extension`, which a zip cannot do.
        let mut import = self.godot.headless(&project);
        // As a user first opens it. `--import` would quit before the add-on's own importer has run.
        import.args(["--editor", "--quit-after", "2000"]);
        let log_file = self.workspace.log(&format!("{name}-import"));
        watchdog::collect(import, &log_file, LIMIT)?;

        let mut game = self.godot.windowed(&project)?;
        game.arg("--script");
        game.arg(self.workspace.tests().join("runner/installed.gd"));
        let (lines, fault) = watchdog::collect(game, &self.workspace.log(name), LIMIT)?;
        let review = log::review(&lines, &[], &[]);
        let output = review.lines.join("\n");
        if let Some(fault) = fault {
            bail!("{fault}\n{output}");
        }
        ensure!(!review.has_problem && output.contains(DONE), "\n{output}");
        Ok(())
    }

    fn install_from_clone(&self, project: &Path) -> Result<()> {
        let (root, clone) = (&self.workspace.root, project.with_file_name("clone"));
        let mut git = Command::new("git");
        git.args(["clone", "--quiet", &format!("file://{}", root.display())]);
        command::read(git.arg(&clone))?;
        // The clone shares the target folder, where cargo tells sources apart only by their times.
        // So its files get the checkout's times, and with them any edits not yet committed.
        let tracked = command::read(self.workspace.tool("git").args(["ls-files", "-z"]))?;
        for path in tracked.split('\0').filter(|path| root.join(path).is_file()) {
            stage::copy_file(&root.join(path), &clone.join(path))?;
        }
        let mut cargo = self.workspace.cargo();
        cargo.env("CARGO_TARGET_DIR", &self.workspace.target);
        cargo.current_dir(clone).args(["xtask", "install"]);
        command::read(cargo.arg(project)).map(drop)
    }
}
