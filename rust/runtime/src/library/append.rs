//! Adding elements after the live ones, wherever they are, with no read-back.

use std::fmt;

use super::column::Role;
use super::{Algorithm, Recipe};
use crate::library::linear;
use crate::{Bytes, Fault, KernelCall, ResourceId, Shapes, kernels};

#[derive(Clone)]
pub struct Append {
    /// It has a counter.
    pub buffer: ResourceId,
    /// Whole elements in the buffer's layout. With none, it only settles the count.
    pub elements: Bytes,
    /// The count is cut to this, if the buffer is about to shrink.
    pub most: usize,
}

impl fmt::Debug for Append {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Append({:?}, {})", self.buffer, self.elements.len())
    }
}

impl Recipe<'_, '_> {
    /// Adds to a buffer's live count, cuts that to `most`, and tallies what is cut off as dropped.
    pub(super) fn settle_count(
        &mut self,
        buffer: ResourceId,
        most: usize,
        added: u32,
    ) -> Result<(), Fault> {
        let shape = self.shape(buffer)?;
        let Some((counter, tally)) = self.preview.checked_counter(buffer)?.zip(shape.tally())
        else {
            return Ok(());
        };
        let overflow = kernels::Overflow {
            counter: counter.into(),
            tally: tally.into(),
            capacity: most.min(shape.count()) as u32,
            added,
        };
        let mut call =
            KernelCall::built_in(self.preview, self.place, overflow, String::new(), [1; 3])?;
        // The tally outlives a cancel: one cancelled job must not take every later one with it.
        for slot in call
            .slots
            .iter_mut()
            .filter(|slot| slot.input == overflow.tally)
        {
            (slot.loads, slot.overwrites) = (false, true);
        }
        self.add_call(call);
        Ok(())
    }
}

impl Algorithm for Append {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let (live, mut added) = (recipe.live(self.buffer)?, 0);
        if !self.elements.is_empty() {
            let to = recipe.elements(Role("the buffer", self.buffer))?;
            let source = recipe.shared_table("new elements", self.elements.clone())?;
            let words = (self.elements.len() / 4) as u32;
            added = words / to.stride;
            recipe.work_in_place();
            for to in recipe.ages(to)? {
                recipe.add(
                    linear(words),
                    kernels::Append {
                        counter: live.counter.into(),
                        source: source.into(),
                        target: to.port(),
                        to: to.place(),
                        capacity: live.capacity,
                        words,
                    },
                )?;
            }
        }
        recipe.settle_count(self.buffer, self.most, added)
    }
}
