//! The passes that copy a population's new elements into every age, and zero them in the followers.

use super::column::{Column, Role};
use super::{Recipe, THREADS, TILE};
use crate::{Fault, Input, ResourceId, kernels};

/// Most runs add few elements, so a few workgroups loop over them.
const MOST_GROUPS: u32 = 256;
/// How many columns `zeroing.glslinc` zeroes at once.
pub(super) const MOST_ZEROED: usize = 4;

/// The arguments of `zeroing.glslinc`.
pub(super) struct Zeroed {
    pub ports: [Input; MOST_ZEROED],
    pub firsts: [u32; MOST_ZEROED],
    pub strides: [u32; MOST_ZEROED],
}

impl Zeroed {
    /// Takes up to [`MOST_ZEROED`] columns. `filler` is a writable buffer for the ports that are left.
    pub fn of(columns: &[Column], filler: Input) -> Self {
        let columns: [_; MOST_ZEROED] = std::array::from_fn(|n| columns.get(n));
        Self {
            ports: columns.map(|column| column.map_or(filler, |column| column.port())),
            firsts: columns.map(|column| column.map_or(0, |column| column.first)),
            strides: columns.map(|column| column.map_or(0, |column| column.stride)),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum NewElements {
    /// The elements have been added, and this buffer holds the count from before that.
    Since(ResourceId),
    /// At most this many are about to be added.
    Coming(u32),
}

#[derive(Default)]
pub(super) struct Tail {
    /// Older ages, which get the new elements from the newest.
    pub copied: Vec<Column>,
    pub zeroed: Vec<Column>,
}

impl Tail {
    pub fn is_empty(&self) -> bool {
        self.copied.is_empty() && self.zeroed.is_empty()
    }
}

impl Recipe<'_, '_> {
    /// Each age of these buffers. One that has neither a type nor bytes is all zeros, and is left out.
    pub(super) fn all_ages(
        &self,
        role: &'static str,
        buffers: impl IntoIterator<Item = ResourceId>,
    ) -> Result<Vec<Column>, Fault> {
        let mut columns = Vec::new();
        for buffer in buffers {
            let shape = self.shape(buffer)?;
            if shape.layout().is_some() || shape.byte_size > 0 {
                columns.extend(self.ages(self.elements(Role(role, buffer))?)?);
            }
        }
        Ok(columns)
    }

    /// Gives these columns of followers zeros where the next elements of `leader` will be.
    pub(super) fn zero_coming(
        &mut self,
        leader: ResourceId,
        zeroed: Vec<Column>,
        most: u32,
    ) -> Result<(), Fault> {
        let copied = Vec::new();
        self.add_tail(leader, &Tail { copied, zeroed }, NewElements::Coming(most))
    }

    /// Unless the tail is empty, this also cuts the count to the capacity of `limiting`.
    pub(super) fn add_tail(
        &mut self,
        limiting: ResourceId,
        tail: &Tail,
        new: NewElements,
    ) -> Result<(), Fault> {
        let both = self.counter_and_tally(limiting)?;
        let Some([counter, tally]) = both.filter(|_| !tail.is_empty()) else {
            return Ok(());
        };
        let capacity = self.live(limiting)?.capacity;
        let (before, coming, most) = match new {
            NewElements::Since(before) => (before, 0, capacity),
            NewElements::Coming(most) => (self.all(0)?.counter, most, most.min(capacity)),
        };
        for pass in 0..(tail.copied.len()).max(tail.zeroed.len().div_ceil(MOST_ZEROED)) {
            let older = tail.copied.get(pass).copied();
            let rest = tail.zeroed.get(pass * MOST_ZEROED..).unwrap_or_default();
            let (zeroed, copied) = (Zeroed::of(rest, tally), older.map_or([0; 2], Column::place));
            let groups = (most * zeroed.strides.into_iter().fold(copied[1], u32::max))
                .div_ceil(TILE)
                .clamp(1, MOST_GROUPS);
            let [zeroed_0, zeroed_1, zeroed_2, zeroed_3] = zeroed.ports;
            let pass = kernels::Tail {
                counter,
                tally,
                before: before.into(),
                newest: older.map_or(before, |older| older.buffer).into(),
                older: older.map_or(tally, Column::port),
                zeroed_0,
                zeroed_1,
                zeroed_2,
                zeroed_3,
                zeroed_firsts: zeroed.firsts,
                zeroed_strides: zeroed.strides,
                copied,
                capacity,
                invocations: groups * THREADS,
                coming,
            };
            self.add_tallying(groups, pass, &[tally])?;
        }
        Ok(())
    }
}
