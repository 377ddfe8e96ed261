//! The bottom panel that draws the selected pipeline. It changes nothing but the selection.

use std::sync::Arc;

use compute_nodes_graph::{NodeId, Scene, Survey};
use godot::classes::control::{MouseFilter, SizeFlags};
use godot::classes::text_server::AutowrapMode;
use godot::classes::{
    CheckBox, Control, EditorInterface, GraphEdit, GraphNode, Label, VBoxContainer,
};
use godot::prelude::*;

use super::graph_model::{Card, Model};
use super::widgets::{child, color, on, paragraph, say, scaled};
use crate::classes::warnings::survey_around;
use crate::engine::Tree;
use crate::registry::{self, id_of};

const COLUMN_GAP: f32 = 44.0;
const LANE_HEIGHT: f32 = 52.0;
const PROBLEM_WIDTH: f32 = 220.0;

pub struct GraphPanel {
    pub root: Gd<Control>,
    hint: Gd<Label>,
    graph: Gd<GraphEdit>,
    timed: Gd<CheckBox>,
    pipeline: Option<NodeId>,
    survey: Arc<Survey>,
    model: Model,
    cards: Vec<Gd<GraphNode>>,
}

/// The outermost pipeline that the selected node is or is in.
fn selected_pipeline() -> Option<NodeId> {
    let selected = EditorInterface::singleton()
        .get_selection()?
        .get_selected_nodes()
        .get(0)?;
    let nodes = std::iter::successors(Some(id_of(&selected)), |node| Tree.parent(*node));
    nodes
        .filter(|node| {
            Tree.stage(*node)
                .is_some_and(|stage| stage.pipeline().is_some())
        })
        .last()
}

pub fn select(node: NodeId) {
    let mut editor = EditorInterface::singleton();
    if let Some((mut selection, node)) = editor.get_selection().zip(registry::node(node)) {
        selection.clear();
        selection.add_node(&node);
        editor.edit_node(&node);
    } else if let Some(resource) = registry::object::<Resource>(node) {
        editor.edit_resource(&resource);
    }
}

impl GraphPanel {
    pub fn new() -> Self {
        let mut root = VBoxContainer::new_alloc();
        root.set_name("ComputeGraph");
        root.set_custom_minimum_size(Vector2::new(0.0, scaled(350.0)));
        let (hint, mut graph) = (paragraph(&root, "Hint"), child::<GraphEdit>(&root, "Graph"));
        graph.set_v_size_flags(SizeFlags::EXPAND_FILL);
        graph.set_show_grid_buttons(false);
        graph.set_show_arrange_button(false);
        graph.set_show_minimap_button(false);
        graph.set_minimap_enabled(false);
        let menu = graph.get_menu_hbox().expect("a GraphEdit has one");
        let mut timed: Gd<CheckBox> = child(&menu, "Timings");
        timed.set_text("Timings");
        timed.set_tooltip_text("Turns on the pipeline's Profile. The times appear once it runs.");
        Self {
            root: root.upcast(),
            hint,
            graph,
            timed,
            pipeline: None,
            survey: Arc::default(),
            model: Model::default(),
            cards: Vec::new(),
        }
    }

    pub fn refresh(&mut self) {
        if !self.root.is_visible_in_tree() {
            return;
        }
        let is_shown =
            |node: &NodeId| registry::node(*node).is_some_and(|node| node.is_inside_tree());
        let pipeline = selected_pipeline().or(self.pipeline).filter(is_shown);
        let is_same = std::mem::replace(&mut self.pipeline, pipeline) == pipeline;
        say(
            &mut self.hint,
            if pipeline.is_some() {
                ""
            } else {
                "Select a ComputePipeline, or a node in one."
            },
        );
        self.graph.set_visible(pipeline.is_some());
        let Some(pipeline) = pipeline else {
            return;
        };
        let survey = survey_around(pipeline);
        if !(is_same && Arc::ptr_eq(&survey, &self.survey)) {
            let model = Model::of(&survey, pipeline);
            self.survey = survey;
            if model != self.model {
                self.model = model;
                self.draw();
            }
        }
        self.follow_profile(pipeline);
        self.show_timings();
        self.arrange();
    }

    /// The box's own state is the last that was seen, so a difference from that is a click.
    fn follow_profile(&mut self, pipeline: NodeId) -> Option<()> {
        let (node, is_checked) = (registry::node(pipeline)?, self.timed.is_pressed());
        if is_checked != (self.timed.has_meta("seen") && self.timed.get_meta("seen").booleanize()) {
            let mut history = EditorInterface::singleton().get_editor_undo_redo()?;
            history.create_action("Set Profile");
            history.add_do_property(&node, "profile", &is_checked.to_variant());
            history.add_undo_property(&node, "profile", &node.get("profile"));
            history.commit_action();
        }
        self.timed
            .set_pressed_no_signal(node.get("profile").booleanize());
        self.timed.set_meta("seen", &node.get("profile"));
        Some(())
    }

