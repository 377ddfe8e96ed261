//! The debugger's Compute tab, which shows the buffers and textures of a running game.

use std::collections::BTreeMap;

use compute_nodes_graph::NodeId;
use godot::classes::control::SizeFlags;
use godot::classes::{
    EditorDebuggerPlugin, HSplitContainer, IEditorDebuggerPlugin, ItemList, ScrollContainer,
    VBoxContainer,
};
use godot::prelude::*;

use super::viewer::Viewer;
use super::widgets::{child, scaled};
use crate::viewing::remote::{ANSWER, ASK, Answer, CAPTURE, question};

struct Tab {
    root: Gd<HSplitContainer>,
    list: Gd<ItemList>,
    viewer: Viewer,
    nodes: Vec<(String, NodeId)>,
    /// It is kept by path, so that it is found again in the next run of the game.
    chosen: Option<String>,
    /// A game that is busy must not get a pile of questions.
    is_waiting: bool,
}

#[derive(GodotClass)]
#[class(tool, internal, init, base = EditorDebuggerPlugin)]
pub struct ComputeDebugger {
    tabs: BTreeMap<i32, Tab>,
    base: Base<EditorDebuggerPlugin>,
}

#[godot_api]
impl IEditorDebuggerPlugin for ComputeDebugger {
    fn has_capture(&self, capture: GString) -> bool {
        capture == CAPTURE
    }

    fn setup_session(&mut self, id: i32) {
        let tab = Tab::new();
        if let Some(mut session) = self.base_mut().get_session(id) {
            session.add_session_tab(&tab.root);
        }
        self.tabs.insert(id, tab);
    }

    fn capture(&mut self, message: GString, data: VarArray, id: i32) -> bool {
        let answer = Answer::read(&data).filter(|_| message == ANSWER);
        answer
            .zip(self.tabs.get_mut(&id))
            .map(|(answer, tab)| tab.show(answer))
            .is_some()
    }
}

impl ComputeDebugger {
    /// Asks each game whose tab is visible.
    pub fn refresh(&mut self) {
        self.tabs.retain(|_, tab| tab.root.is_instance_valid());
        for id in Vec::from_iter(self.tabs.keys().copied()) {
            let session = self.base_mut().get_session(id);
            let Some((tab, mut session)) = self.tabs.get_mut(&id).zip(session) else {
                continue;
            };
            if !session.is_active() {
                tab.is_waiting = false;
            } else if tab.root.is_visible_in_tree() && !std::mem::replace(&mut tab.is_waiting, true)
            {
                let asked = question(tab.node(), tab.viewer.request());
                session.send_message_ex(ASK).data(&asked).done();
            }
        }
    }
}

impl Tab {
    fn new() -> Self {
        let mut root = HSplitContainer::new_alloc();
        root.set_name("Compute");
        let mut list: Gd<ItemList> = child(&root, "Resources");
        list.set_custom_minimum_size(Vector2::new(scaled(260.0), 0.0));
        let scroll: Gd<ScrollContainer> = child(&root, "Scroll");
        let mut column: Gd<VBoxContainer> = child(&scroll, "Viewer");
        column.set_h_size_flags(SizeFlags::EXPAND_FILL);
        column.set_v_size_flags(SizeFlags::EXPAND_FILL);
        Self {
            root,
            list,
            viewer: Viewer::new(&column),
            nodes: Vec::new(),
            chosen: None,
            is_waiting: false,
        }
    }

    /// The node that is chosen in the list.
    fn node(&mut self) -> NodeId {
        let selected = self
            .list
            .get_selected_items()
            .get(0)
            .and_then(|index| self.nodes.get(index as usize));
        if let Some((path, _)) = selected.filter(|(path, _)| self.chosen.as_ref() != Some(path)) {
            self.chosen = Some(path.clone());
            self.viewer.clear();
        }
        selected.map_or(NodeId(0), |(_, node)| *node)
    }

    fn show(&mut self, answer: Answer) {
        self.is_waiting = false;
        let node = self.node();
        if let Some((_, snapshot)) = answer.snapshot.filter(|(of, _)| *of == node) {
            self.viewer.show(&snapshot);
        }
        if self.nodes != answer.nodes {
            self.nodes = answer.nodes;
            self.list.clear();
            for (path, _) in &self.nodes {
                let index = self.list.add_item(path.trim_start_matches("/root/"));
                if index == 0 || self.chosen.as_ref() == Some(path) {
                    self.list.select(index);
                }
            }
        }
    }
}
