//! Moving whole elements from one buffer to another.

use super::column::{Column, Role};
use super::recipe::Live;
use super::{Recipe, TILE};
use crate::{Fault, Populations, ResourceId, Shapes, kernels};

/// The buffers that an index names the same element in: all that the buffer's counter counts, or
/// with none its population.
pub(super) fn counted_with(shapes: &dyn Shapes, buffer: ResourceId) -> Vec<ResourceId> {
    match shapes.counter_of(buffer) {
        Some(counter) => shapes.counted_by(counter),
        None => shapes.population_of(buffer),
    }
}

impl Recipe<'_, '_> {
    /// The columns that move when the elements of `input` do: each age of the buffers that are
    /// [`counted_with`] it.
    pub(super) fn moved_with(&self, input: Role) -> Result<Vec<Column>, Fault> {
        let (name, mut all) = (
            "a buffer that shares the counter",
            counted_with(self.preview, input.1),
        );
        all.retain(|&other| other == input.1 || !self.is_void(Role(name, other)));
        (all.iter()).try_for_each(|&other| self.check_covers(Role(name, other), input))?;
        self.all_ages(name, all)
    }

    /// Copies the live elements, or else those that `indices` lists. Each has as many words as the
    /// stride of `to`.
    pub(super) fn move_elements(
        &mut self,
        live: Live,
        [from, to]: [Column; 2],
        indices: Option<Column>,
    ) -> Result<(), Fault> {
        self.add(
            [(live.capacity * to.stride).div_ceil(TILE), 1, 1],
            kernels::Move {
                counter: live.counter.into(),
                source: from.port(),
                target: to.port(),
                indices: indices.unwrap_or(from).port(),
                gathers: indices.is_some(),
                words: to.stride,
                from: from.place(),
                to: to.place(),
                capacity: live.capacity,
            },
        )
    }
}
