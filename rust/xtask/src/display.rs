//! A virtual display, for machines with no real one.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::{command, debian};

pub fn is_present() -> bool {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    !cfg!(target_os = "linux") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

/// An Xvfb server, which ends when this is dropped.
pub struct VirtualDisplay {
    server: Child,
    /// The value for `$DISPLAY`.
    pub name: String,
}

impl VirtualDisplay {
    pub fn start() -> Result<Self> {
        if command::on_path("Xvfb").is_none() {
            ensure!(debian::is_host(), "there is no display: install Xvfb");
            debian::install(&["xvfb"])?;
        }
        // With -displayfd the server picks a free number and prints it once it is ready.
        let mut server = Command::new("Xvfb")
            .args(["-displayfd", "1", "-screen", "0", "1600x900x24"])
            .args(["-nolisten", "tcp", "-noreset"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start Xvfb")?;
        let output = server.stdout.take().context("Xvfb has no output")?;
        let mut display = Self {
            server,
            name: ":".into(),
        };
        let length = BufReader::new(output).read_line(&mut display.name)?;
        ensure!(length > 0, "Xvfb ended without opening a display");
        display.name.truncate(display.name.trim_end().len());
        Ok(display)
    }
}

impl Drop for VirtualDisplay {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
