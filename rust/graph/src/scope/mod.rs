//! The pipelines around a stage, and how its parameters and its backend come from them.

mod ports;
mod providers;
mod resolver;

pub(crate) use ports::age_by_name;
pub(crate) use resolver::Resolver;

use std::sync::Arc;

use compute_nodes_runtime::data::Value;
use compute_nodes_runtime::library::Offer;
use compute_nodes_runtime::{Fault, Placement, Signature};

use crate::arguments::Cell;
use crate::error::WiringError;
use crate::{Given, Kind, Scene, Stage};

pub(crate) const MAX_DEPTH: usize = 64;
pub(crate) const MAX_STAGES: usize = 1 << 16;

/// Lets `boid_data` meet `BoidData`.
pub(crate) fn fold(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

struct Enclosing {
    pipeline: Arc<Stage>,
    /// Whether it is being gone through, as opposed to only standing around what is.
    is_running: bool,
}

pub(crate) struct Scope<'a> {
    pub resolver: Resolver<'a>,
    pub updates: Vec<crate::describe::Update>,
    /// Outermost first.
    enclosing: Vec<Enclosing>,
    stages_seen: usize,
    /// The stages that offer ports, among those that have been described or passed over.
    providers: Vec<Arc<Stage>>,
    /// The named ports of the current kernel that have found no stage of their name.
    nameless: Vec<(&'static Offer, String)>,
}

impl<'a> Scope<'a> {
    pub fn empty(scene: &'a dyn Scene) -> Self {
        Self {
            resolver: Resolver::new(scene),
            updates: Vec::new(),
            enclosing: Vec::new(),
            stages_seen: 0,
            providers: Vec::new(),
            nameless: Vec::new(),
        }
    }

    /// The scope that a stage has from its ancestors.
    pub fn around(scene: &'a dyn Scene, stage: &Stage) -> Self {
        let mut scope = Self::empty(scene);
        scope.resolver.sources.add(&stage.revision);
        let ancestors = std::iter::successors(scene.parent(stage.node), |node| scene.parent(*node));
        for pipeline in ancestors
            .filter_map(|node| scene.stage(node))
            .filter(|stage| stage.pipeline().is_some())
        {
            scope.resolver.sources.add(&pipeline.revision);
            scope.enclosing.insert(
                0,
                Enclosing {
                    pipeline,
                    is_running: false,
                },
            );
        }
        scope
    }

    /// Calls `inside` with the pipeline as the nearest one. A fault is the pipeline's own.
    pub fn within<R>(
        &mut self,
        pipeline: &Arc<Stage>,
        inside: impl FnOnce(&mut Self) -> R,
    ) -> Result<R, Fault> {
        let running = self
            .enclosing
            .iter()
            .filter(|outer| outer.is_running)
            .map(|outer| &outer.pipeline);
        let cycle = running.skip_while(|outer| !Arc::ptr_eq(outer, pipeline));
        let cycle: Vec<String> = cycle
            .map(|outer| outer.label(self.resolver.scene))
            .collect();
        if let Some(first) = cycle.first() {
            return Err(WiringError::Cycle {
                cycle: cycle.join(" > "),
                first: first.to_string(),
            }
            .into());
        }
        self.count_stage();
        if self.enclosing.len() >= MAX_DEPTH || self.stages_seen > MAX_STAGES {
            return Err(WiringError::TooManyStages.into());
        }
        self.enclosing.push(Enclosing {
            pipeline: pipeline.clone(),
            is_running: true,
        });
        let result = inside(self);
        self.enclosing.pop();
        Ok(result)
    }

    pub fn count_stage(&mut self) {
        self.stages_seen += 1;
    }

    /// Nearest first.
    fn pipelines(&self) -> impl Iterator<Item = &Arc<Stage>> + Clone {
        self.enclosing.iter().rev().map(|outer| &outer.pipeline)
    }

    pub fn nearest_pipeline(&self) -> Option<&Arc<Stage>> {
        self.pipelines().next()
    }

    /// Where a stage in this scope runs.
    pub fn placement(&self, stage: &Stage) -> Placement {
        let inherited = || self.pipelines().find_map(|outer| outer.options().lane);
        let runtime = self.resolver.scene.runtime();
        let placement = runtime.place(stage.options().lane.or_else(inherited));
        let needs_cpu = match &stage.kind {
            Kind::Kernel(settings) => {
                let settings = settings.lock();
                // An effect's own ports are only on the main device.
                settings.checks.any()
                    || runtime.has_broken_barriers()
                        && settings.provided.is_empty()
                        && settings
                            .shader()
                            .is_ok_and(|shader| shader.interface().uses_barriers)
            }
            Kind::Library(_) => runtime.has_broken_barriers(),
            _ => false,
        };
        match needs_cpu {
            true => Placement {
                lane: compute_nodes_runtime::Lane::Cpu,
                ..placement
            },
            false => placement,
        }
    }

    /// For each parameter, the value that the stage or the nearest pipeline has set.
    pub fn cells(&self, own: &Arc<Stage>, signature: &Signature) -> Vec<Option<Arc<Cell>>> {
        let mut cells = vec![None; signature.parameters.len()];
        for owner in self
            .enclosing
            .iter()
            .map(|outer| &outer.pipeline)
            .chain([own])
        {
            for (name, cell) in owner.cells() {
                if let Ok(index) = signature.parameter(&name) {
                    cells[index] = Some(cell);
                }
            }
        }
        cells
    }

    /// Gives a cell to each parameter that has none and that the scene fills in.
    pub fn supply(&mut self, own: &Stage, signature: &Signature, cells: &mut [Option<Arc<Cell>>]) {
        let all = signature.parameters.iter().zip(cells);
        for (parameter, cell) in all.filter(|(_, cell)| cell.is_none()) {
            if let Some(supplier) = self.resolver.scene.supplier(own.node, &parameter.name) {
                let given = |value| Given {
                    value,
                    original: None,
                };
                let first = supplier().unwrap_or(Value::Record(Vec::new()));
                let cell = cell.insert(Cell::new(given(first))).clone();
                let label = own.label(self.resolver.scene);
                self.updates.push(Box::new(move || {
                    cell.set(given(supplier().map_err(|fault| fault.at(&label))?));
                    Ok(())
                }));
            }
        }
    }
}
