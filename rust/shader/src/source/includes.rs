//! The paths in `#include` lines.

use super::Files;

/// As many as one compilation may include.
const MAX_FILES: usize = 4096;

/// The path in this line, if it is an `#include`.
pub(super) fn included_path(line: &str) -> Option<&str> {
    let directive = line.trim_start().strip_prefix('#')?.trim_start();
    let quoted = directive.strip_prefix("include")?.trim_start();
    quoted.strip_prefix(['"', '<'])?.split(['"', '>']).next()
}

/// The file that `includer` means by `path`. Text that is no file includes from `res://`.
pub(super) fn resolve(path: &str, includer: &str) -> String {
    let path = path.trim().replace('\\', "/");
    let is_absolute = |path: &str| path.starts_with('/') || path.contains(":/");
    let whole = match includer.rsplit_once('/') {
        _ if is_absolute(&path) => path,
        Some((folder, _)) => format!("{folder}/{path}"),
        None => format!("res://{path}"),
    };
    let root = match whole.find("://") {
        Some(scheme) => scheme + 3,
        None => usize::from(whole.starts_with('/')),
    };
    let mut parts = Vec::new();
    for part in whole[root..].split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    format!("{}{}", &whole[..root], parts.join("/"))
}

/// Every file that a change to would matter to the GLSL file `path`, itself first. Missing files
/// count, and so do includes that a comment or a condition hides.
pub fn included_files(path: &str, files: &dyn Files) -> Vec<String> {
    let mut found = vec![path.to_owned()];
    let mut next = 0;
    while let Some(includer) = found.get(next).filter(|_| next < MAX_FILES).cloned() {
        next += 1;
        let text = files.read(&includer).unwrap_or_default();
        for included in text.lines().filter_map(included_path) {
            let file = resolve(included, &includer);
            if !found.contains(&file) && files.built_in(included).is_none() {
                found.push(file);
            }
        }
    }
    found
}
