//! `cargo xtask package`: the zip that users unpack into a project.

mod guides;
mod inspect;
mod notices;
mod platform;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

pub use platform::Platform;
use platform::Toolchain;

use crate::godot::Godot;
use crate::stage::{self, ADDON, Profile};
use crate::workspace::{self, Workspace};

pub const WINDOWS: &str = "windows.x86_64";

/// Which libraries go into the zip.
#[derive(clap::Args)]
pub struct Libraries {
    /// The platforms to build. None means those that Zig builds.
    #[arg(long = "platform", value_parser = Platform::named)]
    pub platforms: Vec<&'static Platform>,
    /// A folder of libraries that other machines have built.
    #[arg(long)]
    pub prebuilt: Option<PathBuf>,
}

pub fn run(workspace: &Workspace, contents: &Libraries) -> Result<()> {
    let mut libraries = Vec::new();
    if let Some(folder) = &contents.prebuilt {
        let all = platform::ALL.iter().map(|it| (it, folder.join(it.library)));
        libraries.extend(all.filter(|(_, library)| library.is_file()));
        ensure!(!libraries.is_empty(), "no library in {}", folder.display());
    }
    for platform in platform::ALL {
        let is_wanted = match contents.platforms.as_slice() {
            [] => platform.toolchain == Toolchain::Zig,
            chosen => chosen.iter().any(|it| it.name == platform.name),
        };
        if is_wanted && !libraries.iter().any(|(it, _)| it.name == platform.name) {
            libraries.push((platform, platform.build(workspace)?));
        }
    }
    let mut files = Vec::new();
    for (platform, library) in &libraries {
        inspect::check(platform, library)?;
        files.push((platform.library, library.as_path()));
    }
    let platforms: Vec<_> = libraries.iter().map(|(platform, _)| *platform).collect();
    let zip = pack(workspace, "package", &files, &platforms)?;
    let megabytes = fs::metadata(&zip)?.len() as f64 / 1e6;
    println!("Packed {} ({megabytes:.1} MB)", zip.display());
    Ok(())
}

/// A zip of this machine's ordinary release build, for tests: it needs this machine's libraries.
pub fn for_host(workspace: &Workspace, godot: &Godot) -> Result<PathBuf> {
    let library = stage::build_library(workspace, Profile::Release)?;
    let (name, windows) = (stage::host_library(), Platform::named(WINDOWS)?);
    let other = godot
        .windows
        .as_ref()
        .map(|_| windows.build(workspace))
        .transpose()?;
    let mut libraries = vec![(name.as_str(), library.as_path())];
    libraries.extend(other.as_deref().map(|other| (windows.library, other)));
    pack(workspace, "host-package", &libraries, &[])
}

pub fn unpack(zip: &Path, project: &Path) -> Result<()> {
    Ok(zip::ZipArchive::new(fs::File::open(zip)?)?.extract(project)?)
}

/// Lays out the add-on in a folder of `target`, and zips it there.
fn pack(
    workspace: &Workspace,
    folder: &str,
    libraries: &[(&str, &Path)],
    platforms: &[&Platform],
) -> Result<PathBuf> {
    let folder = workspace.target.join(folder);
    workspace::make_empty(&folder)?;
    let (source, addon) = (workspace.root.join(ADDON), folder.join(ADDON));
    for file in workspace::files(&source)? {
        let path = file.strip_prefix(&source)?;
        if !path.starts_with("bin") && !path.starts_with("include") {
            stage::copy_file(&file, &addon.join(path))?;
        }
    }
    stage::copy_includes(workspace, &addon)?;
    for (name, library) in libraries {
        stage::copy_file(library, &addon.join("bin").join(name))?;
    }
    guides::write(workspace, &addon)?;
    stage::drop_absent_libraries(&addon)?;
    notices::write(workspace, platforms, &addon.join("THIRD_PARTY_NOTICES.txt"))?;

    let zip = folder.join(concat!("compute_nodes-", env!("CARGO_PKG_VERSION"), ".zip"));
    let mut writer = zip::ZipWriter::new(fs::File::create(&zip)?);
    for file in workspace::files(&addon)?
        .into_iter()
        .chain([addon.join("manual/.gdignore")])
    {
        writer.start_file(
            workspace::relative(&file, &folder),
            zip::write::SimpleFileOptions::default(),
        )?;
        std::io::copy(&mut fs::File::open(file)?, &mut writer)?;
    }
    writer.finish()?;
    Ok(zip)
}
