//! The command line.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::configuration::Configuration;

pub const USAGE: &str = "\
usage: cargo xtask TASK

  demo [NAME]       run the demo project, or one demo in it
  test [FILTER]     run the tests whose \"file::method\" contains FILTER
                    [--config NAME] [--godot-only | --rust-only]
  bench [FILTER]    run the benchmarks on a release build [--config NAME]
  stress            make random calls and compare them with a model
                    [--calls N] [--seed N] [--config NAME]
  lint [--fix]      check formatting, lints and GDScript types
  install DIR       put a release build of the add-on into the Godot project DIR";

pub enum Task {
    Help,
    Demo(Option<String>),
    Test(Selection),
    Bench(Selection),
    Stress(Selection),
    Lint { fix: bool },
    Install(PathBuf),
}

/// Which tests or benchmarks to run.
#[derive(Default)]
pub struct Selection {
    pub filter: String,
    pub configuration: Option<&'static Configuration>,
    pub godot_only: bool,
    pub rust_only: bool,
    pub seed: u64,
    pub calls: Option<u64>,
}

impl Task {
    pub fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Self> {
        let task = arguments.next().unwrap_or_else(|| "help".into());
        let mut selection = Selection::default();
        let mut operand = None;
        let mut fix = false;
        while let Some(argument) = arguments.next() {
            match (task.as_str(), argument.as_str()) {
                (_, "--help" | "-h") => return Ok(Self::Help),
                ("test" | "bench" | "stress", "--config") => {
                    let name = arguments.next().context("--config needs a name")?;
                    selection.configuration = Some(Configuration::named(&name)?);
                }
                ("test", "--godot-only") => selection.godot_only = true,
                ("test", "--rust-only") => selection.rust_only = true,
                ("stress", "--seed" | "--calls") => {
                    let number = arguments.next().and_then(|text| text.parse().ok());
                    let number = number.with_context(|| format!("{argument} needs a number"))?;
                    match argument.as_str() {
                        "--seed" => selection.seed = number,
                        _ => selection.calls = Some(number),
                    }
                }
                ("lint", "--fix") => fix = true,
                _ if argument.starts_with('-')
                    || operand.is_some()
                    || matches!(task.as_str(), "lint" | "stress") =>
                {
                    bail!("`{task}` does not take `{argument}`\n\n{USAGE}")
                }
                _ => operand = Some(argument),
            }
        }
        ensure!(
            !(selection.godot_only && selection.rust_only),
            "--godot-only and --rust-only exclude each other"
        );
        selection.filter = operand.clone().unwrap_or_default();
        Ok(match task.as_str() {
            "help" | "--help" | "-h" => Self::Help,
            "demo" => Self::Demo(operand),
            "test" => Self::Test(selection),
            "bench" => Self::Bench(selection),
            "stress" => Self::Stress(selection),
            "lint" => Self::Lint { fix },
            "install" => Self::Install(operand.context("`install` needs a project folder")?.into()),
            _ => bail!("there is no task `{task}`\n\n{USAGE}"),
        })
    }
}
