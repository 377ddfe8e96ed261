//! One open file.

use compute_nodes_shader::source::{Files, Language, Symbol, split_error};
use godot::classes::control::SizeFlags;
use godot::classes::{CodeEdit, DirAccess, FileAccess, VBoxContainer};
use godot::prelude::*;

use super::check::Findings;
use super::syntax::{highlighter, setting, theme_color};
use super::{Event, menus, send};
use crate::editor::files::{Stamp, native, stamp, write};
use crate::editor::moves::Moves;
use crate::editor::widgets::{child, on};
use crate::sources::ProjectFiles;

pub struct Document {
    pub path: String,
    pub edit: Gd<CodeEdit>,
    /// The text that the file had when it was last read or written, and its stamp then.
    saved: String,
    stamp: Stamp,
    has_crlf: bool,
    /// Whether another program has changed the file under unsaved text, and nobody has chosen between the two.
    has_conflict: bool,
    /// Whether to ask for that choice.
    pub wants_choice: bool,
    /// The file that holds the unsaved text meanwhile, and that text.
    spare_copy: Option<(String, String)>,
    pub errors: Vec<String>,
    pub symbols: Vec<Symbol>,
}

fn spare_path(path: &str) -> String {
    format!("{path}.unsaved")
}

impl Document {
    pub fn open(path: &str, parent: &Gd<VBoxContainer>) -> Result<Self, String> {
        ProjectFiles.read(path)?;
        let mut edit: Gd<CodeEdit> = child(parent, "Code");
        edit.set_v_size_flags(SizeFlags::EXPAND_FILL);
        edit.set_draw_line_numbers(true);
        edit.set_line_folding_enabled(true);
        edit.set_draw_fold_gutter(true);
        edit.set_draw_bookmarks_gutter(true);
        edit.set_highlight_matching_braces_enabled(true);
        edit.set_code_completion_enabled(true);
        edit.set_symbol_lookup_on_click_enabled(true);
        edit.set_deselect_on_focus_loss_enabled(false);
        edit.set_auto_indent_prefixes(&array!["{", "(", "["]);
        edit.set_code_completion_prefixes(&array![".", "@", "\""]);
        edit.set_comment_delimiters(&array!["//", "/* */"]);
        edit.set_string_delimiters(&array!["\" \""]);
        on(&edit, "text_changed", |_| send(Event::Typed));
        on(&edit, "caret_changed", |_| send(Event::CaretMoved));
        menus::take_keys_of(&edit);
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
            has_conflict: false,
            wants_choice: false,
            spare_copy: None,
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

    /// Whether quitting now would lose text.
    pub fn is_at_risk(&self) -> bool {
        let is_copied = |(_, text): &(String, String)| *text == self.text();
        self.is_edited() && !self.spare_copy.as_ref().is_some_and(is_copied)
    }

    /// Why it cannot be edited or saved here, if it cannot.
    pub fn hindrance(&self) -> Option<&'static str> {
        if self.has_conflict {
            return Some("Another program has changed this file. Saving asks which text to keep.");
        }
        let why = "This file is not UTF-8, so saving it here would damage its comments. Convert it in another editor first.";
        (!self.edit.is_editable()).then_some(why)
    }

    /// It can be undone, and the caret stays.
    pub fn reload(&mut self) {
        self.end_conflict();
        self.stamp = stamp(&native(&self.path));
        self.saved = ProjectFiles.read(&self.path).unwrap_or_default();
        self.has_crlf = FileAccess::get_file_as_bytes(&self.path)
            .as_slice()
            .contains(&b'\r');
        self.replace_text(&self.saved.clone());
        self.edit
            .set_editable(!self.saved.contains(char::REPLACEMENT_CHARACTER));
    }

    fn replace_text(&mut self, text: &str) {
        let edit = &mut self.edit;
        let (line, column, scroll) = (
            edit.get_caret_line(),
            edit.get_caret_column(),
            edit.get_v_scroll(),
        );
        edit.set_text(text);
        edit.set_caret_line(line);
        edit.set_caret_column(column);
        edit.set_v_scroll(scroll);
    }

    /// Says whether the file has changed. The text follows it, unless that would lose unsaved edits.
    pub fn look_outside(&mut self) -> bool {
        let (now, was_unsaved) = (stamp(&native(&self.path)), self.is_edited());
        if std::mem::replace(&mut self.stamp, now) == now {
            return false;
        }
        match ProjectFiles.read(&self.path) {
            Ok(text) if text != self.saved && text != self.text() && was_unsaved => {
                (self.saved, self.has_conflict, self.wants_choice) = (text, true, true);
            }
            Ok(text) if text != self.saved => self.reload(),
            _ => {}
        }
        true
    }

    /// From now on a save may replace what another program has written. Says whether one is waiting.
    pub fn end_conflict(&mut self) -> bool {
        (self.has_conflict, self.wants_choice) = (false, false);
        self.spare_copy
            .take()
            .map(|(copy, _)| DirAccess::remove_absolute(&copy))
            .is_some()
    }

    /// Takes the file's new path, and the includes that the move has changed in it.
    pub fn follow(&mut self, moves: &Moves) {
        self.path = moves.new_path(&self.path);
        // The dock does not show the copy, and so does not report it as moved with its folder.
        if let Some((copy, _)) = &mut self.spare_copy {
            let name = copy.rsplit('/').next().unwrap_or_default();
            let with_folder = GString::from(&self.path).get_base_dir().path_join(name);
            let beside = spare_path(&self.path);
            let places = [GString::from(&*copy), with_folder];
            if let Some(old) = places.iter().find(|old| FileAccess::file_exists(*old)) {
                DirAccess::rename_absolute(old, &beside);
            }
            *copy = beside;
        }
        let [saved, text] = [self.saved.clone(), self.text()].map(|text| {
            String::from_utf8_lossy(&moves.mended(&self.path, text.as_bytes())).into_owned()
        });
        self.saved = saved;
        if text != self.text() {
            self.replace_text(&text);
        }
        self.follow_settings();
    }

    /// It never replaces another program's change unasked. The editor may be quitting, and unable to ask,
    /// so the text then goes to a file of its own.
    pub fn save(&mut self) -> Option<()> {
        self.look_outside();
        let text = self.text();
        if self.has_conflict && self.is_edited() {
            let copy = spare_path(&self.path);
            self.wants_choice = true;
            write(&copy, &text)?;
            crate::log::warn(&format!(
                "{} was not saved, as another program has changed it. Your text is in {copy}",
                self.path
            ));
            self.spare_copy = Some((copy, text));
            return None;
        }
        self.end_conflict();
        write(
            &self.path,
            text.replace('\n', if self.has_crlf { "\r\n" } else { "\n" }),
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
