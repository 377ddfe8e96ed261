//! Follows the lists of indices that stages make, such as a grid's, and refuses a stale one.

use std::sync::Arc;

use compute_nodes_runtime::library::Algorithm;
use compute_nodes_runtime::{Populations, ResourceId, Shapes};

use crate::bound::BoundKernel;
use crate::error::WiringError;

/// The lists of indices that the stages so far have made.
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
    pub fn note(&mut self, shapes: &impl Shapes, algorithm: &dyn Algorithm, label: &Arc<str>) {
        for index in self
            .0
            .iter_mut()
            .filter(|index| algorithm.reorders(shapes, index.elements))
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

    pub fn check(&self, kernel: &BoundKernel, shapes: &impl Shapes) -> Result<(), WiringError> {
        let binds = |id| {
            kernel
                .ports
                .iter()
                .flatten()
                .any(|bound| bound.resource.id() == Some(id))
        };
        let mut used = self.0.iter().filter(|index| {
            binds(index.list) && shapes.population_of(index.elements).into_iter().any(binds)
        });
        let stale = used.find_map(|index| {
            Some(WiringError::StaleIndex {
                mover: index.mover.clone()?,
                name: shapes.shape(index.elements).ok()?.label.clone(),
                maker: index.maker.clone(),
            })
        });
        stale.map_or(Ok(()), Err)
    }
}
