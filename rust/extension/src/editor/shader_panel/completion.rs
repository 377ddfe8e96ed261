//! What can be typed at the caret, and where a name leads.

use std::collections::BTreeSet;

use compute_nodes_shader::source::{Language, included_path, resolve};
use godot::classes::DirAccess;
use godot::classes::code_edit::CodeCompletionKind as Kind;
use godot::prelude::*;

use super::document::Document;
use super::syntax::{Words, theme_color};
use crate::editor::files::is_include;
use crate::editor::importer::INCLUDE_FOLDER;

const HINTS: &str = "range default color enum";

/// The function whose parenthesis is open at the end of the text, and which argument that is in.
fn open_call(text: &str) -> Option<(&str, usize)> {
    let (mut depth, mut commas) = (0, 0);
    let open = text.rfind(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        commas += usize::from(c == ',' && depth == 0);
        depth > 0
    })?;
    let name = text[..open]
        .trim_end()
        .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
        .next()?;
    Some((name, commas))
}

/// The engine underlines what stands between two of these characters.
fn with_mark(signature: &str, argument: usize) -> String {
    const MARK: char = '\u{ffff}';
    let Some(((name, rest), end)) = signature
        .split_once('(')
        .and_then(|split| Some((split, split.1.find(')')?)))
    else {
        return signature.into();
    };
    let arguments = rest[..end].split(',').map(str::trim).enumerate();
    let marked = arguments.map(|(index, text)| match index == argument {
        true => format!("{MARK}{text}{MARK}"),
        false => text.into(),
    });
    format!(
        "{name}({}{}",
        Vec::from_iter(marked).join(", "),
        &rest[end..]
    )
}

impl Document {
    fn line_before_caret(&self) -> String {
        let line = self.edit.get_line(self.edit.get_caret_line()).to_string();
        line.chars()
            .take(self.edit.get_caret_column() as usize)
            .collect()
    }

    /// Whether what has just been typed starts or goes on with something that can be completed.
    pub fn is_typing_a_name(&self) -> bool {
        let before = self.line_before_caret();
        let word = before
            .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap_or("");
        let is_in_path = included_path(&before).is_some() && before.matches('"').count() == 1;
        let is_hint = before.contains("///") && before[..before.len() - word.len()].ends_with('@');
        is_in_path
            || is_hint
            || !before.contains("//") && word.starts_with(|c: char| !c.is_ascii_digit())
    }

    pub fn complete(&mut self) {
        let before = self.line_before_caret();
        let options = if included_path(&before).is_some() {
            self.includes()
        } else if before.contains("///") {
            HINTS
                .split(' ')
                .map(|hint| (Kind::PLAIN_TEXT, hint.into(), hint.into()))
                .collect()
        } else {
            self.names(&before)
        };
        for (kind, shown, inserted) in options {
            let color = theme_color(if kind == Kind::FUNCTION {
                "function"
            } else {
                "completion_font"
            });
            self.edit
                .add_code_completion_option_ex(kind, &shown, &inserted)
                .text_color(color)
                .done();
        }
        self.edit.update_code_completion_options(true);
    }

    /// The add-on's includes, and those beside the file.
    fn includes(&self) -> Vec<(Kind, String, String)> {
        let own_folder = GString::from(&self.path).get_base_dir().to_string();
        let listed = [
            (INCLUDE_FOLDER, format!("{INCLUDE_FOLDER}/")),
            (&own_folder, String::new()),
        ];
        let paths = listed.into_iter().flat_map(|(folder, prefix)| {
            let names = DirAccess::open(folder).map(|folder| folder.get_files().to_vec());
            names
                .into_iter()
                .flatten()
                .map(move |name| format!("{prefix}{name}"))
        });
        paths
            .filter(|path| is_include(path))
            .map(|path| (Kind::FILE_PATH, path.clone(), path))
            .collect()
    }

    fn names(&self, before: &str) -> Vec<(Kind, String, String)> {
        let (words, text) = (
            Words::of(Language::of(&self.path)),
            self.edit.get_text().to_string(),
        );
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
        let typed = before.rsplit(|c| !is_in_word(c)).next().unwrap_or("");
        let defined = self
            .symbols
            .iter()
            .map(|symbol| (symbol.name.as_str(), symbol.is_function));
        let functions = words.functions().map(|(name, _)| (name, true));
        let built_in = [words.control, words.keywords, words.variables]
            .into_iter()
            .flat_map(str::split_whitespace);
        let code = text
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.split("//").next());
        let own = code.flat_map(|line| line.split(|c| !is_in_word(c)));
        let own = own.filter(|word| {
            *word != typed && word.len() > 1 && !word.starts_with(|c: char| c.is_ascii_digit())
        });
        let plain = built_in
            .chain(words.types.iter().map(String::as_str))
            .chain(own)
            .map(|name| (name, false));
        let mut seen = BTreeSet::new();
        let all = defined
            .chain(functions)
            .chain(plain)
            .filter(|(name, _)| seen.insert(*name));
        all.map(|(name, is_function)| match is_function {
            true => (Kind::FUNCTION, name.into(), format!("{name}(")),
            false => (Kind::PLAIN_TEXT, name.into(), name.into()),
        })
        .collect()
    }

    /// Shows the signatures of the function whose arguments are being typed, and marks the current one.
    pub fn show_signatures(&mut self) {
        let before = self.line_before_caret();
        let Some((name, argument)) = open_call(&before).filter(|_| !before.contains("//")) else {
            return self.edit.set_code_hint("");
        };
        let functions = self.symbols.iter().filter(|symbol| symbol.is_function);
        let defined = functions.map(|symbol| (symbol.name.as_str(), symbol.definition.as_str()));
        let words = Words::of(Language::of(&self.path));
        let lines = defined
            .chain(words.functions())
            .filter(|(known, _)| *known == name);
        let lines = Vec::from_iter(lines.map(|(_, signature)| with_mark(signature, argument)));
        self.edit.set_code_hint(&lines.join("\n"));
    }

    /// The file and line that a word in this line leads to: an include, or a definition.
    pub fn target_of(&self, word: &str, line: i32) -> Option<(String, Option<usize>)> {
        let text = self.edit.get_line(line).to_string();
        let included = included_path(&text).map(|path| (resolve(path, &self.path), None));
        let symbol = self.symbols.iter().find(|symbol| symbol.name == word);
        included.or(symbol.map(|symbol| (symbol.file.clone(), Some(symbol.line))))
    }
}
