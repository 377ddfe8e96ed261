//! The bottom panel in which shaders are edited. Its controls only send events, which it takes in
//! the editor's next frame, so that no signal finds it borrowed.

mod check;
mod completion;
mod dialogs;
mod document;
mod links;
mod menus;
mod search;
mod syntax;

use std::time::{Duration, Instant};

use compute_nodes_shader::source::split_error;
use godot::classes::control::{FocusMode, SizeFlags};
use godot::classes::tab_bar::CloseButtonDisplayPolicy;
use godot::classes::{
    Button, Control, HBoxContainer, ItemList, Label, PanelContainer, TabBar, VBoxContainer,
};
use godot::prelude::*;
use parking_lot::Mutex;

use self::check::{Check, OpenFiles};
use self::dialogs::Question;
use self::document::Document;
use self::menus::{Action, Menus};
use self::search::SearchBar;
use super::freshness::Freshness;
use super::moves::Moves;
use super::widgets::{child, color, is_a_dialog_open, on, paragraph, say, scaled};
use crate::signals::Interception;

/// How long typing must pause before the text is compiled.
const CHECK_DELAY: Duration = Duration::from_millis(300);
/// How long it must pause before a dialog may open unasked.
const QUESTION_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Event {
    /// A path, and a line from 1.
    Open(String, Option<usize>),
    Switch(usize),
    Close(usize),
    New,
    Save,
    Act(Action),
    Typed,
    CaretMoved,
    Complete,
    Hover(String),
    LookUp(String, i32),
    GoToLine(usize),
    GoToError(usize),
    /// The dialog's first choice, or its second.
    Answer(bool),

    SettingsChanged,
}

static EVENTS: Mutex<Vec<Event>> = Mutex::new(Vec::new());

pub fn send(event: Event) {
    EVENTS.lock().push(event);
}

pub struct ShaderPanel {
    pub root: Gd<Control>,
    tabs: Gd<TabBar>,
    hint: Gd<Label>,
    pages: Gd<VBoxContainer>,
    search: SearchBar,
    errors: Gd<ItemList>,
    caret: Gd<Label>,
    menus: Menus,
    /// What the dialog has last asked, and about which file.
    question: Option<(Question, String)>,
    documents: Vec<Document>,
    current: usize,
    typed: Option<Instant>,
    check_due: Option<Instant>,
    check: Option<(String, Check)>,
    /// The length of the current text, by which typing is told from deleting.
    length: usize,
    _links: Option<Interception>,
}

/// What the plugin must do for the panel.
#[derive(Default)]
pub struct Outcome {
    pub should_show: bool,
    pub has_saved: bool,
}

/// A button that sends an event. Its `keys`, such as `Ctrl+S`, work while the focus is in the panel.
fn action(parent: &Gd<HBoxContainer>, text: &str, keys: &str, event: Event) -> Gd<Button> {
    let mut button: Gd<Button> = child(parent, &text.replace([' ', '.'], ""));
    button.set_text(text);
    button.set_flat(true);
    button.set_focus_mode(FocusMode::NONE);
    on(&button, "pressed", move |_| send(event.clone()));
    if !keys.is_empty() {
        button.set_shortcut(&menus::shortcut(keys));
        button.set_shortcut_context(parent.get_parent().as_ref());
    }
    button
}

impl ShaderPanel {
    pub fn new() -> Self {
        let mut root = VBoxContainer::new_alloc();
        root.set_name("ComputeShaders");
        root.set_custom_minimum_size(Vector2::new(0.0, scaled(300.0)));
        let bar: Gd<HBoxContainer> = child(&root, "Bar");
        action(&bar, "New...", "", Event::New);
        action(&bar, "Save", "Ctrl+S", Event::Save);
        let menus = Menus::new(&bar);
        let mut behind_tabs: Gd<PanelContainer> = child(&bar, "BehindTabs");
        behind_tabs.set_theme_type_variation("PanelContainerTabbarInner");
        behind_tabs.set_h_size_flags(SizeFlags::EXPAND_FILL);
        let mut tabs: Gd<TabBar> = child(&behind_tabs, "Tabs");
        // The plain style gives the current tab the panel's own colour, and the others a darker one.
        tabs.set_theme_type_variation("TabBarInner");
        tabs.set_tab_close_display_policy(CloseButtonDisplayPolicy::SHOW_ALWAYS);
        let index = |arguments: &[&Variant]| arguments[0].to::<i64>() as usize;
        on(&tabs, "tab_clicked", move |tab| {
            send(Event::Switch(index(tab)))
        });
        on(&tabs, "tab_close_pressed", move |tab| {
            send(Event::Close(index(tab)))
        });
        let hint = paragraph(&root, "Hint");
        let mut pages: Gd<VBoxContainer> = child(&root, "Pages");
        pages.set_v_size_flags(SizeFlags::EXPAND_FILL);
        let search = SearchBar::new(&root);
        let status: Gd<HBoxContainer> = child(&root, "Status");
        let mut errors: Gd<ItemList> = child(&status, "Errors");
        errors.set_h_size_flags(SizeFlags::EXPAND_FILL);
        let caret = child(&status, "Caret");
        // One row that is always there, as a list that came and went would hide the line being typed.
        errors.set_custom_minimum_size(Vector2::new(0.0, scaled(40.0)));
        errors.set_allow_reselect(true);
        on(&errors, "item_selected", move |item| {
            send(Event::GoToError(index(item)))
        });

        let mut panel = Self {
            root: root.upcast(),
            tabs,
            hint,
            pages,
            search,
            errors,
            caret,
            menus,
            question: None,
            documents: Vec::new(),
            current: 0,
            typed: None,
            check_due: None,
            check: None,
            length: 0,
            _links: links::take_over(),
        };
        panel.switch(0);
        panel
    }

