//! Getting Godot and a software Vulkan device on a Debian machine that has neither.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{command, workspace};

/// The Debian release that carries Godot 4.6.
const SUITE: &str = "forky";
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const PACKAGES: &[&str] = &[
    "godot",
    "godot-template-debug",
    "godot-template-release",
    "libgl1",
    "libgl1-mesa-dri",
    "libglx-mesa0",
    "libvulkan1",
    "mesa-vulkan-drivers",
    "spirv-cross",
    "spirv-tools",
    "vulkan-validationlayers",
];

pub fn is_host() -> bool {
    fs::read_to_string("/etc/os-release").is_ok_and(|text| text.lines().any(|l| l == "ID=debian"))
}

/// Installs packages of the host's own release.
pub fn install(packages: &[&str]) -> Result<()> {
    eprintln!("Installing with apt-get: {}", packages.join(" "));
    update_host_index()?;
    let arguments = ["install", "--yes", "--no-install-recommends"];
    command::read(host_apt()?.args(arguments).args(packages)).map(drop)
}

fn update_host_index() -> Result<()> {
    command::run(host_apt()?.arg("update"))
}

fn host_apt() -> Result<Command> {
    let mut apt = Command::new("env");
    if user_name()? != "root" {
        apt = Command::new("sudo");
        apt.arg("env");
    }
    apt.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
    Ok(apt)
}

fn user_name() -> Result<String> {
    command::read(Command::new("id").arg("-un"))
}

/// The packages of [`SUITE`], extracted into the cache rather than installed.
pub struct Unpacked {
    home: PathBuf,
}

impl Unpacked {
    pub fn get() -> Result<Self> {
        let unpacked = Self {
            home: workspace::cache("debian")?,
        };
        let contents = format!("{SUITE} {}", PACKAGES.join(" "));
        workspace::fill_once(&unpacked.home, &contents, || unpacked.unpack())
            .context("cannot unpack Godot; set $GODOT to a Godot 4.6 program instead")?;
        Ok(unpacked)
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.usr().join("bin").join(name)
    }

    /// The variables that lead the Vulkan loader to lavapipe and the validation layer.
    pub fn environment(&self) -> Result<Vec<(&'static str, PathBuf)>> {
        let vulkan = self.usr().join("share/vulkan");
        let mut variables = vec![
            ("VK_LAYER_PATH", vulkan.join("explicit_layer.d")),
            ("LIBGL_DRIVERS_PATH", self.libraries().join("dri")),
        ];
        if std::env::var_os("VK_DRIVER_FILES").is_none() {
            let driver = starting_with(&vulkan.join("icd.d"), "lvp_icd")?.pop();
            variables.push(("VK_DRIVER_FILES", driver.context("lavapipe is missing")?));
        }
        Ok(variables)
    }

    pub fn lavapipe(&self) -> PathBuf {
        self.libraries().join("libvulkan_lvp.so")
    }

    fn usr(&self) -> PathBuf {
        self.home.join("root/usr")
    }

    fn libraries(&self) -> PathBuf {
        let folder = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
        self.usr().join(folder)
    }

    fn unpack(&self) -> Result<()> {
        eprintln!(
            "Godot is neither in $GODOT nor on the PATH. Unpacking it, lavapipe and the Vulkan \
             tools from Debian {SUITE} into {} (once, about 1 GB).",
            self.home.display()
        );
        if command::on_path("patchelf").is_none() {
            install(&["patchelf"])?;
        }
        extract(&self.home, &[], &[WITH_ALL_IT_NEEDS, PACKAGES].concat())?;
        self.relink()
    }

    /// The programs need a newer C library than the host's, so each is given the unpacked loader.
    /// `LD_LIBRARY_PATH` would also reach, and break, the host programs that Godot starts.
    fn relink(&self) -> Result<()> {
        let libraries = self.libraries();
        let loader = starting_with(&libraries, "ld-linux")?.pop();
        let loader = loader.context("the packages hold no dynamic loader")?;
        let search_path = format!("{0}:{0}/pulseaudio", libraries.display());
        let mut programs = starting_with(&self.usr().join("bin"), "godot")?;
        programs.extend(["spirv-cross", "spirv-val"].map(|name| self.program(name)));
        for program in programs {
            let mut patch = Command::new("patchelf");
            patch.arg("--set-interpreter").arg(&loader);
            patch.args(["--force-rpath", "--set-rpath", &search_path]);
            command::run(patch.arg(program))?;
        }
        // These carry a search path of their own, which would take the place of the program's.
        for prefix in ["libpulse", "libLLVM.so"] {
            for library in starting_with(&libraries, prefix)? {
                command::run(Command::new("patchelf").arg("--remove-rpath").arg(library))?;
            }
        }
        Ok(())
    }
}

