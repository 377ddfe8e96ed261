//! `cargo xtask`: builds, tests, installs and packages Compute Nodes.

mod bench;
mod command;
mod configuration;
mod debian;
mod demo;
mod display;
mod export;
mod godot;
mod import;
mod installation;
mod layers;
mod lint;
mod log;
mod options;
mod package;
mod python;
mod stage;
mod stress;
mod suite;
mod target;
mod test;
mod transcript;
mod watchdog;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;

use options::Task;
use workspace::Workspace;

fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// `Ok(false)` is a failure that the task has already reported.
fn run() -> Result<bool> {
    let task = <Task as clap::Parser>::parse();
    let workspace = Workspace::locate()?;
    match task {
        Task::Demo { name } => demo::run(&workspace, name.as_deref())?,
        Task::Install { project } => stage::install(&workspace, &project)?,
        Task::Package(contents) => package::run(&workspace, &contents)?,
        Task::Test(tests) => return test::run(&workspace, &tests.settle()?),
        Task::Bench(selection) => return bench::run(&workspace, &selection),
        Task::Stress(selection) => return stress::run(&workspace, &selection),
        Task::Lint { fix } => return Ok(lint::run(&workspace, fix)),
    }
    Ok(true)
}
