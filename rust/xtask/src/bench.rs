//! `cargo xtask bench`.

use anyhow::Result;

use crate::godot::Godot;
use crate::options::Selection;
use crate::stage::{self, Profile};
use crate::suite::{Kind, Suite, Tally};
use crate::workspace::Workspace;
use crate::{command, configuration, python};

/// The one benchmark that is in Rust, as its rival is.
const MESHING: &str = "bench_meshing";
/// Its rival is a large download, so it runs only when a filter names it.
const TAICHI: &str = "taichi";

pub fn run(workspace: &Workspace, selection: &Selection) -> Result<bool> {
    if MESHING.contains(&selection.filter) {
        command::run(workspace.cargo().args([
            "bench",
            "--package",
            "compute_nodes_cpu",
            "--bench",
            "meshing",
        ]))?;
        if selection.filter == MESHING {
            return Ok(true);
        }
    }
    let godot = Godot::locate()?;
    stage::prepare(workspace, &godot, Profile::Release, &workspace.tests())?;
    let mut arguments = Vec::new();
    if selection.filter.contains(TAICHI) {
        let python = python::tools(TAICHI, &["taichi==1.7.4"])?.join("python");
        arguments.push(format!("--taichi={}", python.display()));
    }
    let mut tally = Tally::default();
    let configuration = selection.configuration.unwrap_or(&configuration::ALL[0]);
    Suite::new(
        workspace,
        &godot,
        configuration,
        &selection.filter,
        &mut tally,
    )
    .with_arguments(&arguments)
    .run_methods(Kind::Bench)?;
    Ok(tally.conclude(&selection.filter))
}
