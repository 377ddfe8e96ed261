//! The ways in which the engine is set up for tests.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::godot::Godot;
use crate::log::{self, Noise};

pub struct Configuration {
    pub name: &'static str,
    /// The engine's arguments, or `None` for `--headless`.
    window: Option<&'static [&'static str]>,
    /// Whether the engine has a RenderingDevice.
    pub has_device: bool,
    /// The `ComputeServer.BACKEND_*` values that a test's `backend` argument takes.
    backends: &'static [&'static str],
    /// What the engine prints in this configuration even with no add-on.
    pub noise: &'static [Noise],
}

/// The configuration that runs the tests of `tests/cases/editor`, inside the editor.
pub const EDITOR: &str = "editor";

pub const ALL: &[Configuration] = &[
    Configuration {
        name: "forward",
        window: Some(&["--rendering-method", "forward_plus"]),
        has_device: true,
        backends: &["FRAME", "BACKGROUND", "CPU"],
        noise: &[],
    },
    Configuration {
        name: "threaded",
        window: Some(&[
            "--rendering-method",
            "mobile",
            "--render-thread",
            "separate",
        ]),
        has_device: true,
        backends: &["FRAME", "BACKGROUND"],
        noise: log::RENDER_THREAD_NOISE,
    },
    Configuration {
        name: "headless",
        window: None,
        has_device: false,
        backends: &["CPU"],
        noise: &[],
    },
    Configuration {
        name: "compatibility",
        window: Some(&["--rendering-method", "gl_compatibility"]),
        has_device: false,
        backends: &["FRAME"],
        noise: &[],
    },
    Configuration {
        name: EDITOR,
        window: Some(&[
            "--editor",
            "--single-window",
            "--rendering-method",
            "mobile",
        ]),
        has_device: true,
        backends: &["FRAME", "BACKGROUND"],
        noise: &[],
    },
];

impl Configuration {
    pub fn named(name: &str) -> Result<&'static Self> {
        let found = ALL.iter().find(|candidate| candidate.name == name);
        found.with_context(|| format!("no configuration `{name}`; there are {}", names(", ")))
    }

    /// Godot running the main-loop script `script`, or the editor, in which a plugin starts the
    /// runner. Arguments added later go to the script.
    pub fn command(
        &self,
        godot: &Godot,
        project: &Path,
        script: &str,
        validate: bool,
    ) -> Result<Command> {
        let mut command = match self.window {
            Some(_) => godot.windowed(project)?,
            None => godot.headless(project),
        };
        command.args(self.window.unwrap_or_default());
        if self.name == EDITOR {
            // Keeps the tests and the developer's own editor settings apart, on Linux at least.
            command.env("XDG_CONFIG_HOME", project.join(".godot/config"));
        } else {
            command.args(["--script", script]);
        }
        if validate && self.has_device {
            command.arg("--gpu-validation");
        }
        command.arg("--").args([
            format!("--configuration={}", self.name),
            format!("--configurations={}", names(",")),
            format!("--device={}", self.has_device),
            format!("--backends={}", self.backends.join(",")),
        ]);
        Ok(command)
    }
}

fn names(separator: &str) -> String {
    let names: Vec<_> = ALL.iter().map(|each| each.name).collect();
    names.join(separator)
}
