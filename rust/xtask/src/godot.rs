//! Finding Godot and starting it.

use std::cell::OnceCell;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::command;
use crate::debian::{self, Unpacked};
use crate::display::{self, VirtualDisplay};

pub struct Godot {
    program: PathBuf,
    unpacked: Option<Unpacked>,
    /// A Windows export template from `$GODOT_WINDOWS`, in which the tests run under Wine.
    pub windows: Option<PathBuf>,
    display: OnceCell<VirtualDisplay>,
}

impl Godot {
    pub fn locate() -> Result<Self> {
        let found = match env::var("GODOT") {
            Ok(name) if !name.is_empty() => {
                let file = Some(PathBuf::from(&name)).filter(|path| path.is_file());
                let program = file.or_else(|| command::on_path(&name));
                Some(program.with_context(|| format!("$GODOT is `{name}`: no such program"))?)
            }
            _ => command::on_path("godot").or_else(|| command::on_path("godot4")),
        };
        let (program, unpacked) = match found {
            Some(program) => (std::path::absolute(program)?, None),
            None => {
                ensure!(
                    debian::is_host(),
                    "Godot is not on the PATH. Get 4.6 from https://godotengine.org/download \
                     and set $GODOT to the program."
                );
                let unpacked = Unpacked::get()?;
                (unpacked.program("godot"), Some(unpacked))
            }
        };
        Ok(Self {
            program,
            unpacked,
            windows: env::var_os("GODOT_WINDOWS")
                .map(std::path::absolute)
                .transpose()?,
            display: OnceCell::new(),
        })
    }

    /// Whether the Vulkan validation layer is known to be installed.
    pub fn has_validation_layer(&self) -> bool {
        self.unpacked.is_some() && self.windows.is_none()
    }

    pub fn unpacked(&self) -> Result<&Unpacked> {
        let message = "this needs Debian, with no Godot in $GODOT or on the PATH";
        self.unpacked.as_ref().context(message)
    }

    pub fn spirv_val(&self) -> Option<PathBuf> {
        Some(self.unpacked.as_ref()?.program("spirv-val"))
    }

    /// The `debug` or `release` export template, if it was unpacked with this Godot.
    pub fn template(&self, kind: &str) -> Option<PathBuf> {
        let unpacked = || {
            Some(
                self.unpacked
                    .as_ref()?
                    .program(&format!("godot-template-{kind}")),
            )
        };
        self.windows.clone().or_else(unpacked)
    }

    /// Starts an export template, or a game that was made from one.
    pub fn game(&self, program: &Path) -> Command {
        if self.windows.is_none() {
            return Command::new(program);
        }
        let mut wine = Command::new(env::var_os("WINE").unwrap_or("wine".into()));
        wine.env("WINEDEBUG", "-all").arg(program);
        wine
    }

    pub fn headless(&self, project: &Path) -> Command {
        let mut godot = self.command(project);
        godot.arg("--headless");
        godot
    }

    /// Godot with a window: on the user's display, or else on a virtual one.
    pub fn windowed(&self, project: &Path) -> Result<Command> {
        self.with_window(self.command(project))
    }

    /// Gives a display to Godot, or to a game that it has exported.
    pub fn with_window(&self, mut godot: Command) -> Result<Command> {
        godot.args(["--audio-driver", "Dummy"]);
        if let Some(unpacked) = self.unpacked.as_ref().filter(|_| self.windows.is_none()) {
            godot.envs(unpacked.environment()?);
        }
        if !display::is_present() && self.display.get().is_none() {
            let _ = self.display.set(VirtualDisplay::start()?);
        }
        if let Some(display) = self.display.get() {
            godot.env("DISPLAY", &display.name);
        }
        Ok(godot)
    }

    fn command(&self, project: &Path) -> Command {
        let mut godot = Command::new(&self.program);
        godot.arg("--path").arg(project);
        godot
    }
}
