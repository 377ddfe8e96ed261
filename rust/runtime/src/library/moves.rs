//! Moving whole elements from one buffer to another.

use super::column::Column;
use super::recipe::Live;
use super::{Recipe, TILE};
use crate::{Fault, kernels};

impl Recipe<'_, '_> {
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
