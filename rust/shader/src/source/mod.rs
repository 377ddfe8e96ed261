//! Shader files as people write them: any common encoding, includes, versions, and errors that
//! name a file and a line.

mod comments;
mod glsl;
mod imported;
mod includes;
mod limits;
mod overrides;
mod symbols;
mod tokens;
mod wgsl;

pub use imported::{
    explain_base_error, explain_compile_error, hints_in, locate_assertions, with_hints,
};
pub use includes::{included_files, included_path, relative_path, resolve, with_included_paths};
pub(crate) use overrides::with_overrides;
pub use symbols::{Symbol, symbols};

use crate::index::Index;
use crate::notes::Note;
use crate::rewrite::Editor;
use crate::{Interface, Module, binary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Glsl,
    Wgsl,
}

/// Where included files come from.
pub trait Files: Sync {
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
    limits::check(&text, |_| path.into())?;
    let compiled = limits::with_deep_stack(|| match language {
        Language::Glsl => glsl::compile(&text, path, files),
        Language::Wgsl => wgsl::compile(&text, path),
    });
    compiled.map_err(|error| format!("{path}: the compiler could not start: {error}"))?
}

impl Language {
    pub fn of(path: &str) -> Self {
        match path.to_lowercase().ends_with(".wgsl") {
            true => Self::Wgsl,
            false => Self::Glsl,
        }
    }
}

/// Changes a compiler's output. What cannot be read is left for the shader's users to refuse.
fn edited(spirv: Vec<u8>, edit: impl FnOnce(&mut Editor)) -> Vec<u8> {
    let Ok((header, instructions)) = binary::decode(&spirv) else {
        return spirv;
    };
    let index = Index::new(&instructions);
    let mut editor = Editor::new(header, &index);
    edit(&mut editor);
    editor.into_bytes().unwrap_or(spirv)
}

/// Gives a compiler's output its notes of lines and of hints.
fn with_notes(
    spirv: Vec<u8>,
    hints: impl FnOnce(&Interface) -> Result<String, String>,
) -> Result<Vec<u8>, String> {
    let hints =
        Module::parse(&spirv).map_or(Ok(String::new()), |module| hints(module.interface()))?;
    Ok(edited(spirv, |editor| {
        editor.fold_lines();
        Note::Hints.write(editor, &hints);
    }))
}

/// The file, line and text of one line of an error from [`compile`].
pub fn split_error(error: &str) -> Option<(&str, usize, &str)> {
    error.match_indices(": ").find_map(|(end, _)| {
        let (file, line) = error[..end].rsplit_once(':')?;
        Some((file, line.parse().ok()?, &error[end + 2..]))
    })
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
        let placed = split_error(error).map(|(file, line, message)| (locate(file, line), message));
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
