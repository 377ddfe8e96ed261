//! `cargo xtask demo`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::godot::Godot;
use crate::stage::{self, Profile};
use crate::workspace::{self, Workspace};
use crate::{command, display, log, watchdog};

const LIMIT: Duration = Duration::from_secs(180);

pub fn run(workspace: &Workspace, name: Option<&str>) -> Result<()> {
    let project = workspace.demos();
    let scene = name.map(|name| scene_of(&project, name)).transpose()?;
    let godot = Godot::locate()?;
    stage::prepare(workspace, &godot, Profile::Dev, &project)?;
    let mut demo = godot.windowed(&project)?;
    demo.args(scene);
    if display::is_present() {
        return command::run(&mut demo);
    }

    let name = name.unwrap_or("main");
    let folder = workspace.target.join("demo");
    let screenshot = folder.join(format!("{name}.png"));
    fs::create_dir_all(folder)?;
    if screenshot.exists() {
        fs::remove_file(&screenshot)?;
    }
    println!("There is no display: running for a few seconds in a virtual one.");
    demo.args(["--", "--seconds=4"]);
    demo.arg(format!("--screenshot={}", screenshot.display()));
    let mut lines = Vec::new();
    let log_file = workspace.log(&format!("demo-{name}"));
    let fault = watchdog::watch(demo, &log_file, LIMIT, |line| {
        println!("{line}");
        lines.push(line.to_owned());
        None
    })?;
    if let Some(fault) = fault {
        bail!("the demo failed: {fault}");
    }
    let lines = log::without_engine_faults("demo", &lines, log::SKIPPED_STEPS);
    let review = log::review(&lines, &[], &[]);
    ensure!(!review.has_problem, "the demo logged errors or warnings");
    ensure!(screenshot.is_file(), "the demo saved no screenshot");
    println!("Screenshot: {}", screenshot.display());
    Ok(())
}

/// A demo is a folder that holds a scene of the same name.
fn scene_of(project: &Path, name: &str) -> Result<String> {
    let mut names = Vec::new();
    for file in workspace::files(project)? {
        if let Some((folder, rest)) = workspace::relative(&file, project).split_once('/')
            && rest == format!("{folder}.tscn")
        {
            names.push(folder.to_owned());
        }
    }
    ensure!(
        names.iter().any(|known| known == name),
        "no demo `{name}`; there are: {}",
        names.join(", ")
    );
    Ok(format!("res://{name}/{name}.tscn"))
}
