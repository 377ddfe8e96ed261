//! One open file.

use compute_nodes_shader::source::{Files, Language, Symbol, split_error};
use godot::classes::control::SizeFlags;
use godot::classes::{CodeEdit, VBoxContainer};
use godot::prelude::*;

use super::check::Findings;
use super::syntax::{highlighter, setting, theme_color};
use super::{Event, send};
use crate::editor::files::{Stamp, native, stamp, write};
use crate::editor::widgets::{child, on};
use crate::sources::ProjectFiles;

pub struct Document {
    pub path: String,
    pub edit: Gd<CodeEdit>,
    /// The text that the file had when it was last read or written, and its stamp then.
    saved: String,
    stamp: Stamp,
    has_crlf: bool,
    pub errors: Vec<String>,
    pub symbols: Vec<Symbol>,
}

/// What another program has done to a file.
pub enum Outside {
    Nothing,
    /// The text has followed it.
    Followed,
    /// Following it would lose unsaved text.
    Conflict,
}

impl Document {
    pub fn open(path: &str, parent: &Gd<VBoxContainer>) -> Result<Self, String> {
        ProjectFiles.read(path)?;
        let mut edit: Gd<CodeEdit> = child(parent, "Code");
        edit.set_v_size_flags(SizeFlags::EXPAND_FILL);
        edit.set_draw_line_numbers(true);
        edit.set_line_folding_enabled(true);
        edit.set_draw_fold_gutter(true);
        edit.set_highlight_matching_braces_enabled(true);
        edit.set_code_completion_enabled(true);
        edit.set_symbol_lookup_on_click_enabled(true);
        edit.set_deselect_on_focus_loss_enabled(false);
        edit.set_auto_indent_prefixes(&array!["{", "(", "["]);
        edit.set_code_completion_prefixes(&array![".", "@", "\""]);
        edit.set_comment_delimiters(&array!["//", "/* */"]);
        edit.set_string_delimiters(&array!["\" \""]);
        on(&edit, "text_changed", |_| send(Event::Typed));
        on(&edit, "code_completion_requested", |_| {
            send(Event::Complete)
        });
        on(&edit, "symbol_validate", |word| {
            send(Event::Hover(word[0].to_string()))
        });
        on(&edit, "symbol_lookup", |at| {
            send(Event::LookUp(at[0].to_string(), at[1].to()))
        });
        let mut document = Self {
            path: path.into(),
            edit,
            saved: String::new(),
            stamp: None,
            has_crlf: false,
            errors: Vec::new(),
            symbols: Vec::new(),
        };
        document.follow_settings();
        document.reload();
        document.edit.clear_undo_history();
        Ok(document)
    }

    pub fn follow_settings(&mut self) {
        let edit = &mut self.edit;
        edit.set_syntax_highlighter(&highlighter(Language::of(&self.path)));
        edit.set_indent_size(setting::<i32>("behavior/indent/size").max(1));
        edit.set_indent_using_spaces(setting::<i32>("behavior/indent/type") == 1);
        edit.set_auto_indent_enabled(setting("behavior/indent/auto_indent"));
        edit.set_auto_brace_completion_enabled(setting("completion/auto_brace_complete"));
        edit.set_highlight_current_line(setting("appearance/caret/highlight_current_line"));
        edit.set_draw_tabs(setting("appearance/whitespace/draw_tabs"));
    }

