//! The ways in which the engine is set up for tests.

use std::process::Command;

use anyhow::{Context, Result};

use crate::export::Export;
use crate::godot::Godot;
use crate::log::{self, Noise};
use crate::target::Target;
use crate::workspace::Workspace;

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
    pub export: Option<Export>,
    pub target: Option<Target>,
}

/// The configuration that runs the tests of `tests/cases/editor`, inside the editor.
pub const EDITOR: &str = "editor";

const FORWARD: Configuration = Configuration {
    name: "forward",
    window: Some(&["--rendering-method", "forward_plus"]),
    has_device: true,
    backends: &["FRAME", "BACKGROUND", "CPU"],
    noise: &[],
    export: None,
    target: None,
};
const HEADLESS: Configuration = Configuration {
    name: "headless",
    window: None,
    has_device: false,
    backends: &["CPU"],
    noise: &[],
    export: None,
    target: None,
};

pub const ALL: &[Configuration] = &[
    FORWARD,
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
        export: None,
        target: None,
    },
    HEADLESS,
    Configuration {
        name: "compatibility",
        window: Some(&["--rendering-method", "gl_compatibility"]),
        has_device: false,
        backends: &["FRAME"],
        noise: &[],
        export: None,
        target: None,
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
        export: None,
        target: None,
    },
];

/// Exported games. To a test, each is the configuration that it is made from.
pub const EXPORTS: &[Configuration] = &[
    Configuration {
        name: "game-debug",
        export: Some(Export {
            template: "debug",
            is_server: false,
        }),
        ..FORWARD
    },
    Configuration {
        name: "game-release",
        export: Some(Export {
            template: "release",
            is_server: false,
        }),
        ..FORWARD
    },
    Configuration {
        name: "server-debug",
        export: Some(Export {
            template: "debug",
            is_server: true,
        }),
        ..HEADLESS
    },
    Configuration {
        name: "server-release",
        export: Some(Export {
            template: "release",
            is_server: true,
        }),
        ..HEADLESS
    },
];

/// The drivers of Windows and macOS, which run only when they are named. To a test, each is `forward`.
const NATIVE: &[Configuration] = &[
    Configuration {
        name: "d3d12",
        window: Some(&[
            "--rendering-method",
            "forward_plus",
            "--rendering-driver",
            "d3d12",
        ]),
        ..DEVICE_ONLY
    },
    Configuration {
        name: "metal",
        window: Some(&[
            "--rendering-method",
            "forward_plus",
            "--rendering-driver",
            "metal",
        ]),
        ..DEVICE_ONLY
    },
];

const DEVICE_ONLY: Configuration = Configuration {
    backends: &["FRAME", "BACKGROUND"],
    ..FORWARD
};

/// Other machines. To a test, each is `forward` or `headless`.
pub const TARGETS: &[Configuration] = &[
    Configuration {
        name: "swiftshader",
        target: Some(Target::SwiftShader),
        ..DEVICE_ONLY
    },
    Configuration {
        name: "minimum",
        target: Some(Target::Minimum),
        ..DEVICE_ONLY
    },
    Configuration {
        name: "narrow",
        target: Some(Target::Narrow),
        ..DEVICE_ONLY
    },
    Configuration {
        name: "synchronization",
        target: Some(Target::Synchronization),
        ..DEVICE_ONLY
    },
    Configuration {
        name: "trimmed",
        target: Some(Target::Trimmed),
        ..HEADLESS
    },
    Configuration {
        name: "arm64",
        target: Some(Target::Arm64),
        ..HEADLESS
    },
];

impl Configuration {
    pub fn named(name: &str) -> Result<&'static Self> {
        let all = || ALL.iter().chain(EXPORTS).chain(TARGETS).chain(NATIVE);
        let found = all().find(|candidate| candidate.name == name);
        found.with_context(|| {
            format!(
                "no configuration `{name}`; there are {}",
                names(all(), ", ")
            )
        })
    }

    pub fn engine_faults(&self) -> &'static [Noise] {
        match self.target {
            Some(Target::SwiftShader | Target::Minimum) => log::SMALL_DEVICE_FAULTS,
            Some(Target::Synchronization) => log::SYNCHRONIZATION_FAULTS,
            _ => &[],
        }
    }

    /// Godot running the main-loop script `script`, or the editor, in which a plugin starts the
    /// runner, or the exported game. Arguments added later go to the script.
    pub fn command(
        &self,
        godot: &Godot,
        workspace: &Workspace,
        script: &str,
        validate: bool,
    ) -> Result<Command> {
        let project = workspace.tests();
        let game = self.export.map(|it| godot.game(&it.game(workspace, godot)));
        let other = self.target.map(|it| it.program(workspace)).transpose()?;
        let windows = godot.windows.as_ref().map(|template| godot.game(template));
        let other = other.flatten().or(windows).map(|mut engine| {
            engine.arg("--path").arg(&project);
            engine.args(self.window.is_none().then_some("--headless"));
            engine
        });
        let mut command = match (game.or(other), self.window) {
            (Some(game), Some(_)) => godot.with_window(game)?,
            (Some(server), None) => server,
            (None, Some(_)) => godot.windowed(&project)?,
            (None, None) => godot.headless(&project),
        };
        if let Some(target) = self.target {
            target.set_up(command.env("TEST_TARGET", self.name), workspace, godot)?;
        }
        command.args(self.window.unwrap_or_default());
        // As a feature tag, by which `project.godot` picks the physics engine.
        command.env(
            "GODOT_EDITOR_CUSTOM_FEATURES",
            format!("tests_{}", self.name),
        );
        if self.name == EDITOR {
            // Keeps the tests and the developer's own editor settings apart, on Linux at least.
            command.env("XDG_CONFIG_HOME", project.join(".godot/config"));
            // With none of the editor's caches, each run is a first start.
            let cache = project.join(".godot/cache");
            crate::workspace::make_empty(&cache.join("godot"))?;
            command.env("XDG_CACHE_HOME", cache);
        } else if self.export.is_none() {
            command.args(["--script", script]);
        }
        let is_native = NATIVE.iter().any(|native| native.name == self.name);
        if validate && self.has_device && !is_native && godot.windows.is_none() {
            command.arg("--gpu-validation");
        }
        let name = match (
            self.export.is_some() || self.target.is_some() || is_native,
            self.window,
        ) {
            (true, None) => HEADLESS.name,
            (true, Some(_)) => FORWARD.name,
            (false, _) => self.name,
        };
        command.arg("--").args([
            // A template ignores the engine's own `--script`, so the main scene reads this one.
            format!("--main-loop-script={script}"),
            format!("--configuration={name}"),
            format!("--configurations={}", names(ALL.iter(), ",")),
            format!("--device={}", self.has_device),
            format!("--driver={}", if is_native { self.name } else { "" }),
            format!("--backends={}", self.backends.join(",")),
        ]);
        Ok(command)
    }
}

fn names(all: impl Iterator<Item = &'static Configuration>, separator: &str) -> String {
    let names: Vec<_> = all.map(|each| each.name).collect();
    names.join(separator)
}
