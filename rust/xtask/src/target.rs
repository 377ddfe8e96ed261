//! Stand-ins for players' machines: other drivers, limits, processors and builds of the engine.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::godot::Godot;
use crate::package::Platform;

use crate::suite::Tally;
use crate::workspace::{self, Workspace};
use crate::{command, debian};

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    SwiftShader,
    Minimum,
    Narrow,
    Synchronization,
    Trimmed,
    Arm64,
}

/// Classes of modules that people leave out. No test uses them.
const LEFT_OUT: [&str; 3] = ["GridMap", "GridMapEditorPlugin", "CSGPolygon3D"];

fn home(workspace: &Workspace) -> PathBuf {
    workspace.target.join("targets")
}

/// Forgets the modules of earlier runs.
pub fn begin(workspace: &Workspace) -> Result<()> {
    workspace::make_empty(&home(workspace).join("modules"))
}

impl Target {
    /// Makes what [`Self::program`] and [`Self::set_up`] count on.
    pub fn prepare(self, workspace: &Workspace, godot: &Godot) -> Result<()> {
        match self {
            Self::Trimmed => trim(workspace, godot),
            Self::Arm64 => Platform::named("linux.arm64")?.stage(workspace),
            _ => Ok(()),
        }
    }

    /// The engine, if it is not the usual one.
    pub fn program(self, workspace: &Workspace) -> Result<Option<Command>> {
        Ok(match self {
            Self::Trimmed => Some(Command::new(home(workspace).join("trimmed-godot"))),
            Self::Arm64 => Some(debian::emulated_arm64_godot()?),
            _ => None,
        })
    }

    /// Puts `rust/test_driver` between the engine and a driver.
    pub fn set_up(self, engine: &mut Command, workspace: &Workspace, godot: &Godot) -> Result<()> {
        let (driver, variables): (_, &[_]) = match self {
            Self::Trimmed | Self::Arm64 => return Ok(()),
            Self::SwiftShader => (debian::swiftshader()?, &["TEST_DRIVER_XCB"]),
            Self::Minimum => (godot.unpacked()?.lavapipe(), &["TEST_DRIVER_MINIMUM"]),
            Self::Narrow => {
                engine.env("LP_NATIVE_VECTOR_WIDTH", "128");
                // Mesa's cache does not tell the widths apart.
                (godot.unpacked()?.lavapipe(), &["MESA_SHADER_CACHE_DISABLE"])
            }
            Self::Synchronization => (
                godot.unpacked()?.lavapipe(),
                &[
                    "VK_KHRONOS_VALIDATION_VALIDATE_SYNC",
                    "VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC",
                ],
            ),
        };
        let modules = home(workspace).join("modules");
        fs::create_dir_all(&modules)?;
        // Tests have a debug build, and benchmarks a release build.
        let builds =
            ["debug", "release"].map(|it| workspace.target.join(it).join("libtest_driver.so"));
        let newest = builds
            .iter()
            .max_by_key(|it| it.metadata().and_then(|it| it.modified()).ok());
        let library = newest.unwrap_or(&builds[0]);
        let manifest = home(workspace).join("test_driver.json");
        let icd = format!(r#"{{"library_path": {library:?}, "api_version": "1.3.0"}}"#);
        fs::write(
            &manifest,
            format!(r#"{{"file_format_version": "1.0.0", "ICD": {icd}}}"#),
        )?;
        engine
            .env("VK_DRIVER_FILES", manifest)
            .env("TEST_DRIVER", driver);
        if self == Self::Synchronization {
            engine.env("TEST_DRIVER_MODULES", modules);
            // The layer would fall silent on a kind of hazard after ten reports.
            engine.env("VK_KHRONOS_VALIDATION_ENABLE_MESSAGE_LIMIT", "false");
        }
        engine.envs(variables.iter().map(|name| (name, "true")));
        Ok(())
    }
}

/// Copies the engine with some classes renamed, which to an extension is as if they were not built.
fn trim(workspace: &Workspace, godot: &Godot) -> Result<()> {
    let original = godot.unpacked()?.program("godot");
    let mut bytes = fs::read(&original)?;
    for class in LEFT_OUT {
        let name = format!("{class}\0");
        let ends: Vec<_> = memchr::memmem::find_iter(&bytes, &name).collect();
        ensure!(!ends.is_empty(), "the engine has no class {class}");
        ends.iter()
            .for_each(|start| bytes[start + class.len() - 1] = b'_');
    }
    let save = |name: &str, bytes: &[u8]| {
        let copy = home(workspace).join(name);
        fs::write(&copy, bytes)?;
        Ok(fs::set_permissions(
            copy,
            original.metadata()?.permissions(),
        )?)
    };
    save("trimmed-godot", &bytes).and_then(|()| {
        // One more lacks a function that `deprecated=no` leaves out, for a test to start.
        let function = "classdb_register_extension_class\0";
        let start = memchr::memmem::find(&bytes, function.as_bytes())
            .context("the engine has no deprecated function")?;
        bytes[start] = b'_';
        save("undeprecated-godot", &bytes)
    })
}

/// Has `spirv-cross` turn each module that the test driver has seen into Metal's and Direct3D's language.
pub fn translate_modules(
    workspace: &Workspace,
    godot: &Godot,
    is_strict: bool,
    tally: &mut Tally,
) -> Result<()> {
    // What the translator itself cannot do. The library's kernels need none of it.
    let is_beyond = |error: &str| {
        [
            "either HLSL packing layout",
            "not supported in HLSL",
            "Unsupported builtin in HLSL",
        ]
        .iter()
        .any(|limit| error.contains(limit))
    };
    // `gl_NumSubgroups` and `gl_SubgroupID`, which the translator that Godot uses for Direct3D 12 has.
    let is_about_subgroups = |error: &str| {
        ["in HLSL: 38", "in HLSL: 40"]
            .iter()
            .any(|built_in| error.contains(built_in))
    };
    let languages = [
        ["--msl", "--msl-version", "30100"],
        ["--hlsl", "--shader-model", "66"],
    ];
    let program = godot.unpacked()?.program("spirv-cross");
    let modules = workspace::files(&home(workspace).join("modules"))?;
    if modules.is_empty() {
        tally.fail("the test driver saved no module");
    }
    for module in &modules {
        for language in languages {
            match command::read(Command::new(&program).arg(module).args(language)) {
                Ok(_) => tally.passed += 1,
                Err(error) if is_about_subgroups(&error.to_string()) => tally.skipped += 1,
                Err(error) if !is_strict && is_beyond(&error.to_string()) => tally.skipped += 1,
                Err(error) => {
                    tally.fail(format!("{} {}", language[0], module.display()));
                    println!("    {error}");
                }
            }
        }
    }
    Ok(())
}
