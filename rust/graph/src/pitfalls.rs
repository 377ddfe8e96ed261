//! Wiring that runs, but most likely not as it was meant to.

use std::sync::Arc;

use compute_nodes_runtime::library::Algorithm;
use compute_nodes_runtime::{ResourceId, Shapes, quoted};

use crate::bound::BoundKernel;
use crate::size::counted_buffers;
use crate::{Resource, Size};

/// The lists of indices, such as a grid's, that the stages so far have made.
#[derive(Clone, Default)]
pub(crate) struct Indexes(Vec<Index>);

#[derive(Clone)]
struct Index {
    elements: ResourceId,
    list: ResourceId,
    maker: Arc<str>,
    /// The stage that has moved the elements since.
    mover: Option<Arc<str>>,
}

impl Indexes {
    pub fn note(&mut self, algorithm: &dyn Algorithm, label: &Arc<str>) {
        for index in self
            .0
            .iter_mut()
            .filter(|index| algorithm.reorders(index.elements))
        {
            index.mover = Some(label.clone());
        }
        if let Some((elements, list)) = algorithm.indexes() {
            self.0.retain(|index| index.list != list);
            self.0.push(Index {
                elements,
                list,
                maker: label.clone(),
                mover: None,
            });
        }
    }

    /// A warning for a kernel that looks elements up through a list that is out of date.
    pub fn check(&self, kernel: &BoundKernel, shapes: &impl Shapes) -> Option<String> {
        let binds = |id| {
            kernel
                .ports
                .iter()
                .flatten()
                .any(|bound| bound.resource.id() == Some(id))
        };
        self.0.iter().find_map(|Index { elements, list, maker, mover }| {
            let mover = mover.as_ref().filter(|_| binds(*list) && binds(*elements))?;
            let name = shapes.shape(*elements).ok()?.label.clone();
            Some(format!(
                "{mover} reorders {name} after {maker} was built, so n.index names the wrong agents; put the grid after it"
            ))
        })
    }
}

/// A warning for a kernel that fills a MultiMesh from buffers with different counters.
pub(crate) fn check_counters(
    kernel: &BoundKernel,
    shapes: &impl Shapes,
    size: Size,
) -> Option<String> {
    let draws = kernel
        .ports
        .iter()
        .flatten()
        .any(|bound| matches!(bound.resource, Resource::Instances(..)));
    let counted = counted_buffers(kernel, shapes);
    let first = shapes.counter_of(counted.first()?.1);
    let disagree = counted
        .iter()
        .any(|(_, buffer)| shapes.counter_of(*buffer) != first);
    let is_chosen = counted.iter().any(|(port, _)| size == Size::Port(*port));
    (draws && disagree && !is_chosen).then(|| {
        let ports = quoted(counted.iter().map(|(port, _)| &kernel.code.signature.ports[*port].name));
        format!("the ports {ports} have different counters, and the MultiMesh follows the first; set size_port to the one that it should follow")
    })
}
