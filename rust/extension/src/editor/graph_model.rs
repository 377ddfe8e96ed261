//! A pipeline as boxes and arrows. Each write makes a new box for its resource, so that all arrows
//! lead to the right.

use std::collections::HashMap;

use compute_nodes_graph::{NodeId, Resource, Scene, Survey, Use};
use compute_nodes_runtime::{Populations, ResourceId};
use godot::prelude::*;

use crate::device::runtime;
use crate::engine::{Tree, multimesh_behind};
use crate::registry::{self, id_of};

#[derive(PartialEq)]
pub struct Row {
    pub text: String,
    pub has_input: bool,
    pub has_output: bool,
    pub is_problem: bool,
}

#[derive(PartialEq)]
pub struct Card {
    /// What a click selects.
    pub node: NodeId,
    pub title: String,
    pub column: usize,
    /// Stages are in the first lane, and each resource has one of its own.
    pub lane: usize,
    pub rows: Vec<Row>,
    pub problems: Vec<String>,
    pub is_enabled: bool,
}

/// A card, and one of its rows.
pub type End = (usize, usize);

#[derive(Default, PartialEq)]
pub struct Model {
    pub cards: Vec<Card>,
    pub arrows: Vec<(End, End)>,
}

struct Builder<'a> {
    survey: &'a Survey,
    model: Model,
    /// The node that stands for each resource.
    nodes: HashMap<ResourceId, NodeId>,
    lanes: Vec<NodeId>,
    /// Where each resource's newest contents come from.
    newest: HashMap<ResourceId, End>,
    stages: usize,
}

impl Model {
    pub fn of(survey: &Survey, pipeline: NodeId) -> Self {
        let resources = registry::resources()
            .into_iter()
            .filter(|(node, _)| registry::node(*node).is_some());
        let mut builder = Builder {
            survey,
            model: Self::default(),
            nodes: resources
                .filter_map(|(node, resource)| Some((resource.id()?, node)))
                .collect(),
            lanes: Vec::new(),
            newest: HashMap::new(),
            stages: 0,
        };
        builder.add_stages(&mut vec![pipeline]);
        builder.model
    }
}

impl Builder<'_> {
    /// `path` leads from the outermost pipeline to the one whose stages these are.
    fn add_stages(&mut self, path: &mut Vec<NodeId>) {
        let reports = &self.survey.reports;
        for &stage in path
            .last()
            .and_then(|pipeline| reports.get(pipeline))
            .map_or(&[][..], |report| &report.stages)
        {
            let is_cycle = path.contains(&stage);
            path.push(stage);
            match reports
                .get(&stage)
                .is_some_and(|report| !report.stages.is_empty())
            {
                true if !is_cycle => self.add_stages(path),
                _ => self.add_stage(stage, &path[1..]),
            }
            path.pop();
        }
    }

    fn add_stage(&mut self, stage: NodeId, path: &[NodeId]) {
        let Some(report) = self.survey.reports.get(&stage) else {
            return;
        };
        let (card, column) = (self.model.cards.len(), 2 * self.stages + 1);
        self.stages += 1;
        let row = |used: &Use| Row {
            text: match used.age {
                0 => used.name.clone(),
                age => format!("{} (age {age})", used.name),
            },
            has_input: used.reads || used.resource.is_none(),
            has_output: used.writes,
            is_problem: used.resource.is_none(),
        };
        self.model.cards.push(Card {
            node: stage,
            title: Vec::from_iter(path.iter().map(|node| Tree.title(*node))).join("/"),
            column,
            lane: 0,
            rows: report.uses.iter().map(row).collect(),
            problems: report.warnings(),
            is_enabled: path.iter().all(|node| {
                Tree.stage(*node)
                    .is_some_and(|stage| stage.options().enabled)
            }),
        });
        let uses = || {
            report
                .uses
                .iter()
                .enumerate()
                .filter_map(|(row, used)| Some((row, used, used.resource.as_ref()?)))
        };
        for (row, _, resource) in uses().filter(|(_, used, _)| used.reads) {
            let known = resource.id().and_then(|id| self.newest.get(&id).copied());
            let source = known.or_else(|| self.add_resource(resource, stage, column - 1));
            self.model
                .arrows
                .extend(source.map(|source| (source, (card, row))));
        }
        for (row, _, resource) in uses().filter(|(_, used, _)| used.writes) {
            match self.add_resource(resource, stage, column + 1) {
                Some(target) => self.model.arrows.push(((card, row), target)),
                // What has no node, such as a grid's cells, goes straight to the stages that read it.
                None => self
                    .newest
                    .extend(resource.id().map(|id| (id, (card, row)))),
            }
        }
    }

    fn add_resource(&mut self, resource: &Resource, user: NodeId, column: usize) -> Option<End> {
        let id = resource.id()?;
        let node = self
            .nodes
            .get(&id)
            .copied()
            .or_else(|| drawer_of(id, user))?;
        if !self.lanes.contains(&node) {
            self.lanes.push(node);
        }
        let warnings = self
            .survey
            .reports
            .get(&node)
            .map(|report| report.warnings());
        self.model.cards.push(Card {
            node,
            title: String::new(),
            column,
            lane: 1 + self.lanes.iter().position(|lane| *lane == node)?,
            rows: vec![Row {
                text: match runtime().followed_by(id).and_then(|id| self.nodes.get(&id)) {
                    Some(leader) => {
                        format!("{} (follows {})", Tree.title(node), Tree.title(*leader))
                    }
                    None => Tree.title(node),
                },
                has_input: true,
                has_output: true,
                is_problem: warnings.is_some_and(|warnings| !warnings.is_empty()),
            }],
            problems: Vec::new(),
            is_enabled: true,
        });
        let end = (self.model.cards.len() - 1, 0);
        self.newest.insert(id, end);
        Some(end)
    }
}

/// The node in a stage's scene that draws the MultiMesh behind a buffer, or else that MultiMesh.
fn drawer_of(buffer: ResourceId, stage: NodeId) -> Option<NodeId> {
    let (multimesh, stage) = (multimesh_behind(buffer)?, registry::node(stage)?);
    let root = stage.get_owner().unwrap_or(stage);
    let mut nodes = Vec::from_iter(root.find_children("*").iter_shared())
        .into_iter()
        .chain([root]);
    let drawer = nodes.find(|node| node.get("multimesh") == multimesh.to_variant());
    Some(drawer.map_or(id_of(&multimesh), |node| id_of(&node)))
}
