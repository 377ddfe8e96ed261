//! Which resources a stage reads and writes, for the editor's graph.

use std::collections::BTreeSet;

use compute_nodes_runtime::{Operation, Populations, ResourceId, Shapes};

use crate::describe::{Described, KernelDescription};
use crate::port::Origin;
use crate::{Bound, Resource, offered};

#[derive(Clone, PartialEq)]
pub struct Use {
    /// A kernel's port, or a library stage's property.
    pub name: String,
    /// Absent for a port that nothing fills.
    pub resource: Option<Resource>,
    pub age: usize,
    pub reads: bool,
    pub writes: bool,
}

pub(crate) fn of_kernel(kernel: &KernelDescription) -> Vec<Use> {
    let ports = kernel.shader.signature.ports.iter().zip(&kernel.ports);
    let uses = ports.filter_map(|(port, found)| {
        let offer = offered(port);
        let bound: Option<&Bound> = found.as_ref().ok().and_then(Option::as_ref);
        let is_filled_inside = bound.map_or(port.parameter_block.is_some(), |bound| {
            bound.resource == Resource::Sampler
        });
        let is_part_of_another = port.is_for_append() && !port.is_append_buffer()
            || offer.is_some_and(|it| it.block > 0)
            || bound.is_some_and(|bound| bound.origin == Origin::Unused);
        let access = port.port.access;
        (!is_filled_inside && !is_part_of_another).then(|| Use {
            name: offer.map_or(&*port.name, |it| it.name).into(),
            resource: bound.and_then(|bound| bound.resource.items().first().cloned()),
            age: bound.map_or(0, |bound| bound.age),
            reads: access.loads || !access.stores,
            writes: access.stores,
        })
    });
    uses.collect()
}

/// The resources that a recording stores to, each with whether it replaces all that they held.
pub(crate) fn written_by(operations: &[Operation]) -> Vec<(ResourceId, bool)> {
    let written = operations.iter().flat_map(|operation| match operation {
        Operation::Overwrite(id) | Operation::Upload(id, _) => vec![(*id, true)],
        Operation::Host(pass, _) => pass.outputs().into_iter().map(|id| (id, true)).collect(),
        _ => operation
            .outputs()
            .into_iter()
            .map(|id| (id, false))
            .collect(),
    });
    written.collect()
}

pub(crate) fn of_library(
    shapes: &impl Shapes,
    stage: &Described,
    written: &[(ResourceId, bool)],
) -> Vec<Use> {
    let mut uses = Vec::from_iter(stage.links.iter().map(|(name, resource)| {
        let first = written.iter().find(|(id, _)| resource.id() == Some(*id));
        Use {
            name: name.clone(),
            resource: Some(resource.clone()),
            age: 0,
            reads: first.is_none_or(|(_, is_replaced)| !is_replaced),
            writes: first.is_some(),
        }
    }));
    let linked = Vec::from_iter(stage.links.iter().filter_map(|link| link.1.id()));
    let mut moved = BTreeSet::from_iter(linked.iter().flat_map(|id| shapes.population_of(*id)));
    moved.retain(|id| !linked.contains(id) && written.iter().any(|(other, _)| other == id));
    uses.extend(moved.into_iter().map(|id| Use {
        name: "moved too".into(),
        resource: Some(Resource::Buffer(id)),
        age: 0,
        reads: true,
        writes: true,
    }));
    if let Some((offer, buffers)) = stage.stage.offer()
        && let Some(first) = buffers.first().map(|id| Resource::Buffer(*id))
        && !uses
            .iter()
            .any(|known| known.resource.as_ref() == Some(&first))
    {
        uses.push(Use {
            name: offer.name.into(),
            resource: Some(first),
            age: 0,
            reads: false,
            writes: true,
        });
    }
    uses
}
