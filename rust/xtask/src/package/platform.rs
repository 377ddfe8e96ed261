//! The platforms that a package can hold, and how each one's library is built.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::workspace::Workspace;
use crate::{command, python, stage};

const PROFILE: &str = "dist";
/// Zig cross-compiles C++, links its runtime statically, and links against any glibc.
const ZIG: &[&str] = &["ziglang==0.15.2", "cargo-zigbuild==0.24.0"];
/// The oldest that Rust's standard library supports.
pub const GLIBC: &str = "2.17";
/// The oldest with Vulkan, and that Godot supports.
const ANDROID_API: u32 = 24;
const MACOS_VARIABLES: [(&str, &str); 3] = [
    // glslang uses std::filesystem, which older systems lack.
    ("MACOSX_DEPLOYMENT_TARGET", "11.0"),
    ("CXXFLAGS", "-g0 -Os -fvisibility=hidden"),
    // Signing a game adds a load command to the library's header.
    ("RUSTFLAGS", "-Clink-arg=-Wl,-headerpad_max_install_names"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Toolchain {
    Zig,
    AndroidNdk,
}

pub struct Platform {
    /// Its key in the `.gdextension` file.
    pub name: &'static str,
    pub library: &'static str,
    pub toolchain: Toolchain,
    /// Apple's two make a universal library.
    pub targets: &'static [&'static str],
    /// How the names start, in lower case, of the system libraries that it may need.
    pub system_libraries: &'static [&'static str],
}

const GLIBC_PARTS: &[&str] = &[
    "ld-linux-",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
];

pub const ALL: &[Platform] = &[
    Platform {
        name: "linux.x86_64",
        library: "libcompute_nodes.linux.x86_64.so",
        toolchain: Toolchain::Zig,
        targets: &["x86_64-unknown-linux-gnu"],
        system_libraries: GLIBC_PARTS,
    },
    Platform {
        name: "linux.arm64",
        library: "libcompute_nodes.linux.arm64.so",
        toolchain: Toolchain::Zig,
        targets: &["aarch64-unknown-linux-gnu"],
        system_libraries: GLIBC_PARTS,
    },
    Platform {
        name: "windows.x86_64",
        library: "compute_nodes.windows.x86_64.dll",
        toolchain: Toolchain::Zig,
        targets: &["x86_64-pc-windows-gnu"],
        system_libraries: &[
            "api-ms-win-",
            "bcryptprimitives.dll",
            "kernel32.dll",
            "ntdll.dll",
            "userenv.dll",
            "ws2_32.dll",
        ],
    },
    Platform {
        name: "macos",
        library: "libcompute_nodes.macos.dylib",
        toolchain: Toolchain::Zig,
        targets: &["x86_64-apple-darwin", "aarch64-apple-darwin"],
        system_libraries: &["/usr/lib/", "/system/library/"],
    },
    Platform {
        name: "android.arm64",
        library: "libcompute_nodes.android.arm64.so",
        toolchain: Toolchain::AndroidNdk,
        targets: &["aarch64-linux-android"],
        system_libraries: &["libc.so", "libdl.so", "liblog.so", "libm.so"],
    },
];

impl Platform {
    pub fn named(name: &str) -> Result<&'static Self> {
        let names: Vec<_> = ALL.iter().map(|each| each.name).collect();
        let found = ALL.iter().find(|candidate| candidate.name == name);
        found.with_context(|| format!("no platform `{name}`; there are {}", names.join(", ")))
    }

    /// Builds the stripped library, and returns where it is.
    pub fn build(&self, workspace: &Workspace) -> Result<PathBuf> {
        self.targets.iter().try_for_each(|it| add_rust_target(it))?;
        let target = match self.targets {
            [only] => only,
            _ => "universal2-apple-darwin",
        };
        let name = self.library.replace(&format!(".{}", self.name), "");
        let output = |target| workspace.target.join(target).join(PROFILE).join(&name);
        let build = |mut cargo: Command| {
            // cargo-zigbuild would join halves of two different libraries into a universal one.
            cargo.args(["--workspace", "--exclude", "test_driver"]);
            command::run(cargo.args(["--lib", "--profile", PROFILE]))
        };
        match self.toolchain {
            // A library that Zig has linked may abort on a Mac where it should catch a panic.
            Toolchain::Zig if cfg!(target_os = "macos") && target.ends_with("darwin") => {
                let mut cargo = workspace.cargo();
                cargo.arg("build").envs(MACOS_VARIABLES);
                cargo.args(self.targets.iter().flat_map(|target| ["--target", target]));
                build(cargo)?;
                std::fs::create_dir_all(output(target).with_file_name(""))?;
                let mut lipo = Command::new("lipo");
                lipo.arg("-create")
                    .args(self.targets.iter().copied().map(output));
                command::run(lipo.arg("-output").arg(output(target)))?;
            }
            Toolchain::Zig => build(with_zig(workspace, target)?)?,
            Toolchain::AndroidNdk => build(with_ndk(workspace, target)?)?,
        }
        Ok(output(target))
    }

    /// Builds the library into the add-on of the tests' project.
    pub fn stage(&self, workspace: &Workspace) -> Result<()> {
        let folder = workspace.tests().join(stage::ADDON).join("bin");
        stage::copy_file(&self.build(workspace)?, &folder.join(self.library))
    }
}

