//! The pipelines around a stage while it is planned, and what they offer it.

use std::sync::Arc;

use compute_nodes_runtime::{
    Bound, Code, Fault, Lane, NameError, PortInfo, Resource, Sampling, Signature,
};
use compute_nodes_shader::PortKind;
use godot::builtin::AnyArray;
use godot::prelude::*;

use super::pipeline::Pipeline;
use super::{Arguments, Cell, Planned, Stage};
use crate::context::{Shared, effective_lane};
use crate::drawing::Attachments;
use crate::library::GridPorts;
use crate::registry::{self, Dependencies, Entry};

const MAX_DEPTH: usize = 64;
const MAX_STEPS: usize = 1 << 16;
const PREVIOUS: &str = "previous";

/// What a plan was made from.
pub struct Sources {
    pub dependencies: Dependencies,
    /// `stages` arrays with their hashes, since a script can change one in place.
    pub lists: Vec<(Shared<AnyArray>, u32)>,
    /// Tests that something which gives no signal is still as it was.
    pub probes: Vec<Box<dyn Fn() -> bool + Send>>,
}

impl Sources {
    pub fn new() -> Self {
        Self {
            dependencies: Dependencies::new(),
            lists: Vec::new(),
            probes: Vec::new(),
        }
    }

    #[inline]
    pub fn are_unchanged(&mut self) -> bool {
        self.dependencies.are_unchanged()
            && self
                .lists
                .iter()
                .all(|(list, hash)| list.hash_u32() == *hash)
            && self.probes.iter().all(|is_unchanged| is_unchanged())
    }
}

struct Enclosing {
    pipeline: Arc<Pipeline>,
    /// Its resource children, by name as [`fold`] gives it, then as it is.
    resources: Vec<(String, String, Resource)>,
    /// Whether it is being planned, as opposed to only standing around what is.
    is_running: bool,
}

