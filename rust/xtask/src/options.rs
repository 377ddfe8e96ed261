//! The command line.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, Parser};

use crate::configuration::Configuration;
use crate::package::Libraries;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
pub enum Task {
    /// Run the demo project, or one demo in it
    Demo { name: Option<String> },
    /// Run the tests
    Test(Tests),
    /// Run the benchmarks on a release build
    Bench(Selection),
    /// Make random calls and compare them with a model
    Stress(Stress),
    /// Check formatting, lints and GDScript types
    Lint {
        #[arg(long)]
        fix: bool,
    },
    /// Put a release build of the add-on into a Godot project
    Install { project: PathBuf },
    /// Make the add-on's zip
    Package(Libraries),
}

#[derive(Args)]
pub struct Selection {
    /// Only those whose "file::method" contains this
    #[arg(default_value = "")]
    pub filter: String,
    #[arg(long = "config", value_parser = Configuration::named)]
    pub configuration: Option<&'static Configuration>,
}

#[derive(Args)]
pub struct Tests {
    #[command(flatten)]
    pub selection: Selection,
    #[arg(long, conflicts_with = "rust_only")]
    pub godot_only: bool,
    #[arg(long)]
    pub rust_only: bool,
    /// Test what users get instead: exported games, and the ways to install
    #[arg(long)]
    pub shipped: bool,
    /// A package to test, in place of this machine's own build
    #[arg(long, conflicts_with = "targets", value_parser = |path: &str| std::path::absolute(path))]
    pub zip: Option<PathBuf>,
    /// Test on the stand-ins for players' machines instead
    #[arg(long)]
    pub targets: bool,
    /// Leave out all of that which takes long
    #[arg(long)]
    pub short: bool,
}

#[derive(Args)]
pub struct Stress {
    #[arg(long = "config", value_parser = Configuration::named)]
    pub configuration: Option<&'static Configuration>,
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    #[arg(long)]
    pub calls: Option<u64>,
}

impl Tests {
    /// Follows and checks what the configuration implies.
    pub fn settle(mut self) -> Result<Self> {
        if let Some(configuration) = self.selection.configuration {
            self.targets |= configuration.target.is_some();
            ensure!(
                configuration.export.is_some() == self.shipped,
                "`test --shipped` runs the configurations that are exports, and no others"
            );
        }
        ensure!(self.targets || !self.short, "--short needs --targets");
        Ok(self)
    }
}
