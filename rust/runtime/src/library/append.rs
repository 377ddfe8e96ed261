//! Adding elements after the live ones, wherever they are, with no read-back.

use std::fmt;

use super::column::Role;
use super::recipe::{Pass, uint};
use super::{Algorithm, Recipe, THREADS};
use crate::{BuiltIn, Bytes, Fault, Geometry, Input, KernelCall, Placement, Preview};
use crate::{BuiltInForm, ResourceId, Shapes};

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

/// The call that adds to a buffer's live count, and tallies what is past `capacity` as dropped.
/// There is none for a buffer with no counter.
pub fn count_overflow(
    preview: &Preview,
    place: (&std::sync::Arc<str>, Placement),
    buffer: ResourceId,
    (capacity, added): (u32, u32),
) -> Result<Option<KernelCall>, Fault> {
    let Some((counter, tally)) = preview
        .checked_counter(buffer)?
        .zip(preview.shape(buffer)?.tally())
    else {
        return Ok(None);
    };
    let inputs = [counter, tally].map(|id| Input::Buffer(id, 0));
    let form = BuiltInForm::plain(&BuiltIn::OVERFLOW);
    let mut call =
        KernelCall::built_in(preview, place, form, inputs, &[uint(capacity), uint(added)])?;
    // The tally outlives a cancel: one cancelled job must not take every later one with it.
    call.slots[1].loads = false;
    call.slots[1].overwrites = true;
    call.set_size(Geometry::of_groups([1; 3]), None);
    Ok(Some(call))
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
            recipe.add(Pass {
                kernel: &BuiltIn::APPEND,
                constants: &[],
                ports: &[live.counter, source, self.buffer],
                parameters: &[to.value(), uint(live.capacity), uint(words)],
                groups: [words.div_ceil(THREADS), 1, 1],
            })?;
        }
        let capacity = self.most.min(live.capacity as usize) as u32;
        let call = count_overflow(recipe.preview, recipe.place, self.buffer, (capacity, added))?;
        call.into_iter().for_each(|call| recipe.add_call(call));
        Ok(())
    }
}
