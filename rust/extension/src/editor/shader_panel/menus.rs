//! The panel's menus, with the commands and the shortcuts of Godot's shader editor.

use godot::classes::{
    CodeEdit, Control, EditorInterface, HBoxContainer, InputEvent, InputEventKey, MenuButton, Os,
    Shortcut,
};
use godot::prelude::*;

use super::search::Search;
use super::{Event, dialogs, send};
use crate::editor::widgets::{child, on};
use crate::registry::{self, id_of};

#[derive(Clone, Copy)]
pub enum Action {
    /// Changes the text, so a file that is read-only ignores it.
    Change(fn(&mut Gd<CodeEdit>)),
    Look(fn(&mut Gd<CodeEdit>)),
    Search(Search),
}

/// A title, the name of the editor's shortcut, the keys for an editor that does not hand that out, and
/// what it does.
type Command = (&'static str, &'static str, &'static str, Action);

use Action::{Change, Look};

/// Each menu, as the groups between its separators.
#[rustfmt::skip]
const MENUS: [(&str, &[&[Command]]); 3] = [
    ("Edit", &[
        &[
            ("Undo", "ui_undo", "Ctrl+Z", Change(|edit| edit.undo())),
            ("Redo", "ui_redo", "Ctrl+Shift+Z", Change(|edit| edit.redo())),
        ],
        &[
            ("Cut", "ui_cut", "Ctrl+X", Change(|edit| edit.cut())),
            ("Copy", "ui_copy", "Ctrl+C", Look(|edit| edit.copy())),
            ("Paste", "ui_paste", "Ctrl+V", Change(|edit| edit.paste())),
            ("Select All", "ui_text_select_all", "Ctrl+A", Look(|edit| edit.select_all())),
        ],
        &[
            ("Move Up", "move_up", "Alt+Up", Change(|edit| edit.move_lines_up())),
            ("Move Down", "move_down", "Alt+Down", Change(|edit| edit.move_lines_down())),
            ("Indent", "indent", "", Change(|edit| edit.indent_lines())),
            ("Unindent", "unindent", "Shift+Tab", Change(|edit| edit.unindent_lines())),
            ("Delete Line", "delete_line", "Ctrl+Shift+K", Change(|edit| edit.delete_lines())),
            ("Toggle Comment", "toggle_comment", "Ctrl+K", Change(toggle_comment)),
            ("Duplicate Selection", "duplicate_selection", "Ctrl+Shift+D", Change(|edit| edit.duplicate_selection())),
            ("Duplicate Lines", "duplicate_lines", "Ctrl+Alt+Down", Change(|edit| edit.duplicate_lines())),
            ("Toggle Word Wrap", "toggle_word_wrap", "Alt+Z", Look(toggle_word_wrap)),
        ],
        &[("Completion Query", "ui_text_completion_query", "Ctrl+Space", Change(|_| send(Event::Complete)))],
    ]),
    ("Search", &[&[
        ("Find...", "find", "Ctrl+F", Action::Search(Search::Show)),
        ("Find Next", "find_next", "F3", Action::Search(Search::Next)),
        ("Find Previous", "find_previous", "Shift+F3", Action::Search(Search::Previous)),
        ("Replace...", "replace", "Ctrl+R", Action::Search(Search::ShowForReplace)),
    ]]),
    ("Go To", &[
        &[("Go to Line...", "goto_line", "Ctrl+L", Look(|edit| {
            dialogs::ask_for_line(edit.get_caret_line() + 1, edit.get_line_count())
        }))],
        &[
            ("Toggle Bookmark", "toggle_bookmark", "Ctrl+Alt+B", Look(toggle_bookmark)),
            ("Next Bookmark", "goto_next_bookmark", "Ctrl+B", Look(|edit| go_to_bookmark(edit, 1))),
            ("Previous Bookmark", "goto_previous_bookmark", "Ctrl+Shift+B", Look(|edit| go_to_bookmark(edit, -1))),
            ("Remove All Bookmarks", "remove_all_bookmarks", "", Look(|edit| edit.clear_bookmarked_lines())),
        ],
    ]),
];

fn commands() -> impl Iterator<Item = &'static Command> {
    MENUS
        .iter()
        .flat_map(|(_, groups)| *groups)
        .copied()
        .flatten()
}

