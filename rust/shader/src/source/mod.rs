//! Shader files as people write them: any common encoding, includes, versions, and errors that
//! name a file and a line.

mod glsl;
mod imported;
mod includes;
mod wgsl;

pub use imported::{explain_base_error, explain_compile_error};
pub use includes::included_files;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Glsl,
    Wgsl,
}

/// Where included files come from.
pub trait Files {
    /// A file's text, or why there is none.
    fn read(&self, path: &str) -> Result<String, String>;

    /// One of the engine's own `godot/*.glsl` files, which go before those of the project.
    fn built_in(&self, _path: &str) -> Option<String> {
        None
    }
}

/// One compiled form of a file. The default one has an empty name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub name: String,
    pub spirv: Vec<u8>,
}

/// Compiles the text of the file `path`. An error has a `file:line: message` line for each mistake.
pub fn compile(
    text: &str,
    language: Language,
    path: &str,
    files: &dyn Files,
) -> Result<Vec<Version>, String> {
    let text = normalize(text);
    match language {
        Language::Glsl => glsl::compile(&text, path, files),
        Language::Wgsl => wgsl::compile(&text, path),
    }
}

/// A file's text. Bytes that are not UTF-8 can only be in comments, so they need no code page.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    normalize(&match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    })
}

/// Drops what editors and web pages add unseen: byte order marks, other line endings, no-break
/// spaces, and the end-of-file mark of DOS.
fn normalize(text: &str) -> String {
    let text = text
        .trim_end_matches('\u{1a}')
        .replace('\u{feff}', "")
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " ");
    text.split_inclusive('\n')
        .flat_map(without_false_backslash)
        .collect()
}

/// In Shift-JIS, GBK and Big5 a character's second byte can be that of a backslash. At the end of a
/// comment it would take the next line into the comment.
fn without_false_backslash(line: &str) -> [&str; 2] {
    match line.strip_suffix("\\\n") {
        Some(rest) if rest.ends_with(|last: char| !last.is_ascii()) => [rest, "\n"],
        _ => [line, ""],
    }
}

/// Turns glslang's log into `file:line: message` lines. `locate` takes glslang's name for the
/// file, which is `0` for the main one, and its line.
fn tidy_log(log: &str, path: &str, locate: impl Fn(&str, usize) -> (String, usize)) -> String {
    let mut lines: Vec<String> = Vec::new();
    for error in log.lines().filter_map(|line| line.strip_prefix("ERROR: ")) {
        if error.contains("compilation terminated") || error.contains("No code generated") {
            continue;
        }
        let placed = error.match_indices(": ").find_map(|(end, _)| {
            let (file, line) = error[..end].rsplit_once(':')?;
            Some((locate(file, line.parse().ok()?), &error[end + 2..]))
        });
        let line = match placed {
            Some(((file, line), message)) => {
                format!(
                    "{file}:{line}: {}",
                    message.trim_start().trim_start_matches("'' :").trim()
                )
            }
            None => format!("{path}: {}", error.trim()),
        };
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    match lines.is_empty() {
        true => format!("{path}: {}", log.trim()),
        false => lines.join("\n"),
    }
}
