//! Finds the grid that a shader with `grid.glslinc` reads.

use std::collections::HashSet;
use std::sync::Arc;

use compute_nodes_runtime::library::GRID_PORTS;
use compute_nodes_runtime::{Code, Fault, PortInfo, Resource, ResourceId};
use godot::prelude::*;

use crate::registry::{self, Revision};
use crate::stage::{Scope, Stage};

#[derive(Clone)]
pub struct GridPorts {
    pub(super) buffers: [ResourceId; 2],
    pub(super) revision: Arc<Revision>,
}

impl GridPorts {
    /// What fills `port` of the kernel `node`, if it is one of a grid's.
    pub fn find(
        node: InstanceId,
        port: &PortInfo,
        scope: &mut Scope,
    ) -> Result<Option<Resource>, Fault> {
        let Some(index) = GRID_PORTS.iter().position(|name| *name == port.name) else {
            return Ok(None);
        };
        let grid = scope
            .last_grid
            .clone()
            .or_else(|| Self::before(node))
            .ok_or_else(|| {
                let message =
                    "the shader includes grid.glslinc, but no ComputeGrid comes before the kernel";
                Fault::new(Code::Unconfigured, message)
            })?;
        scope.sources.dependencies.add(&grid.revision);
        Ok(Some(Resource::Buffer(grid.buffers[index])))
    }

    /// For a stage that runs by itself: the last grid before it or before one of its ancestors.
    fn before(node: InstanceId) -> Option<Self> {
        let mut line = std::iter::successors(registry::node(node), |node| node.get_parent());
        line.find_map(|node| {
            let parent = node.get_parent()?;
            let is_other = |stage: &Arc<dyn Stage>| stage.base().node != node.instance_id();
            let listed =
                registry::find_stage(parent.instance_id()).map(|parent| stages_in(&parent));
            let earlier = match listed.filter(|listed| !listed.iter().all(is_other)) {
                Some(listed) => listed.into_iter().take_while(is_other).collect(),
                None => {
                    let siblings = parent.get_children();
                    let earlier = siblings
                        .iter_shared()
                        .take_while(|sibling| *sibling != node);
                    earlier
                        .filter_map(|sibling| registry::find_stage(sibling.instance_id()))
                        .collect()
                }
            };
            Self::last_of(earlier)
        })
    }

    /// The last grid among these stages and those inside them.
    pub fn last_of(mut stages: Vec<Arc<dyn Stage>>) -> Option<Self> {
        let mut seen = HashSet::new();
        while let Some(stage) = stages.pop() {
            if let Some(grid) = Self::of(&*stage) {
                return Some(grid);
            }
            if seen.insert(stage.base().node) {
                stages.extend(stages_in(&stage));
            }
        }
        None
    }
}

fn stages_in(stage: &Arc<dyn Stage>) -> Vec<Arc<dyn Stage>> {
    let pipeline = stage.clone().as_pipeline();
    pipeline
        .and_then(|pipeline| pipeline.stages_of(&pipeline.list()).ok())
        .unwrap_or_default()
}