/// `keys` are such as `Ctrl+S`, with Ctrl standing for Cmd on a Mac.
pub fn shortcut(keys: &str) -> Gd<Shortcut> {
    let mut shortcut = Shortcut::new_gd();
    if let Some(name) = keys.rsplit('+').next().filter(|name| !name.is_empty()) {
        let mut key = InputEventKey::new_gd();
        key.set_keycode(Os::singleton().find_keycode_from_string(name));
        key.set_shift_pressed(keys.contains("Shift"));
        key.set_alt_pressed(keys.contains("Alt"));
        key.set_command_or_control_autoremap(keys.contains("Ctrl"));
        shortcut.set_events(&varray![&key]);
    }
    shortcut
}

/// Godot hands out the user's shortcuts from 4.6 on. That version also moved Go to Line, which keeps
/// its old keys here too.
fn shortcut_of((title, name, keys, _): &Command) -> Gd<Shortcut> {
    let path = match name.starts_with("ui_") {
        true => name.to_string(),
        false => format!("script_text_editor/{name}"),
    };
    let settings = EditorInterface::singleton().get_editor_settings();
    let users = settings
        .filter(|settings| settings.has_method("get_shortcut"))
        .and_then(|mut settings| {
            settings
                .call("get_shortcut", vslice![path])
                .try_to::<Gd<Shortcut>>()
                .ok()
        });
    let mut own = shortcut(keys);
    if let Some(users) = users {
        let mut events = users.get_events().duplicate_shallow();
        events.extend(
            own.get_events()
                .iter_shared()
                .filter(|_| *name == "goto_line"),
        );
        own.set_events(&events);
    }
    own.set_name(*title);
    own
}

pub struct Menus(Vec<Gd<MenuButton>>);

impl Menus {
    pub fn new(bar: &Gd<HBoxContainer>) -> Self {
        let buttons = MENUS.iter().map(|(title, _)| {
            let mut button: Gd<MenuButton> = child(bar, &title.replace(' ', ""));
            button.set_text(*title);
            button.set_switch_on_hover(true);
            button.set_shortcut_context(bar.get_parent().as_ref());
            on(
                &button.get_popup().expect("it has one"),
                "id_pressed",
                |id| {
                    let command = commands().nth(id[0].to::<u32>() as usize);
                    command.inspect(|(.., action)| send(Event::Act(*action)));
                },
            );
            button
        });
        let mut menus = Self(buttons.collect());
        menus.follow_settings();
        menus
    }

    pub fn follow_settings(&mut self) {
        let mut ids = 0..;
        for (button, (_, groups)) in self.0.iter().zip(MENUS) {
            let mut menu = button.get_popup().expect("it has one");
            menu.clear();
            for group in groups {
                if menu.get_item_count() > 0 {
                    menu.add_separator();
                }
                for (command, id) in group.iter().zip(&mut ids) {
                    menu.add_shortcut_ex(&shortcut_of(command)).id(id).done();
                }
            }
        }
    }
}

/// A menu's shortcuts get only the keys that the text editor leaves, and that takes Alt+Up for Up.
pub fn take_keys_of(edit: &Gd<CodeEdit>) {
    let id = id_of(edit);
    on(edit, "gui_input", move |arguments| {
        let event: Gd<InputEvent> = arguments[0].to();
        let mut ours = commands().filter(|(_, name, ..)| !name.starts_with("ui_"));
        if event.is_class("InputEventKey")
            && event.is_pressed()
            && let Some((.., action)) =
                ours.find(|command| shortcut_of(command).matches_event(&event))
            && let Some(mut edit) = registry::object::<Control>(id)
        {
            edit.accept_event();
            send(Event::Act(*action));
        }
    });
}

/// Comments the selected lines out, or else in if they all are comments.
fn toggle_comment(edit: &mut Gd<CodeEdit>) {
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

fn toggle_word_wrap(edit: &mut Gd<CodeEdit>) {
    let wraps = edit.get("wrap_mode").booleanize();
    edit.set("wrap_mode", &i64::from(!wraps).to_variant());
}

fn toggle_bookmark(edit: &mut Gd<CodeEdit>) {
    let line = edit.get_caret_line();
    let is_marked = edit.is_line_bookmarked(line);
    edit.set_line_as_bookmarked(line, !is_marked);
}

/// The search goes round the end of the file.
fn go_to_bookmark(edit: &mut Gd<CodeEdit>, direction: i32) {
    let (here, count) = (edit.get_caret_line(), edit.get_line_count());
    let marked = edit.get_bookmarked_lines().to_vec().into_iter();
    if let Some(line) = marked.min_by_key(|line| ((line - here) * direction - 1).rem_euclid(count))
    {
        send(Event::GoToLine(line as usize + 1));
    }
}
