//! The manual and the examples that a package holds.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::stage::{self, ADDON};
use crate::workspace::{self, Workspace};

/// The demos that need nothing of their project's, and what they share.
const EXAMPLES: &[&str] = &[
    "boids",
    "common",
    "numbers",
    "post_process",
    "ripples",
    "slime",
    "terrain",
];

pub fn write(workspace: &Workspace, addon: &Path) -> Result<()> {
    let manual = addon.join("manual");
    stage::copy_folder(&workspace.root.join("docs"), &manual)?;
    stage::copy_file(
        &workspace.root.join("CHANGELOG.md"),
        &addon.join("CHANGELOG.md"),
    )?;
    // Or Godot would import its pictures, and export them with the game.
    fs::write(manual.join(".gdignore"), "")?;

    for example in EXAMPLES {
        for file in workspace::files(&workspace.demos().join(example))? {
            let path = workspace::relative(&file, &workspace.demos());
            if matches!(workspace::extension(&file), "uid" | "import") || path == "common/demo.gd" {
                continue;
            }
            let moved = |text: String, folder| {
                text.replace(
                    &format!("res://{folder}/"),
                    &format!("res://{ADDON}/examples/{folder}/"),
                )
            };
            let copy = addon.join("examples").join(path);
            fs::create_dir_all(copy.with_file_name(""))?;
            fs::write(
                copy,
                EXAMPLES.iter().fold(fs::read_to_string(&file)?, moved),
            )?;
        }
    }
    Ok(())
}
