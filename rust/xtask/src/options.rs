//! The command line.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::configuration::Configuration;
use crate::package::{Contents, Platform};

pub const USAGE: &str = "\
usage: cargo xtask TASK

  demo [NAME]       run the demo project, or one demo in it
  test [FILTER]     run the tests whose \"file::method\" contains FILTER
                    [--config NAME] [--godot-only | --rust-only]
                    [--shipped [--zip FILE]]  test exports and installs instead
                    [--targets [--short]]     test on other drivers and processors instead
  bench [FILTER]    run the benchmarks on a release build [--config NAME]
  stress            make random calls and compare them with a model
                    [--calls N] [--seed N] [--config NAME]
  lint [--fix]      check formatting, lints and GDScript types
  install DIR       put a release build of the add-on into the Godot project DIR
  package           make the add-on's zip [--platform NAME]... [--prebuilt DIR]";

pub enum Task {
    Help,
    Demo(Option<String>),
    Test(Selection),
    Bench(Selection),
    Stress(Selection),
    Lint { fix: bool },
    Install(PathBuf),
    Package(Contents),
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
    /// Whether to test what users get: exported games, and the ways to install.
    pub shipped: bool,
    /// Whether to test on the stand-ins for players' machines.
    pub targets: bool,
    /// Whether to leave out all of that which takes long.
    pub short: bool,
    /// A package to test, in place of this machine's release build.
    pub zip: Option<PathBuf>,
}

impl Task {
    pub fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Self> {
        let task = arguments.next().unwrap_or_else(|| "help".into());
        let mut selection = Selection::default();
        let mut operand = None;
        let mut contents = Contents::default();
        let mut fix = false;
        while let Some(argument) = arguments.next() {
            let mut value = || {
                arguments
                    .next()
                    .with_context(|| format!("{argument} needs a value"))
            };
            match (task.as_str(), argument.as_str()) {
                (_, "--help" | "-h") => return Ok(Self::Help),
                ("test" | "bench" | "stress", "--config") => {
                    selection.configuration = Some(Configuration::named(&value()?)?);
                }
                ("test", "--godot-only") => selection.godot_only = true,
                ("test", "--rust-only") => selection.rust_only = true,
                ("test", "--shipped") => selection.shipped = true,
                ("test", "--targets") => selection.targets = true,
                ("test", "--short") => selection.short = true,
                ("test", "--zip") => selection.zip = Some(std::path::absolute(value()?)?),
                ("stress", "--seed" | "--calls") => {
                    let number = value()?.parse().ok();
                    let number = number.with_context(|| format!("{argument} needs a number"))?;
                    match argument.as_str() {
                        "--seed" => selection.seed = number,
                        _ => selection.calls = Some(number),
                    }
                }
                ("package", "--platform") => contents.platforms.push(Platform::named(&value()?)?),
                ("package", "--prebuilt") => contents.prebuilt = Some(value()?.into()),
                ("lint", "--fix") => fix = true,
                _ if argument.starts_with('-')
                    || operand.is_some()
                    || matches!(task.as_str(), "lint" | "package" | "stress") =>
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
        if let Some(configuration) = selection.configuration {
            selection.targets |= configuration.target.is_some();
            let is_export = configuration.export.is_some();
            ensure!(
                is_export == selection.shipped,
                "`test --shipped` runs the configurations that are exports, and no others"
            );
        }
        ensure!(
            selection.shipped || selection.zip.is_none(),
            "--zip needs --shipped"
        );
        ensure!(
            selection.targets || !selection.short,
            "--short needs --targets"
        );
        selection.filter = operand.clone().unwrap_or_default();
        Ok(match task.as_str() {
            "help" | "--help" | "-h" => Self::Help,
            "demo" => Self::Demo(operand),
            "test" => Self::Test(selection),
            "bench" => Self::Bench(selection),
            "stress" => Self::Stress(selection),
            "lint" => Self::Lint { fix },
            "package" => Self::Package(contents),
            "install" => Self::Install(operand.context("`install` needs a project folder")?.into()),
            _ => bail!("there is no task `{task}`\n\n{USAGE}"),
        })
    }
}