    pub fn text(&self) -> String {
        self.edit.get_text().to_string()
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The text of a file that has been deleted is unsaved too.
    pub fn is_unsaved(&self) -> bool {
        self.stamp.is_none() || self.is_edited()
    }

    pub fn is_edited(&self) -> bool {
        self.text() != self.saved
    }

    /// Comments the selected lines out, or else in if they all are comments.
    pub fn toggle_comment(&mut self) {
        let edit = &mut self.edit;
        let ranges = edit.get_line_ranges_from_carets();
        let numbers = ranges.iter_shared().flat_map(|range| range.x..=range.y);
        let lines = numbers.map(|number| (number, edit.get_line(number).to_string()));
        let lines: Vec<_> = lines.filter(|(_, line)| !line.trim().is_empty()).collect();
        let are_comments = (lines.iter()).all(|(_, line)| line.trim_start().starts_with("//"));
        edit.begin_complex_operation();
        for (number, line) in lines {
            let (indent, code) = line.split_at(line.len() - line.trim_start().len());
            let toggled = match are_comments {
                true => format!(
                    "{indent}{}",
                    code[2..].strip_prefix(' ').unwrap_or(&code[2..])
                ),
                false => format!("{indent}// {code}"),
            };
            edit.set_line(number, &toggled);
        }
        edit.end_complex_operation();
    }

    /// Why it cannot be edited here, if it cannot.
    pub fn hindrance(&self) -> Option<&'static str> {
        let why = "This file is not UTF-8, so saving it here would damage its comments. Convert it in another editor first.";
        (!self.edit.is_editable()).then_some(why)
    }

    /// It can be undone, and the caret stays.
    pub fn reload(&mut self) {
        self.stamp = stamp(&native(&self.path));
        self.saved = ProjectFiles.read(&self.path).unwrap_or_default();
        self.has_crlf = godot::classes::FileAccess::get_file_as_bytes(&self.path)
            .as_slice()
            .contains(&b'\r');
        let edit = &mut self.edit;
        let (line, column, scroll) = (
            edit.get_caret_line(),
            edit.get_caret_column(),
            edit.get_v_scroll(),
        );
        edit.set_text(&self.saved);
        edit.set_caret_line(line);
        edit.set_caret_column(column);
        edit.set_v_scroll(scroll);
        edit.set_editable(!self.saved.contains(char::REPLACEMENT_CHARACTER));
    }

    pub fn look_outside(&mut self) -> Outside {
        let (now, was_unsaved) = (stamp(&native(&self.path)), self.is_edited());
        if std::mem::replace(&mut self.stamp, now) == now {
            return Outside::Nothing;
        }
        match ProjectFiles.read(&self.path) {
            Ok(text) if text != self.saved && text != self.text() && was_unsaved => {
                self.saved = text;
                return Outside::Conflict;
            }
            Ok(text) if text != self.saved => self.reload(),
            _ => {}
        }
        Outside::Followed
    }

    pub fn save(&mut self) -> Option<()> {
        let text = self.text();
        write(
            &self.path,
            &text.replace('\n', if self.has_crlf { "\r\n" } else { "\n" }),
        )?;
        (self.saved, self.stamp) = (text, stamp(&native(&self.path)));
        Some(())
    }

    /// `line` counts from 1.
    pub fn go_to(&mut self, line: usize) {
        let line = (line.saturating_sub(1) as i32).min(self.edit.get_line_count() - 1);
        self.edit.deselect();
        self.edit.unfold_line(line);
        self.edit.set_caret_line(line);
        self.edit.set_caret_column(0);
        // Deferred, as the panel may only now be getting its size.
        self.edit.call_deferred("center_viewport_to_caret", &[]);
    }

    pub fn show(&mut self, findings: Findings) {
        self.symbols = findings.symbols;
        self.errors = findings.errors.lines().map(String::from).collect();
        let own = self
            .errors
            .iter()
            .filter_map(|error| split_error(error))
            .filter(|(file, ..)| *file == self.path);
        let (marked, count) = (
            Vec::from_iter(own.map(|(_, line, _)| line as i32 - 1)),
            self.edit.get_line_count(),
        );
        let mark = theme_color("mark");
        for line in 0..count {
            // A mistake at the very end is reported one line past it.
            let is_marked = marked.iter().any(|marked| (*marked).min(count - 1) == line);
            let color = if is_marked {
                mark
            } else {
                Color::TRANSPARENT_BLACK
            };
            self.edit.set_line_background_color(line, color);
        }
    }
}
