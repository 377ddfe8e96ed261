//! The names that a shader and its includes define, for completion and for going to a definition.

use super::Files;
use super::includes::included_by;
use super::tokens::{Token, tokens};

#[derive(Clone, Debug, PartialEq)]
pub struct Symbol {
    pub name: String,
    pub is_function: bool,
    pub file: String,
    pub line: usize,
    /// The line that defines it.
    pub definition: String,
}

/// Functions, macros, structs and constants, those of the file itself first.
pub fn symbols(text: &str, path: &str, files: &dyn Files) -> Vec<Symbol> {
    let mut found = Vec::new();
    for (file, text) in included_by(path, text.into(), files) {
        let (all, lines) = (Vec::from_iter(tokens(&text)), Vec::from_iter(text.lines()));
        let mut depth = 0_usize;
        for [before, token, after] in all.array_windows() {
            match token.text {
                "{" | "(" if !token.is_in_directive => depth += 1,
                "}" | ")" if !token.is_in_directive => depth = depth.saturating_sub(1),
                _ => {}
            }
            if is_defined(before, token, after, depth) {
                let line = lines.get(token.line.wrapping_sub(1)).unwrap_or(&"");
                found.push(Symbol {
                    name: token.text.into(),
                    is_function: after.text == "(" && !after.starts_line,
                    file: file.clone(),
                    line: token.line,
                    definition: line.trim().trim_end_matches(['{', '\\', ' ']).into(),
                });
            }
        }
    }
    found
}

fn is_defined(before: &Token, token: &Token, after: &Token, depth: usize) -> bool {
    let is_typed = before.is_name() && !token.starts_line && ["(", "="].contains(&after.text);
    token.is_name()
        && match token.is_in_directive {
            // A macro with no body is an include guard.
            true => before.text == "define" && !after.starts_line,
            false => {
                depth == 0
                    && (is_typed
                        || ["struct", "const", "override"].contains(&before.text)
                            && !after.is_name())
            }
        }
}