/// Chromium's software Vulkan driver.
pub fn swiftshader() -> Result<PathBuf> {
    let home = workspace::cache("swiftshader")?;
    workspace::fill_once(&home, SUITE, || {
        extract(&home, &[], &["download", "chromium-common"])
    })?;
    Ok(home.join("root/usr/lib/chromium/libvk_swiftshader.so"))
}

/// Godot for arm64, under QEMU.
pub fn emulated_arm64_godot() -> Result<Command> {
    let (home, emulator) = (workspace::cache("debian-arm64")?, "qemu-aarch64");
    if command::on_path(emulator).is_none() {
        install(&["qemu-user"])?;
    }
    let root = home.join("root");
    workspace::fill_once(&home, SUITE, || {
        let arm64 = ["-oAPT::Architecture=arm64", "-oAPT::Architectures=arm64"];
        extract(&home, &arm64, &[WITH_ALL_IT_NEEDS, &["godot"]].concat())?;
        command::run(
            Command::new("ln")
                .arg("-sfT")
                .arg("usr/lib")
                .arg(root.join("lib")),
        )
    })?;
    let mut godot = Command::new(emulator);
    godot.arg("-L").arg(&root).arg(root.join("usr/bin/godot"));
    Ok(godot)
}

const WITH_ALL_IT_NEEDS: &[&str] = &[
    "install",
    "--yes",
    "--download-only",
    "--no-install-recommends",
];

/// Extracts into `home/root` the packages that an order to apt-get fetches.
fn extract(home: &Path, options: &[&str], order: &[&str]) -> Result<()> {
    let apt = home.join("apt");
    download(&apt, options, order)?;
    for package in workspace::files(&apt.join("cache/archives"))? {
        if workspace::extension(&package) == "deb" {
            command::run(
                Command::new("dpkg")
                    .arg("-x")
                    .arg(package)
                    .arg(home.join("root")),
            )?;
        }
    }
    Ok(fs::remove_dir_all(apt)?)
}

/// apt keeps its state in `state` and believes that nothing is installed, so the host's own
/// packages are left alone.
fn download(state: &Path, options: &[&str], order: &[&str]) -> Result<()> {
    fs::create_dir_all(state.join("lists/partial"))?;
    fs::create_dir_all(state.join("cache/archives/partial"))?;
    fs::write(state.join("status"), "")?;
    let source = format!("deb [signed-by={KEYRING}] {} {SUITE} main\n", mirror()?);
    fs::write(state.join("sources.list"), source)?;
    let (archives, state) = (state.join("cache/archives"), state.display());
    let settings = [
        format!("-oDir::Etc::SourceList={state}/sources.list"),
        "-oDir::Etc::SourceParts=/dev/null".to_owned(),
        format!("-oDir::State::Lists={state}/lists"),
        format!("-oDir::State::status={state}/status"),
        format!("-oDir::Cache={state}/cache"),
        format!("-oAPT::Sandbox::User={}", user_name()?),
        "-qq".to_owned(),
    ];
    [&["update"], order].into_iter().try_for_each(|order| {
        let mut apt = Command::new("apt-get");
        command::run(
            apt.current_dir(&archives)
                .args(&settings)
                .args(options)
                .args(order),
        )
    })
}

/// The Debian mirror that the host already uses.
fn mirror() -> Result<String> {
    let configured = || -> Result<Option<String>> {
        let query = ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"];
        let mirrors = command::read(Command::new("apt-get").args(query))?;
        Ok(mirrors.lines().min().map(str::to_owned))
    };
    if configured()?.is_none() {
        update_host_index()?;
    }
    configured()?.context("apt is not set up with a Debian mirror")
}

/// The regular files directly in `folder` whose names start with `prefix`.
fn starting_with(folder: &Path, prefix: &str) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("no {}", folder.display()))? {
        let entry = entry?;
        if entry.file_type()?.is_file() && entry.file_name().to_string_lossy().starts_with(prefix) {
            found.push(entry.path());
        }
    }
    Ok(found)
}