pub struct Scope {
    /// Outermost first.
    enclosing: Vec<Enclosing>,
    steps: usize,
    pub sources: Sources,
    pub warnings: Vec<String>,
    /// The last grid among the stages that have been planned or passed over.
    pub last_grid: Option<GridPorts>,
    /// Those of the kernel that is being planned.
    pub attachments: Attachments,
    /// What fills ports of these names when nothing else does.
    pub provided: Vec<(&'static str, Bound)>,
    /// Whether `time` and its kin are filled in even outside a pipeline.
    pub has_clock: bool,
}

/// Lets `boid_data` meet `BoidData`.
fn fold(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

impl Scope {
    pub fn empty() -> Self {
        Self {
            enclosing: Vec::new(),
            steps: 0,
            sources: Sources::new(),
            warnings: Vec::new(),
            last_grid: None,
            attachments: Attachments::default(),
            provided: Vec::new(),
            has_clock: false,
        }
    }

    /// The scope that a node has from its ancestors.
    pub fn around(node: InstanceId) -> Self {
        let parent = registry::node(node).and_then(|node| node.get_parent());
        let ancestors: Vec<_> = std::iter::successors(parent, |node| node.get_parent()).collect();
        let mut scope = Self::empty();
        for ancestor in ancestors.iter().rev() {
            if let Some(pipeline) =
                registry::find_stage(ancestor.instance_id()).and_then(Stage::as_pipeline)
            {
                scope.push(pipeline, false);
            }
        }
        scope
    }

    fn push(&mut self, pipeline: Arc<Pipeline>, is_running: bool) {
        self.sources.dependencies.add(&pipeline.base().revision);
        let children = registry::node(pipeline.base().node)
            .map(|node| node.get_children())
            .unwrap_or_default();
        let resources =
            children
                .iter_shared()
                .filter_map(|child| match registry::find(child.instance_id())? {
                    Entry::Resource(resource, _) => {
                        let name = child.get_name().to_string();
                        Some((fold(&name), name, resource))
                    }
                    Entry::Stage(_) => None,
                });
        let resources = resources.collect();
        self.enclosing.push(Enclosing {
            pipeline,
            resources,
            is_running,
        });
    }

    /// Calls `inside` with the pipeline as the nearest one.
    pub fn within<R>(
        &mut self,
        pipeline: &Arc<Pipeline>,
        inside: impl FnOnce(&mut Self) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        let running = self
            .enclosing
            .iter()
            .filter(|outer| outer.is_running)
            .map(|outer| &outer.pipeline);
        let cycle = running.skip_while(|outer| !Arc::ptr_eq(outer, pipeline));
        let cycle: Vec<String> = cycle.map(|outer| outer.label()).collect();
        if let Some(first) = cycle.first() {
            let message = format!(
                "a pipeline cannot contain itself: {} > {first}",
                cycle.join(" > ")
            );
            return Err(Fault::new(Code::CyclicLink, message).at(first));
        }
        self.steps += 1;
        if self.enclosing.len() >= MAX_DEPTH || self.steps > MAX_STEPS {
            let message =
                format!("pipelines can nest {MAX_DEPTH} deep and hold {MAX_STEPS} stages in all");
            return Err(Fault::invalid(message).at(pipeline.label()));
        }
        self.push(pipeline.clone(), true);
        let result = inside(self);
        self.enclosing.pop();
        result
    }

    pub fn nearest_pipeline(&self) -> Option<Arc<Pipeline>> {
        self.enclosing.last().map(|outer| outer.pipeline.clone())
    }

    /// Where a stage in this scope runs.
    pub fn lane(&self, stage: &dyn Stage) -> Lane {
        if stage.needs_cpu() {
            return Lane::Cpu;
        }
        let mut inherited = self
            .enclosing
            .iter()
            .rev()
            .map(|outer| outer.pipeline.base().options().lane);
        effective_lane(
            stage
                .base()
                .options()
                .lane
                .or_else(|| inherited.find_map(|lane| lane)),
        )
    }

    pub fn plan(&mut self, stage: Arc<dyn Stage>) -> Result<Planned, Fault> {
        let base = stage.base().clone();
        self.sources.dependencies.add(&base.revision);
        self.steps += 1;
        Ok(Planned {
            lane: self.lane(&*stage),
            only_when_changed: base.options().only_when_changed,
            pipeline: self
                .enclosing
                .last()
                .map(|outer| outer.pipeline.base().node),
            step: stage.plan(self)?,
            base,
        })
    }

    /// What fills a port: the stage's own binding, a pipeline's, or a resource of that name.
    pub fn binding(&mut self, own: &Arguments, port: &PortInfo) -> Result<Option<Bound>, Fault> {
        let pipelines = || {
            self.enclosing
                .iter()
                .rev()
                .map(|outer| &outer.pipeline.arguments)
        };
        let is_port = |name: &str| port.names.iter().any(|n| n == name);
        let explicit = || {
            std::iter::once(own)
                .chain(pipelines())
                .filter_map(|owner| Some((owner, owner.binding(is_port)?)))
        };
        // An age alone also applies to a resource that is found further out.
        let age = explicit().find_map(|(_, binding)| {
            (binding.age > 0 || binding.target.is_some()).then_some(binding.age)
        });
        let is_newest = |name: &str| port.names.iter().any(|n| fold(n) == fold(name) + PREVIOUS);
        let target = explicit()
            .find_map(|(owner, binding)| Some((owner.node, binding.target?, 0)))
            .or_else(|| {
                pipelines()
                    .find_map(|owner| Some((owner.node, owner.binding(is_newest)?.target?, 1)))
            });
        let sampling = Sampling {
            linear: explicit().find_map(|(_, binding)| binding.sampling.linear),
            repeat: explicit().find_map(|(_, binding)| binding.sampling.repeat),
        };
        let found = match target {
            Some((owner, target, age)) => Some((
                target.resolve_for(port, Some(owner), &mut self.attachments, &mut self.sources)?,
                age,
            )),
            None => match GridPorts::find(own.node, port, self)? {
                Some(grid) => Some((grid, 0)),
                None => self.by_name(port)?,
            },
        };
        let provided = self.provided.iter().find(|(name, _)| is_port(name));
        Ok(match (found, provided) {
            (Some((resource, implied)), _) => Some(Bound {
                resource,
                age: age.unwrap_or(implied),
                sampling,
            }),
            (None, Some((_, bound))) => {
                let linear = sampling.linear.or(bound.sampling.linear);
                Some(Bound {
                    sampling: Sampling { linear, ..sampling },
                    ..bound.clone()
                })
            }
            (None, None) => (port.port.kind == PortKind::Sampler).then_some(Bound {
                resource: Resource::Sampler,
                age: 0,
                sampling,
            }),
        })
    }

    fn by_name(&self, port: &PortInfo) -> Result<Option<(Resource, usize)>, Fault> {
        for outer in self.enclosing.iter().rev() {
            for name in &port.names {
                let folded = fold(name);
                let wanted = [Some(folded.as_str()), folded.strip_suffix(PREVIOUS)];
                for (age, wanted) in wanted.into_iter().enumerate() {
                    let found: Vec<_> = outer
                        .resources
                        .iter()
                        .filter(|(name, ..)| Some(name.as_str()) == wanted)
                        .collect();
                    match found[..] {
                        [] => {}
                        [(.., resource)] => return Ok(Some((resource.clone(), age))),
                        _ => {
                            return Err(NameError::new(
                                "the node for port",
                                name,
                                found.iter().map(|node| &node.1),
                                [],
                            )
                            .into());
                        }
                    }
                }
            }
        }
        Ok(None)
    }

    /// The names of the resources that ports can find.
    pub fn resource_names(&self) -> impl Iterator<Item = &String> {
        self.enclosing
            .iter()
            .rev()
            .flat_map(|outer| &outer.resources)
            .map(|resource| &resource.1)
    }

    /// For each parameter, the value that the stage or the nearest pipeline has set.
    pub fn parameters(&self, own: &Arguments, signature: &Signature) -> Vec<Option<Arc<Cell>>> {
        let mut cells = vec![None; signature.parameters.len()];
        for owner in self
            .enclosing
            .iter()
            .map(|outer| &outer.pipeline.arguments)
            .chain([own])
        {
            for (name, cell) in owner.parameters() {
                if let Ok(index) = signature.parameter(&name) {
                    cells[index] = Some(cell);
                }
            }
        }
        cells
    }
}
