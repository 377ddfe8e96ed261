//! The paths in `#include` lines.

use super::Files;

/// As many as one compilation may include.
const MAX_FILES: usize = 4096;

/// The path in this line, if it is an `#include`.
pub fn included_path(line: &str) -> Option<&str> {
    let directive = line.trim_start().strip_prefix('#')?.trim_start();
    let quoted = directive.strip_prefix("include")?.trim_start();
    quoted.strip_prefix(['"', '<'])?.split(['"', '>']).next()
}

/// The file that `includer` means by `path`. Text that is no file includes from `res://`.
pub fn resolve(path: &str, includer: &str) -> String {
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

/// How `includer` spells the path of `file`, with both in one file system.
pub fn relative_path(file: &str, includer: &str) -> String {
    let (to, mut from) = (
        Vec::from_iter(file.split('/')),
        Vec::from_iter(includer.split('/')),
    );
    from.pop();
    let common = (from.iter().zip(&to)).take_while(|(a, b)| a == b).count();
    "../".repeat(from.len() - common) + &to[common..].join("/")
}

/// A file's bytes with other paths in its `#include` lines. `respell` gives those that change.
pub fn with_included_paths(bytes: &[u8], respell: impl Fn(&str) -> Option<String>) -> Vec<u8> {
    let lines = bytes.split_inclusive(|byte| b"\r\n".contains(byte));
    let changed = |line: &[u8]| {
        let text = String::from_utf8_lossy(line);
        let old = included_path(text.trim_start_matches('\u{feff}'))?;
        let (new, start) = (respell(old)?, text.find(['"', '<'])? + 1);
        Some(
            [
                line.get(..start)?,
                new.as_bytes(),
                line.get(start + old.len()..)?,
            ]
            .concat(),
        )
    };
    lines
        .flat_map(|line| changed(line).unwrap_or(line.into()))
        .collect()
}

/// Every file that a change to would matter to the GLSL file `path`, itself first. Missing files
/// count, and so do includes that a comment or a condition hides.
pub fn included_files(path: &str, files: &dyn Files) -> Vec<String> {
    let found = included_by(path, files.read(path).unwrap_or_default(), files);
    found.into_iter().map(|(path, _)| path).collect()
}

/// As [`included_files`], for a file with this text, and with the text of each.
pub(super) fn included_by(path: &str, text: String, files: &dyn Files) -> Vec<(String, String)> {
    let mut found = vec![(path.to_owned(), text)];
    let mut next = 0;
    while let Some((includer, text)) = found.get(next).filter(|_| next < MAX_FILES).cloned() {
        next += 1;
        for included in text.lines().filter_map(included_path) {
            let file = resolve(included, &includer);
            if !found.iter().any(|(known, _)| *known == file) && files.built_in(included).is_none()
            {
                let text = files.read(&file).unwrap_or_default();
                found.push((file, text));
            }
        }
    }
    found
}
