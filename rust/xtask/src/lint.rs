//! `cargo xtask lint`.

use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::godot::Godot;
use crate::stage::{self, Profile};
use crate::transcript::IDLE_LIMIT;
use crate::workspace::{self, Workspace};
use crate::{command, layers, log, python, watchdog};

const GDTOOLKIT: &str = "gdtoolkit==4.5.0";

/// Runs every check, even after one has failed, and returns whether all passed.
pub fn run(workspace: &Workspace, fix: bool) -> bool {
    let results = [
        ("clippy", clippy(workspace, fix)),
        ("rustfmt", rustfmt(workspace, fix)),
        (
            "layers",
            layers::check(&workspace.root.join("rust/extension/src")),
        ),
        ("gdformat", gdformat(workspace, fix)),
        ("gdlint", gdtoolkit(workspace, "gdlint", &[])),
        ("GDScript types", check_types(workspace)),
    ];
    for (name, result) in &results {
        match result {
            Ok(()) => println!("ok   {name}"),
            Err(error) => println!("FAIL {name}: {error:#}"),
        }
    }
    results.iter().all(|(_, result)| result.is_ok())
}

fn clippy(workspace: &Workspace, fix: bool) -> Result<()> {
    let mut cargo = cargo_tool(workspace, "clippy", "clippy")?;
    cargo.args(["--workspace", "--all-targets", "--quiet"]);
    if fix {
        cargo.args(["--fix", "--allow-dirty", "--allow-staged"]);
    }
    command::run(cargo.args(["--", "-D", "warnings"]))
}

fn rustfmt(workspace: &Workspace, fix: bool) -> Result<()> {
    let mut cargo = cargo_tool(workspace, "fmt", "rustfmt")?;
    command::run(cargo.arg("--all").args((!fix).then_some("--check")))
}

fn cargo_tool(workspace: &Workspace, subcommand: &str, component: &str) -> Result<Command> {
    if !command::works(workspace.cargo().args([subcommand, "--version"])) {
        eprintln!("Installing {component} with rustup");
        command::run(Command::new("rustup").args(["component", "add", component]))?;
    }
    let mut cargo = workspace.cargo();
    cargo.arg(subcommand);
    Ok(cargo)
}

fn gdformat(workspace: &Workspace, fix: bool) -> Result<()> {
    gdtoolkit(workspace, "gdformat", if fix { &[] } else { &["--check"] })
}

/// Runs a program of gdtoolkit on every script but the staged copies.
fn gdtoolkit(workspace: &Workspace, program: &str, arguments: &[&str]) -> Result<()> {
    let mut tool = Command::new(python::tools("gdtoolkit", &[GDTOOLKIT])?.join(program));
    tool.current_dir(&workspace.root).args(arguments);
    for folder in [
        workspace.root.join("addons"),
        workspace.demos(),
        workspace.tests(),
    ] {
        for file in workspace::files(&folder)? {
            let is_staged = file.starts_with(folder.join("addons"))
                || stage::PLAYED_DEMOS
                    .iter()
                    .any(|demo| file.starts_with(workspace.tests().join(demo)));
            if workspace::extension(&file) == "gd" && !is_staged {
                tool.arg(workspace::relative(&file, &workspace.root));
            }
        }
    }
    command::run(&mut tool)
}

/// Has Godot compile the demos and the add-on's scripts, with untyped declarations as errors.
fn check_types(workspace: &Workspace) -> Result<()> {
    let godot = Godot::locate()?;
    let project = workspace.demos();
    stage::prepare(workspace, &godot, Profile::Dev, &project)?;
    let mut check = godot.headless(&project);
    let script = workspace.tests().join("runner/check_types.gd");
    check
        .args(["--no-header", "--script"])
        .arg(script)
        .arg("--");
    for file in workspace::files(&project)? {
        if workspace::extension(&file) == "gd" {
            check.arg(format!("res://{}", workspace::relative(&file, &project)));
        }
    }
    let (lines, fault) = watchdog::collect(check, &workspace.log("types"), IDLE_LIMIT)?;
    let review = log::review(&lines, &[], &[]);
    ensure!(!review.has_problem, "\n{}", review.lines.join("\n"));
    match fault {
        Some(fault) => bail!(fault),
        None => Ok(()),
    }
}
