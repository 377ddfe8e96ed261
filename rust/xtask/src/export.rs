//! Exporting the test project as a game, with the add-on taken from a zip.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::godot::Godot;
use crate::workspace::{self, Workspace};
use crate::{import, log, package, stage, watchdog};

const LIMIT: Duration = Duration::from_secs(300);
/// What only runs from the checkout.
const LEFT_OUT: &[&str] = &[
    "addons",
    "benches",
    "cases/editor",
    "cases/test_export.gd",
    "scratch",
];

#[derive(Clone, Copy)]
pub struct Export {
    /// `debug` or `release`.
    pub template: &'static str,
    /// A dedicated server has its visuals stripped, and is headless without being told.
    pub is_server: bool,
}

fn project(workspace: &Workspace) -> PathBuf {
    workspace.target.join("export/project")
}

/// Readies the copy of the test project from which every game is exported.
pub fn prepare(workspace: &Workspace, godot: &Godot, zip: &Path) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the export tests need Linux");
    let project = project(workspace);
    stage::copy_played_demos(workspace)?;
    stage::mirror_where(&workspace.tests(), &project, |path| {
        let is_note = matches!(workspace::extension(path), "uid" | "import");
        !is_note && !LEFT_OUT.iter().any(|folder| path.starts_with(folder))
    })?;
    package::unpack(zip, &project)?;
    stage::list_extension(&project)?;
    import::refresh(workspace, godot, &project)
}

impl Export {
    /// The exported program.
    pub fn game(self, workspace: &Workspace, godot: &Godot) -> PathBuf {
        let extension = godot
            .windows
            .as_ref()
            .map_or(stage::architecture(), |_| "exe");
        let path = format!("export/{}/game.{extension}", self.name());
        workspace.target.join(path)
    }

    pub fn make(self, workspace: &Workspace, godot: &Godot) -> Result<()> {
        let (project, game) = (project(workspace), self.game(workspace, godot));
        workspace::make_empty(&game.with_file_name(""))?;
        let presets = project.join("export_presets.cfg");
        fs::write(&presets, self.preset(godot))?;
        let mut export = godot.headless(&project);
        export.arg(format!("--export-{}", self.template));
        export.arg("Game").arg(&game);
        let log_file = workspace.log(&format!("export-{}", self.name()));
        let (lines, fault) = watchdog::collect(export, &log_file, LIMIT)?;
        fs::remove_file(presets)?;
        ensure!(
            fault.is_none() && game.is_file() && !log::review(&lines, &[], &[]).has_problem,
            "the export failed or logged errors: {}",
            log_file.display()
        );
        Ok(())
    }

    fn name(self) -> String {
        let kind = if self.is_server { "server" } else { "game" };
        format!("{kind}-{}", self.template)
    }

    /// The editor's defaults, and for a server what "Export as dedicated server" sets.
    /// The textures that kernels read are kept.
    fn preset(self, godot: &Godot) -> String {
        let resources = match self.is_server {
            true => {
                "export_filter=\"customized\"\ncustomized_files={\"res://\": \"strip\", \"res://shaders/drawing/\": \"keep\"}"
            }
            false => "export_filter=\"all_resources\"",
        };
        // With no path, Godot looks among the templates that the user has installed.
        let path = godot.template(self.template).unwrap_or_default();
        format!(
            r#"[preset.0]
name="Game"
platform="{}"
runnable=false
dedicated_server={}
{resources}
include_filter=""
exclude_filter=""

[preset.0.options]
custom_template/{}={path:?}
application/modify_resources=false
binary_format/architecture="{}"
"#,
            godot
                .windows
                .as_ref()
                .map_or("Linux", |_| "Windows Desktop"),
            self.is_server,
            self.template,
            stage::architecture()
        )
    }
}
