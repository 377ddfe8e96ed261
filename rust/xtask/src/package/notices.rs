//! The third-party notices, from the licence files of what is linked into the libraries.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::platform::{self, Platform, Toolchain};
use crate::command;
use crate::workspace::Workspace;

/// Code of other authors inside a crate: the crate, the code's name and its licence file.
const BUNDLED: &[(&str, &str, &str)] = &[(
    "glslang-sys",
    "glslang, the Khronos reference compiler",
    "native/glslang/LICENSE.txt",
)];
/// What Zig links in, and its licence file.
const ZIG_RUNTIME: &[(&str, &str)] = &[
    ("Zig's compiler runtime", "LICENSE"),
    ("libc++", "lib/libcxx/LICENSE.TXT"),
    ("libc++abi", "lib/libcxxabi/LICENSE.TXT"),
    ("libunwind", "lib/libunwind/LICENSE.TXT"),
    ("mingw-w64, on Windows", "lib/libc/mingw/COPYING"),
];
const FAST_NOISE_LITE: &str = "FastNoiseLite, whose algorithms, constants and tables ComputeNoise \
    and include/noise.glslinc use (MIT) https://github.com/Auburn/FastNoiseLite";
const FAST_NOISE_LITE_COPYRIGHT: &str = "Copyright (c) 2023 Jordan Peck and contributors";
const MPL_NOTICE: &str = "These are used unchanged, under the Mozilla Public License 2.0: \
    https://mozilla.org/MPL/2.0/\nTheir source code is at the addresses above.";

/// Each distinct licence text, with the works that it covers.
#[derive(Default)]
struct Notices(Vec<(Vec<String>, String)>);

/// With no platforms, the notices are for this machine's own build.
pub fn write(workspace: &Workspace, platforms: &[&Platform], file: &Path) -> Result<()> {
    let mut notices = Notices::default();
    let mit = read(&workspace.root.join("LICENSE"))?;
    let terms = &mit[mit.find("Permission").context("LICENSE is not MIT")?..];
    let text = format!("{FAST_NOISE_LITE_COPYRIGHT}\n\n{terms}");
    notices.add(FAST_NOISE_LITE, &text);

    let sysroot = command::read(Command::new("rustc").args(["--print", "sysroot"]))?;
    let apache = read(&Path::new(&sysroot).join("share/doc/rust/licenses/Apache-2.0.txt"))?;
    notices.add("The Rust standard library (MIT OR Apache-2.0)", &apache);
    for each in crates(workspace, platforms)? {
        notices.add_crate(&each, &apache)?;
    }
    if platforms.iter().any(|it| it.toolchain == Toolchain::Zig) {
        let zig = platform::zig_home()?;
        for (work, path) in ZIG_RUNTIME {
            notices.add(work, &read(&zig.join(path))?);
        }
    }
    Ok(fs::write(file, notices.text())?)
}

impl Notices {
    fn add(&mut self, work: &str, text: &str) {
        let is_same = |other: &str| other.split_whitespace().eq(text.split_whitespace());
        match self.0.iter_mut().find(|(_, known)| is_same(known)) {
            Some((works, _)) => works.push(work.to_owned()),
            None => self.0.push((vec![work.to_owned()], text.to_owned())),
        }
    }

    fn add_crate(&mut self, each: &Crate, apache: &str) -> Result<()> {
        let files = licence_files(&each.folder)?;
        for file in &files {
            self.add(&each.title, &read(file)?);
        }
        if files.is_empty() {
            match each.licence.as_str() {
                "Apache-2.0" | "MIT OR Apache-2.0" => self.add(&each.title, apache),
                "MPL-2.0" => self.add(&each.title, MPL_NOTICE),
                _ => bail!("{} has no licence file", each.title),
            }
        }
        for (_, work, path) in BUNDLED.iter().filter(|(name, ..)| *name == each.name) {
            self.add(work, &read(&each.folder.join(path))?);
        }
        Ok(())
    }

    fn text(&self) -> String {
        let mut text = String::from("Compute Nodes contains the following works.\n");
        let rule = "=".repeat(80);
        for (works, licence) in &self.0 {
            let (works, licence) = (works.join("\n"), licence.trim_end());
            text += &format!("\n{rule}\n{works}\n{rule}\n\n{licence}\n");
        }
        text
    }
}

struct Crate {
    name: String,
    title: String,
    licence: String,
    folder: PathBuf,
}

/// The crates of other authors whose code ends up in a library.
fn crates(workspace: &Workspace, platforms: &[&Platform]) -> Result<Vec<Crate>> {
    let mut tree = workspace.cargo();
    tree.args(["tree", "--package=compute_nodes", "--prefix=none"]);
    tree.args(["--edges=normal,no-proc-macro", "--format={p}|{l}|{r}|"]);
    for target in platforms.iter().flat_map(|platform| platform.targets) {
        tree.args(["--target", target]);
    }
    let tree = command::read(&mut tree)?;
    let lines = tree.lines().map(|line| line.trim_end_matches(" (*)"));

    let metadata = cargo_metadata::MetadataCommand::new()
        .current_dir(&workspace.root)
        .exec()?;

    let mut crates = Vec::new();
    for line in BTreeSet::from_iter(lines) {
        if line.is_empty() || line.starts_with("compute_nodes") {
            continue;
        }
        let [package, licence, source, _] = Vec::from_iter(line.split('|'))[..] else {
            bail!("cannot read cargo's line `{line}`");
        };
        let (name, version) = package.split_once(" v").context("a crate has no version")?;
        let mut packages = metadata.packages.iter();
        let found = packages.find(|it| it.name == name && it.version.to_string() == version);
        let folder = found.and_then(|it| it.manifest_path.parent());
        crates.push(Crate {
            name: name.to_owned(),
            title: format!("{name} {version} ({licence}) {source}"),
            licence: licence.to_owned(),
            folder: folder
                .with_context(|| format!("no source of {package}"))?
                .into(),
        });
    }
    Ok(crates)
}

fn licence_files(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut found = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let starts = |start| name.starts_with(start);
        if ["licen", "copying", "copyright", "notice"]
            .into_iter()
            .any(starts)
        {
            found.insert(entry.path());
        }
    }
    Ok(found)
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
}