    fn show_timings(&mut self) {
        for (card, control) in self
            .model
            .cards
            .iter()
            .zip(&mut self.cards)
            .filter(|(card, _)| card.lane == 0)
        {
            let parent = Tree
                .parent(card.node)
                .into_iter()
                .chain(self.pipeline)
                .filter_map(|node| Tree.stage(node));
            let timings = parent.filter_map(|stage| {
                stage
                    .pipeline()
                    .filter(|p| p.settings().profile)
                    .map(|p| p.timings())
            });
            let name = Tree.name(card.node);
            let own = timings.flatten().find(|(stage, _)| **stage == *name);
            control.set_title(&own.map_or(card.title.clone(), |(_, time)| {
                format!("{}  {time:.2} ms", card.title)
            }));
        }
    }

    fn draw(&mut self) {
        self.graph.clear_connections();
        self.cards.drain(..).for_each(Gd::free);
        for (index, card) in self.model.cards.iter().enumerate() {
            self.cards
                .push(add_card(&self.graph, &format!("Card{index}"), card));
        }
        for &((from, output), (to, input)) in &self.model.arrows {
            // A port's number counts only the rows that have one on that side.
            let outputs = self.model.cards[from].rows[..output]
                .iter()
                .filter(|row| row.has_output)
                .count();
            let inputs = self.model.cards[to].rows[..input]
                .iter()
                .filter(|row| row.has_input)
                .count();
            let [from, to] = [from, to].map(|card| self.cards[card].get_name());
            self.graph
                .connect_node(&from, outputs as i32, &to, inputs as i32);
        }
    }

    /// The sizes are known only once the text has been laid out, and a time widens a title.
    fn arrange(&mut self) {
        let mut widths = vec![
            0.0_f32;
            self.model
                .cards
                .iter()
                .map(|card| card.column + 1)
                .max()
                .unwrap_or(0)
        ];
        let mut stage_height = 0.0_f32;
        for (card, control) in self.model.cards.iter().zip(&mut self.cards) {
            let least = control.get_combined_minimum_size();
            let size = Vector2::new(least.x.max(control.get_size().x), least.y);
            control.set_size(size);
            widths[card.column] = widths[card.column].max(size.x);
            stage_height = stage_height.max(if card.lane == 0 { size.y } else { 0.0 });
        }
        for (card, control) in self.model.cards.iter().zip(&mut self.cards) {
            let x: f32 = widths[..card.column]
                .iter()
                .map(|width| width + scaled(COLUMN_GAP))
                .sum();
            let y = match card.lane {
                0 => 0.0,
                lane => stage_height + scaled(LANE_HEIGHT) * (lane as f32 - 0.7),
            };
            // Clear of the toolbar.
            control
                .set_position_offset(Vector2::new(x, y) + Vector2::new(scaled(12.0), scaled(52.0)));
        }
    }
}

fn add_card(graph: &Gd<GraphEdit>, name: &str, card: &Card) -> Gd<GraphNode> {
    let (mut control, node): (Gd<GraphNode>, _) = (child(graph, name), card.node);
    control.set_draggable(false);
    control.set_title(&card.title);
    control.set_modulate(Color::WHITE.with_alpha(if card.is_enabled { 1.0 } else { 0.45 }));
    if let Some(mut bar) = control
        .get_titlebar_hbox()
        .filter(|_| card.title.is_empty())
    {
        bar.get_children_ex()
            .include_internal(true)
            .done()
            .iter_shared()
            .for_each(|mut title| _ = title.call("hide", &[]));
        bar.hide();
    }
    on(&control, "node_selected", move |_| select(node));
    let red = color("error_color");
    for (index, row) in (0..).zip(&card.rows) {
        let mut label: Gd<Label> = child(&control, &format!("Row{index}"));
        label.set_text(&row.text);
        let [input, output] = match row.is_problem {
            true => [red; 2],
            false => [color("accent_color"), color("success_color")],
        };
        if row.is_problem {
            label.add_theme_color_override("font_color", red);
        }
        // Of two types, so that no new connection can be dropped.
        control.set_slot(index, row.has_input, 0, input, row.has_output, 1, output);
    }
    if !card.problems.is_empty() {
        let mut label: Gd<Label> = child(&control, "Problems");
        label.set_text(&card.problems.join("\n"));
        label.set_tooltip_text(&card.problems.join("\n"));
        label.set_mouse_filter(MouseFilter::PASS);
        label.set_max_lines_visible(3);
        label.set_autowrap_mode(AutowrapMode::WORD_SMART);
        label.set_custom_minimum_size(Vector2::new(scaled(PROBLEM_WIDTH), 0.0));
        label.add_theme_color_override("font_color", red);
        control.set_self_modulate(red.lerp(Color::WHITE, 0.3));
    }
    control
}