    pub fn open_paths(&self) -> PackedStringArray {
        self.documents
            .iter()
            .map(|document| GString::from(&document.path))
            .collect()
    }

    pub fn unsaved_names(&self) -> Vec<&str> {
        self.documents
            .iter()
            .filter(|document| document.is_at_risk())
            .map(Document::name)
            .collect()
    }

    /// Says whether there was anything to save. A file that was only deleted stays so.
    pub fn save_all(&mut self) -> bool {
        // A save asks about a conflict at once.
        self.typed = None;
        let unsaved = self
            .documents
            .iter_mut()
            .filter(|document| document.is_edited());
        let saved = unsaved.filter_map(Document::save).count();
        self.show_state();
        saved > 0
    }

    pub fn open(&mut self, path: &str) -> Result<(), String> {
        if !self.documents.iter().any(|document| document.path == path) {
            self.documents.push(Document::open(path, &self.pages)?);
        }
        self.switch(
            self.documents
                .iter()
                .position(|document| document.path == path)
                .unwrap_or(0),
        );
        Ok(())
    }

    pub fn process(&mut self, shaders: &Freshness) -> Outcome {
        let (events, mut outcome) = (std::mem::take(&mut *EVENTS.lock()), Outcome::default());
        for event in events {
            self.take(event, &mut outcome);
        }
        // A question that came in the middle of a word would take the rest of it.
        if let Some(index) = self.documents.iter().position(|open| open.wants_choice)
            && self.typed.is_none_or(|at| at.elapsed() > QUESTION_DELAY)
            && !is_a_dialog_open()
        {
            self.documents[index].wants_choice = false;
            self.ask(Question::Conflict, index);
        }
        if let Some((path, check)) = self.check.take_if(|(_, check)| check.is_done()) {
            // Findings for an older text would mark the wrong lines.
            let document = self
                .documents
                .iter_mut()
                .find(|document| document.path == path);
            document
                .filter(|_| self.check_due.is_none())
                .into_iter()
                .zip([check])
                .for_each(|(document, check)| document.show(check.finish()));
            self.show_state();
        }
        if self.check.is_none()
            && self.root.is_visible_in_tree()
            && self
                .check_due
                .take_if(|due| Instant::now() >= *due)
                .is_some()
            && let Some(path) = self
                .documents
                .get(self.current)
                .map(|document| document.path.clone())
        {
            let files = OpenFiles(
                self.documents
                    .iter()
                    .map(|open| (open.path.clone(), open.text()))
                    .collect(),
            );
            self.check = Check::start(path.clone(), shaders.includer_of(&path), files)
                .map(|check| (path, check));
        }
        outcome
    }

    /// Follows what other programs have done to the open files.
    pub fn look_outside(&mut self) {
        let changed = self.documents.iter_mut().map(Document::look_outside);
        if changed.filter(|has_changed| *has_changed).count() > 0 {
            self.check_due = Some(Instant::now());
            self.show_state();
        }
    }

    pub fn follow(&mut self, moves: &Moves) {
        self.documents
            .iter_mut()
            .for_each(|open| open.follow(moves));
        if let Some((_, path)) = &mut self.question {
            *path = moves.new_path(path);
        }
        self.switch(self.current);
    }

