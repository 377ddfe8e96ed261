//! Find and replace.

use godot::classes::control::SizeFlags;
use godot::classes::text_edit::SearchFlags;
use godot::classes::{
    CheckBox, CodeEdit, HBoxContainer, InputEvent, Label, LineEdit, VBoxContainer,
};
use godot::prelude::*;

use super::menus::Action;
use super::{Event, action, send};
use crate::editor::widgets::{child, on};
use crate::viewing::counted;

#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    Show,
    ShowForReplace,
    Hide,
    /// The pattern has changed, so the match that is selected may still be the right one.
    Again,
    Next,
    Previous,
    Replace,
    ReplaceAll,
}

impl From<Search> for Event {
    fn from(search: Search) -> Self {
        Self::Act(Action::Search(search))
    }
}

pub struct SearchBar {
    root: Gd<HBoxContainer>,
    pattern: Gd<LineEdit>,
    replacement: Gd<LineEdit>,
    options: [(Gd<CheckBox>, SearchFlags); 2],
    count: Gd<Label>,
}

impl SearchBar {
    pub fn new(parent: &Gd<VBoxContainer>) -> Self {
        let mut root: Gd<HBoxContainer> = child(parent, "Search");
        root.hide();
        let field = |name: &str, on_enter: Search| {
            let mut field: Gd<LineEdit> = child(&root, &format!("{name}Text"));
            field.set_placeholder(name);
            field.set_h_size_flags(SizeFlags::EXPAND_FILL);
            field.set_keep_editing_on_text_submit(true);
            on(&field, "text_submitted", move |_| send(on_enter.into()));
            // A field takes the first Escape for itself, to stop editing.
            on(&field, "gui_input", |event| {
                if event[0]
                    .to::<Gd<InputEvent>>()
                    .is_action_pressed("ui_cancel")
                {
                    send(Search::Hide.into());
                }
            });
            field
        };
        let button = |text, keys, search: Search| action(&root, text, keys, Event::from(search));
        let pattern = field("Find", Search::Next);
        on(&pattern, "text_changed", |_| send(Search::Again.into()));
        let count = child(&root, "Matches");
        button("Previous", "", Search::Previous);
        button("Next", "", Search::Next);
        let options = [
            ("Match Case", SearchFlags::MATCH_CASE),
            ("Whole Words", SearchFlags::WHOLE_WORDS),
        ]
        .map(|(text, flag)| {
            let mut option: Gd<CheckBox> = child(&root, &text.replace(' ', ""));
            option.set_text(text);
            on(&option, "toggled", |_| send(Search::Again.into()));
            (option, flag)
        });
        let replacement = field("Replace", Search::Replace);
        button("Replace", "", Search::Replace);
        button("Replace All", "", Search::ReplaceAll);
        button("Close", "Escape", Search::Hide);
        Self {
            root,
            pattern,
            replacement,
            options,
            count,
        }
    }

    fn flags(&self) -> SearchFlags {
        let on = self
            .options
            .iter()
            .filter(|(option, _)| option.is_pressed());
        on.fold(SearchFlags::default(), |flags, (_, flag)| flags | *flag)
    }

    /// The line and column of each match.
    fn matches(&self, edit: &CodeEdit) -> Vec<(i32, i32)> {
        let (pattern, flags) = (self.pattern.get_text(), self.flags());
        let from = |(line, column): (i32, i32)| {
            let found =
                Some(edit.search(&pattern, flags, line, column)).filter(|found| found.x >= 0)?;
            // The engine's search goes round.
            Some((found.y, found.x)).filter(|found| *found >= (line, column))
        };
        let first = (!pattern.is_empty()).then(|| from((0, 0))).flatten();
        std::iter::successors(first, |&(line, column)| {
            from((line, column + pattern.len() as i32))
        })
        .collect()
    }

    pub fn act(&mut self, edit: &mut Gd<CodeEdit>, search: Search) {
        if search == Search::Hide {
            self.root.hide();
            edit.set_search_text("");
            edit.queue_redraw();
            return edit.grab_focus();
        }
        if matches!(search, Search::Show | Search::ShowForReplace) {
            if edit.has_selection() && !edit.get_selected_text().contains("\n") {
                self.pattern.set_text(&edit.get_selected_text());
            }
            self.root.show();
            let field = match search == Search::Show || self.pattern.get_text().is_empty() {
                true => &mut self.pattern,
                false => &mut self.replacement,
            };
            field.grab_focus();
            field.select_all();
        }
        let length = self.pattern.get_text().len() as i32;
        let start_of = |edit: &CodeEdit| match edit.has_selection() {
            true => (
                edit.get_selection_from_line(),
                edit.get_selection_from_column(),
            ),
            false => (edit.get_caret_line(), edit.get_caret_column()),
        };
        let mut replaced = self.matches(edit);
        replaced.retain(|found| {
            search == Search::ReplaceAll
                || search == Search::Replace && edit.has_selection() && *found == start_of(edit)
        });
        if edit.is_editable() && !replaced.is_empty() {
            edit.begin_complex_operation();
            for (line, column) in replaced.into_iter().rev() {
                edit.select(line, column, line, column + length);
                edit.insert_text_at_caret(&self.replacement.get_text());
            }
            edit.end_complex_operation();
        }
        let (matches, here) = (self.matches(edit), start_of(edit));
        let is_past = search == Search::Next && edit.has_selection();
        let found = match search {
            Search::Previous => matches
                .iter()
                .rfind(|found| **found < here)
                .or(matches.last()),
            _ => matches
                .iter()
                .find(|found| **found > here || **found == here && !is_past)
                .or(matches.first()),
        };
        if let Some(&(line, column)) = found.filter(|_| search != Search::ReplaceAll) {
            edit.unfold_line(line);
            edit.select(line, column, line, column + length);
            edit.center_viewport_to_caret();
        }
        edit.set_search_text(&self.pattern.get_text());
        edit.set_search_flags(self.flags());
        edit.queue_redraw();
        self.count
            .set_text(&counted(matches.len() as u64, "result"));
    }
}
