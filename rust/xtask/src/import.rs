//! Running Godot's importer, which takes seconds, only when it has something to do.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::godot::Godot;
use crate::workspace::{self, Workspace};
use crate::{log, watchdog};

const LIMIT: Duration = Duration::from_secs(300);

pub fn refresh(workspace: &Workspace, godot: &Godot, project: &Path) -> Result<()> {
    let record = project.join(".godot/xtask_imported");
    let recorded = fs::read_to_string(&record).unwrap_or_default();
    let before: BTreeSet<_> = recorded.lines().map(str::to_owned).collect();
    let now = fingerprints(project)?;
    if now == before {
        return Ok(());
    }
    for changed in now.difference(&before) {
        if let Some((_, path)) = changed.split_once(' ')
            && path.ends_with(".glsl")
        {
            forget_import(project, path)?;
        }
    }

    let name = workspace::relative(project, &workspace.root);
    eprintln!("Importing {name}/");
    let mut import = godot.headless(project);
    import.arg("--import");
    let log_file = workspace.log(&format!("import-{name}"));
    let (lines, fault) = watchdog::collect(import, &log_file, LIMIT)?;
    if let Some(fault) = fault {
        bail!("the import failed: {fault}\n{}", lines.join("\n"));
    }
    // Not a failure: tests keep shaders that are broken on purpose.
    if log::review(&lines, &[], &[]).has_problem {
        eprintln!("note: the import logged errors: {}", log_file.display());
    }
    let imported = Vec::from_iter(fingerprints(project)?);
    Ok(fs::write(record, imported.join("\n"))?)
}

/// The engine does not look at a shader's includes, but imports again when the result is missing.
fn forget_import(project: &Path, path: &str) -> Result<()> {
    let prefix = format!("/{}-", path.rsplit('/').next().unwrap_or(path));
    for result in workspace::files(&project.join(".godot/imported"))? {
        if workspace::relative(&result, project).contains(&prefix) {
            fs::remove_file(result)?;
        }
    }
    Ok(())
}

/// A `hash path` line for each file that matters to the importer.
fn fingerprints(project: &Path) -> Result<BTreeSet<String>> {
    let mut lines = BTreeSet::new();
    for file in workspace::files(project)? {
        if let Some(essence) = essence(project, &file)? {
            let mut hasher = DefaultHasher::new();
            essence.hash(&mut hasher);
            let path = workspace::relative(&file, project);
            lines.insert(format!("{:016x} {path}", hasher.finish()));
        }
    }
    Ok(lines)
}

/// The part of a file on which the import depends.
fn essence(project: &Path, file: &Path) -> Result<Option<Vec<u8>>> {
    let text = || fs::read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(match workspace::extension(file) {
        "so" | "dll" | "dylib" | "md" => None,
        // The import lists global classes and the UIDs of scenes; the rest is read at run time.
        "gd" => {
            let text = text()?;
            let declares =
                |line: &&str| line.contains("class_name ") || line.starts_with("extends ");
            let header: String = text.lines().filter(declares).collect();
            header.contains("class_name ").then(|| header.into_bytes())
        }
        "tscn" | "tres" => (text()?.lines().next())
            .filter(|header| header.contains("uid://"))
            .map(Vec::from),
        "glsl" => {
            let text = text()?;
            let mut bytes = text.clone().into_bytes();
            for name in text.lines().filter_map(included_name) {
                let path = match name.strip_prefix("res://") {
                    Some(path) => project.join(path),
                    None => file.with_file_name(name),
                };
                bytes.extend(fs::read(path).unwrap_or_default());
            }
            Some(bytes)
        }
        _ => Some(fs::read(file)?),
    })
}

fn included_name(line: &str) -> Option<&str> {
    line.trim().strip_prefix("#include")?.split('"').nth(1)
}
