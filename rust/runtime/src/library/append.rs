//! Adding elements after the live ones, wherever they are, with no read-back.

use std::fmt;

use super::column::Role;
use super::tail::{MOST_ZEROED, Zeroed};
use super::{Algorithm, Recipe, THREADS, TILE};
use crate::kernels::Arguments;
use crate::{Bytes, Fault, Input, KernelCall, Populations, ResourceId, Shapes, kernels};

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
    /// The counter of a buffer, and its tally of dropped elements.
    pub(super) fn counter_and_tally(
        &self,
        buffer: ResourceId,
    ) -> Result<Option<[Input; 2]>, Fault> {
        let both = self
            .preview
            .checked_counter(buffer)?
            .zip(self.shape(buffer)?.tally());
        Ok(both.map(|(counter, tally)| [counter.into(), tally.into()]))
    }

    /// Adds a pass whose `tallies` count as overwritten, not read. Otherwise cancelling one job would
    /// cancel every later job that has the same tally.
    pub(super) fn add_tallying(
        &mut self,
        groups: u32,
        kernel: impl Arguments<Input>,
        tallies: &[Input],
    ) -> Result<(), Fault> {
        let mut call = KernelCall::built_in(
            self.preview,
            self.place,
            kernel,
            String::new(),
            [groups, 1, 1],
        )?;
        for slot in call
            .slots
            .iter_mut()
            .filter(|slot| tallies.contains(&slot.input))
        {
            (slot.loads, slot.overwrites) = (false, true);
        }
        self.add_call(call);
        Ok(())
    }

    /// Adds to the buffers' live counts, cuts each to `most`, and tallies what is cut off as dropped.
    pub(super) fn settle_counts(
        &mut self,
        buffers: &[ResourceId],
        most: usize,
        added: u32,
    ) -> Result<(), Fault> {
        let mut counts = Vec::new();
        for &buffer in buffers {
            let capacity = most.min(self.shape(buffer)?.count()) as u32;
            counts.extend(self.counter_and_tally(buffer)?.map(|both| (both, capacity)));
        }
        for some in counts.chunks(4) {
            let four: [_; 4] = std::array::from_fn(|n| *some.get(n).unwrap_or(&some[0]));
            let [
                [counter_0, tally_0],
                [counter_1, tally_1],
                [counter_2, tally_2],
                [counter_3, tally_3],
            ] = four.map(|(both, _)| both);
            let overflow = kernels::Overflow {
                counter_0,
                tally_0,
                counter_1,
                tally_1,
                counter_2,
                tally_2,
                counter_3,
                tally_3,
                capacities: four.map(|(_, capacity)| capacity),
                counters: some.len() as u32,
                added,
            };
            self.add_tallying(1, overflow, &[tally_0, tally_1, tally_2, tally_3])?;
        }
        Ok(())
    }
}

impl Algorithm for Append {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let capacity = self.most.min(recipe.live(self.buffer)?.capacity as usize) as u32;
        let both = recipe.counter_and_tally(self.buffer)?;
        let Some([counter, tally]) = both.filter(|_| !self.elements.is_empty()) else {
            return recipe.settle_counts(&[self.buffer], self.most, 0);
        };
        let newest = recipe.elements(Role("the buffer", self.buffer))?;
        let source = recipe.shared_table("new elements", self.elements.clone())?;
        let words = (self.elements.len() / 4) as u32;
        let (groups, added) = (words.div_ceil(TILE), words / newest.stride);
        recipe.work_in_place();
        let mut followers =
            recipe.all_ages("a follower", recipe.preview.followers_of(self.buffer))?;
        let others = followers.split_off(followers.len().min(MOST_ZEROED));
        recipe.zero_coming(self.buffer, others, added)?;
        for to in recipe.ages(newest)?.into_iter().rev() {
            let zeroed = Zeroed::of(&std::mem::take(&mut followers), tally);
            let [zeroed_0, zeroed_1, zeroed_2, zeroed_3] = zeroed.ports;
            let append = kernels::Append {
                zeroed_0,
                zeroed_1,
                zeroed_2,
                zeroed_3,
                zeroed_firsts: zeroed.firsts,
                zeroed_strides: zeroed.strides,
                invocations: groups * THREADS,
                counter,
                source: source.into(),
                target: to.port(),
                tally,
                settles: groups == 1 && to.age == 0,
                to: to.place(),
                capacity,
                added,
            };
            recipe.add_tallying(groups, append, &[tally])?;
        }
        match groups {
            1 => Ok(()),
            _ => recipe.settle_counts(&[self.buffer], self.most, added),
        }
    }
}