fn add_rust_target(target: &str) -> Result<()> {
    let query = ["--print", "target-libdir", "--target", target];
    if Path::new(&command::read(Command::new("rustc").args(query))?).is_dir() {
        return Ok(());
    }
    command::run(Command::new("rustup").args(["target", "add", target]))
        .with_context(|| format!("Rust's standard library for {target} is missing"))
}

/// The folder that holds Zig's program and the sources of its runtime libraries.
pub fn zig_home() -> Result<PathBuf> {
    let mut python = Command::new(python::tools("zig", ZIG)?.join("python"));
    let query = "import ziglang; print(ziglang.__path__[0])";
    Ok(command::read(python.args(["-c", query]))?.into())
}

fn with_zig(workspace: &Workspace, target: &str) -> Result<Command> {
    let programs = python::tools("zig", ZIG)?;
    let mut cargo = workspace.tool(programs.join("cargo-zigbuild"));
    cargo.env("PATH", path_with(programs)?);
    // Zig writes debug information unless told not to, and glslang is in no inner loop.
    cargo.env("CXXFLAGS", "-g0 -Os");
    if target.ends_with("darwin") {
        cargo.envs(MACOS_VARIABLES);
    }
    let target = match target.ends_with("linux-gnu") {
        true => format!("{target}.{GLIBC}"),
        false => target.to_owned(),
    };
    cargo.args(["zigbuild", "--target", &target]);
    // For this machine's own target Zig also compiles the build script's glslang, so it must link that.
    cargo.args(["--config", "target-applies-to-host=true"]);
    Ok(cargo)
}

fn with_ndk(workspace: &Workspace, target: &str) -> Result<Command> {
    let ndk = env::var_os("ANDROID_NDK_HOME").context("set $ANDROID_NDK_HOME to an Android NDK")?;
    let host = env::consts::OS.replace("macos", "darwin");
    let programs = Path::new(&ndk).join(format!("toolchains/llvm/prebuilt/{host}-x86_64/bin"));
    let compiler = |name| programs.join(format!("{target}{ANDROID_API}-{name}"));
    let suffix = target.replace('-', "_");
    let setting = |name| format!("CARGO_TARGET_{}_{name}", suffix.to_uppercase());
    let mut cargo = workspace.cargo();
    cargo.env(format!("CXX_{suffix}"), compiler("clang++"));
    cargo.env(format!("AR_{suffix}"), programs.join("llvm-ar"));
    cargo.env(format!("CXXSTDLIB_{suffix}"), "c++_static");
    cargo.env(setting("LINKER"), compiler("clang"));
    // Newer devices have pages of 16 KB.
    let link = [
        "-lc++abi",
        "-Wl,--no-undefined",
        "-Wl,-z,max-page-size=16384",
    ];
    let flags = link.map(|flag| format!("-Clink-arg={flag}"));
    cargo.env(setting("RUSTFLAGS"), flags.join(" "));
    cargo.args(["build", "--target", target]);
    Ok(cargo)
}

fn path_with(folder: PathBuf) -> Result<OsString> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = [folder].into_iter().chain(env::split_paths(&path));
    Ok(env::join_paths(folders)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::package::inspect::ENTRY_SYMBOL;

    #[test]
    fn the_gdextension_file_names_what_is_built() {
        let text = include_str!("../../../../addons/compute_nodes/compute_nodes.gdextension");
        let has = |key, value: &str| text.lines().any(|l| l == format!("{key} = \"{value}\""));
        for Platform { name, library, .. } in ALL {
            assert!(has(*name, &format!("bin/{library}")), "{name}");
        }
        assert!(has("entry_symbol", ENTRY_SYMBOL));
        assert!(text.contains(&stage::host_library()));
    }
}
