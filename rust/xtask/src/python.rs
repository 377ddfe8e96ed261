//! Python, and the tools that come as its packages.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{command, debian, workspace};

const PROGRAM: &str = if cfg!(windows) { "python" } else { "python3" };

/// Python, about to run one of its own modules.
pub fn module(name: &str) -> Result<Command> {
    let is_whole = command::works(Command::new(PROGRAM).args(["-c", "import ensurepip, venv"]));
    if !is_whole && debian::is_host() {
        debian::install(&["python3-venv"])?;
    }
    let mut python = Command::new(PROGRAM);
    python.args(["-m", name]);
    Ok(python)
}

/// Keeps `packages` in the cache folder `name`. Returns the folder that holds their programs.
pub fn tools(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let home = workspace::cache(name)?;
    let programs = home.join(if cfg!(windows) { "Scripts" } else { "bin" });
    let contents = packages.join(" ");
    workspace::fill_once(&home, &contents, || {
        eprintln!("Installing {contents} into {}", home.display());
        command::run(module("venv")?.arg(&home))
            .with_context(|| format!("{name} needs Python 3 with its venv module"))?;
        let mut pip = Command::new(programs.join("pip"));
        command::run(pip.args(["install", "--quiet"]).args(packages))
    })?;
    Ok(programs)
}