    fn take(&mut self, event: Event, outcome: &mut Outcome) {
        match (event, self.documents.get_mut(self.current)) {
            (Event::Open(path, line), _) => match self.open(&path) {
                Ok(()) => {
                    outcome.should_show = true;
                    line.into_iter()
                        .for_each(|line| self.documents[self.current].go_to(line));
                }
                Err(error) => godot_error!("Cannot open {path}: {error}."),
            },
            (Event::Switch(index), _) => self.switch(index),
            (Event::Close(index), _) => match self.documents.get(index) {
                Some(document) if document.is_unsaved() => self.ask(Question::Close, index),
                Some(_) => self.close(index),
                None => {}
            },
            (Event::Answer(is_first), _) => outcome.has_saved |= self.answer(is_first).is_some(),
            (Event::New, _) => super::starters::ask_for_path(None),
            (Event::Save, _) => outcome.has_saved |= self.save_all(),
            (Event::SettingsChanged, _) => {
                self.menus.follow_settings();
                self.documents
                    .iter_mut()
                    .for_each(Document::follow_settings);
            }
            (Event::CaretMoved, _) => self.show_caret(),
            (_, None) => {}
            (Event::Typed, Some(document)) => {
                let length = document.text().len();
                // A completion that has just been accepted adds more, and must not open the next.
                let has_typed = (1..=2)
                    .contains(&length.wrapping_sub(std::mem::replace(&mut self.length, length)));
                if document.edit.has_focus() {
                    self.typed = Some(Instant::now());
                    document.show_signatures();
                    if has_typed && document.is_typing_a_name() {
                        document.complete();
                    }
                }
                self.check_due = Some(Instant::now() + CHECK_DELAY);
                self.show_state();
            }
            (Event::Act(action), Some(document)) => match action {
                Action::Change(_) if !document.edit.is_editable() => {}
                Action::Change(act) | Action::Look(act) => act(&mut document.edit),
                Action::Search(search) => self.search.act(&mut document.edit, search),
            },
            (Event::GoToLine(line), Some(document)) => {
                document.go_to(line);
                document.edit.grab_focus();
            }
            (Event::Complete, Some(document)) => document.complete(),
            (Event::Hover(word), Some(document)) => {
                let mouse = document.edit.get_local_mouse_pos().to_vector2i();
                let is_link = document
                    .target_of(&word, document.edit.get_line_column_at_pos(mouse).y)
                    .is_some();
                document.edit.set_symbol_lookup_word_as_valid(is_link);
            }
            (Event::LookUp(word, line), Some(document)) => {
                document
                    .target_of(&word, line)
                    .into_iter()
                    .for_each(|(path, line)| send(Event::Open(path, line)));
            }

            (Event::GoToError(index), Some(document)) => {
                if let Some((path, line, _)) = document
                    .errors
                    .get(index)
                    .and_then(|error| split_error(error))
                {
                    send(Event::Open(path.into(), Some(line)));
                }
            }
        }
    }

    fn ask(&mut self, question: Question, index: usize) {
        let path = self.documents[index].path.clone();
        dialogs::ask(question, &path);
        self.question = Some((question, path));
    }

    /// Gives `Some` if that has saved a file.
    fn answer(&mut self, is_first: bool) -> Option<()> {
        let (question, path) = self.question.take()?;
        let index = self
            .documents
            .iter()
            .position(|document| document.path == path)?;
        let document = &mut self.documents[index];
        match (question, is_first) {
            (Question::Close, true) => return document.save().map(|()| self.close(index)),
            (Question::Close, false) => self.close(index),
            // A save that had to wait for this answer goes on.
            (Question::Conflict, true) if document.end_conflict() => {
                return document.save().map(|()| self.show_state());
            }
            (Question::Conflict, true) => self.show_state(),
            (Question::Conflict, false) => {
                document.reload();
                self.switch(index);
            }
        }
        None
    }

    fn close(&mut self, index: usize) {
        let mut document = self.documents.remove(index);
        document.end_conflict();
        document.edit.free();
        self.switch(self.current - usize::from(index < self.current));
    }

    fn switch(&mut self, index: usize) {
        self.current = index.min(self.documents.len().saturating_sub(1));
        for (index, document) in self.documents.iter_mut().enumerate() {
            document.edit.set_visible(index == self.current);
        }
        self.length = self
            .documents
            .get(self.current)
            .map_or(0, |document| document.text().len());
        self.check_due = Some(Instant::now());
        self.show_state();
    }

    fn show_caret(&mut self) {
        let edit = self
            .documents
            .get(self.current)
            .map(|document| &document.edit);
        let place = edit.map(|edit| {
            format!(
                "{} : {}",
                edit.get_caret_line() + 1,
                edit.get_caret_column() + 1
            )
        });
        say(&mut self.caret, &place.unwrap_or_default());
    }

    /// Brings the tabs, the hint and the list of errors up to date.
    fn show_state(&mut self) {
        self.show_caret();
        self.tabs.set_tab_count(self.documents.len() as i32);
        for (index, document) in (0..).zip(&self.documents) {
            let star = if document.is_unsaved() { " (*)" } else { "" };
            self.tabs
                .set_tab_title(index, &format!("{}{star}", document.name()));
            self.tabs.set_tab_tooltip(index, &document.path);
        }
        let current = self.documents.get(self.current);
        if current.is_some() {
            self.tabs.set_current_tab(self.current as i32);
        }
        let no_file = "Double-click a .comp, .glsl, .wgsl or .glslinc file in the FileSystem dock.";
        say(
            &mut self.hint,
            current.map_or(no_file, |document| document.hindrance().unwrap_or_default()),
        );
        self.errors.clear();
        for error in current.iter().flat_map(|document| &document.errors) {
            let item = self.errors.add_item(error);
            self.errors
                .set_item_custom_fg_color(item, color("error_color"));
        }
        self.errors.set_visible(current.is_some());
    }
}
