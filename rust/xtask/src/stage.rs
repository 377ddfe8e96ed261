//! Building the add-on and copying it into Godot projects.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, OS};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::godot::Godot;
use crate::workspace::{self, Workspace};
use crate::{command, import, package};

pub const ADDON: &str = "addons/compute_nodes";
/// The demos that tests and benchmarks play, which are copied into their project.
pub const PLAYED_DEMOS: &[&str] = &["battle", "horde", "terrain"];

#[derive(Clone, Copy)]
pub enum Profile {
    Dev,
    Release,
}

/// Makes one of the repository's own projects ready to run.
pub fn prepare(
    workspace: &Workspace,
    godot: &Godot,
    profile: Profile,
    project: &Path,
) -> Result<()> {
    build(workspace, profile)?;
    spread(workspace, godot, project)
}

/// As [`prepare`] for the tests, with the libraries out of a zip.
pub fn prepare_from_zip(workspace: &Workspace, godot: &Godot, zip: &Path) -> Result<()> {
    let (unpacked, addon) = (
        workspace.target.join("unpacked"),
        workspace.root.join(ADDON),
    );
    workspace::make_empty(&unpacked)?;
    package::unpack(zip, &unpacked)?;
    for folder in ["bin", "include"] {
        mirror(&unpacked.join(ADDON).join(folder), &addon.join(folder))?;
    }
    spread(workspace, godot, &workspace.tests())
}

/// Copies the add-on into the repository's projects, and imports one of them.
fn spread(workspace: &Workspace, godot: &Godot, project: &Path) -> Result<()> {
    for own in [workspace.tests(), workspace.demos()] {
        mirror(&workspace.root.join(ADDON), &own.join(ADDON))?;
        list_extension(&own)?;
    }
    copy_played_demos(workspace)?;
    import::refresh(workspace, godot, project)
}

pub fn copy_played_demos(workspace: &Workspace) -> Result<()> {
    let copy = |demo| mirror(&workspace.demos().join(demo), &workspace.tests().join(demo));
    PLAYED_DEMOS.iter().try_for_each(copy)
}

/// `cargo xtask install`. Deletes nothing: the project may hold libraries for other platforms.
pub fn install(workspace: &Workspace, project: &Path) -> Result<()> {
    ensure!(
        project.join("project.godot").is_file(),
        "{} is not a Godot project: it has no project.godot",
        project.display()
    );
    build(workspace, Profile::Release)?;
    copy_folder(&workspace.root.join(ADDON), &project.join(ADDON))?;
    drop_absent_libraries(&project.join(ADDON))?;
    list_extension(project)?;
    println!("Installed {}", project.join(ADDON).display());
    Ok(())
}

/// Completes the repository's add-on folder with the library and the GLSL includes.
fn build(workspace: &Workspace, profile: Profile) -> Result<()> {
    let addon = workspace.root.join(ADDON);
    let library = build_library(workspace, profile)?;
    copy_file(&library, &addon.join("bin").join(host_library()))?;
    copy_includes(workspace, &addon)
}

/// Builds the library for this machine, and returns where it is.
pub fn build_library(workspace: &Workspace, profile: Profile) -> Result<PathBuf> {
    let (name, folder) = match profile {
        Profile::Dev => ("dev", "debug"),
        Profile::Release => ("release", "release"),
    };
    // Cargo unifies features over the selected packages. Always selecting the whole workspace
    // keeps it from building the slow dependencies once for each selection.
    let arguments = ["build", "--workspace", "--lib", "--profile", name];
    command::run(workspace.cargo().args(arguments))?;
    let built = format!("{folder}/{DLL_PREFIX}compute_nodes{DLL_SUFFIX}");
    Ok(workspace.target.join(built))
}

/// What the `.gdextension` file calls this machine's library.
pub fn host_library() -> String {
    match OS {
        // One name for every architecture, as a package's library is universal.
        "macos" => "libcompute_nodes.macos.dylib".into(),
        _ => format!(
            "{DLL_PREFIX}compute_nodes.{OS}.{}{DLL_SUFFIX}",
            architecture()
        ),
    }
}

/// Godot's name for this machine's architecture.
pub fn architecture() -> &'static str {
    if ARCH == "aarch64" { "arm64" } else { ARCH }
}

pub fn copy_includes(workspace: &Workspace, addon: &Path) -> Result<()> {
    let includes = workspace.root.join("shaders/include");
    mirror(&includes, &addon.join("include"))
}

/// Leaves in the `.gdextension` file only the libraries that the folder holds.
pub fn drop_absent_libraries(addon: &Path) -> Result<()> {
    let file = addon.join("compute_nodes.gdextension");
    let is_absent = |line: &str| {
        let path = line.split('"').nth(1).unwrap_or_default();
        path.starts_with("bin/") && !addon.join(path).is_file()
    };
    let text = fs::read_to_string(&file)?;
    let kept = text.split_inclusive('\n').filter(|line| !is_absent(line));
    Ok(fs::write(file, kept.collect::<String>())?)
}

/// A project's first import crashes at exit if it discovers an extension on the way
/// (godotengine/godot#111048), so the extension is listed beforehand.
pub fn list_extension(project: &Path) -> Result<()> {
    let entry = format!("res://{ADDON}/compute_nodes.gdextension");
    let file = project.join(".godot/extension_list.cfg");
    let listed = fs::read_to_string(&file).unwrap_or_default();
    let mut entries: Vec<_> = listed.lines().collect();
    if !entries.contains(&entry.as_str()) {
        entries.push(&entry);
        fs::create_dir_all(project.join(".godot"))?;
        fs::write(file, entries.join("\n") + "\n")?;
    }
    Ok(())
}

/// Copies a folder and deletes what it no longer holds, apart from Godot's notes on the rest.
fn mirror(from: &Path, to: &Path) -> Result<()> {
    mirror_where(from, to, |_| true)
}

/// [`mirror`], copying only the files whose paths within the folder are wanted.
pub fn mirror_where(from: &Path, to: &Path, is_wanted: impl Fn(&Path) -> bool) -> Result<()> {
    for file in workspace::files(to)? {
        let mut source = from.join(file.strip_prefix(to)?);
        if matches!(workspace::extension(&file), "uid" | "import") {
            source.set_extension("");
        }
        if !source.exists() {
            fs::remove_file(file)?;
        }
    }
    for file in workspace::files(from)? {
        let path = file.strip_prefix(from)?;
        if is_wanted(path) {
            copy_file(&file, &to.join(path))?;
        }
    }
    Ok(())
}

pub fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for file in workspace::files(from)? {
        copy_file(&file, &to.join(file.strip_prefix(from)?))?;
    }
    Ok(())
}

/// Replaces `to` by renaming: overwriting a library in place crashes an editor that has it loaded.
pub fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let stamp = |path| fs::metadata(path).and_then(|file| Ok((file.len(), file.modified()?)));
    let copy = || -> Result<()> {
        let (length, modified) = stamp(from)?;
        if stamp(to).is_ok_and(|found| found == (length, modified)) {
            return Ok(());
        }
        fs::create_dir_all(to.parent().context("it has no folder")?)?;
        let partial = to.with_added_extension("partial");
        fs::copy(from, &partial)?;
        let file = File::options().write(true).open(&partial)?;
        file.set_modified(modified)?;
        drop(file);
        Ok(fs::rename(partial, to)?)
    };
    copy().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}
