//! Moving whole elements: the ones that are flagged, or all in a given order.

use super::column::{Column, Number, Role};
use super::recipe::Live;
use super::scan::Level;
use super::{Algorithm, Recipe, Reduction};
use crate::library::error::LibraryError;
use crate::library::linear;
use crate::{Fault, ResourceId, Shapes, kernels};

#[derive(Debug)]
pub struct Compact {
    pub input: ResourceId,
    pub flags: ResourceId,
    /// It is given a counter if it has none.
    pub output: ResourceId,
}

/// The modes of `move.glsl`, each with its indices.
#[derive(Clone, Copy)]
pub(super) enum Move {
    Copy,
    Gather(Column),
    Pack(Column),
    Total(Column),
    Tail(Column),
}

impl Recipe<'_, '_> {
    /// An element has as many words as the stride of `to`.
    pub(super) fn move_elements(
        &mut self,
        mode: Move,
        live: Live,
        from: Column,
        to: Column,
    ) -> Result<(), Fault> {
        let words = live.capacity * to.stride;
        let (mode, indices, words) = match mode {
            Move::Copy => (0, from, words),
            Move::Gather(indices) => (1, indices, words),
            Move::Pack(ranks) => (2, ranks, words),
            Move::Total(ranks) => (3, ranks, 1),
            Move::Tail(first) => (4, first, words),
        };
        self.add(
            linear(words),
            kernels::Move {
                counter: live.counter.into(),
                source: from.port(),
                target: to.port(),
                indices: indices.port(),
                mode,
                words: to.stride,
                from: from.place(),
                to: to.place(),
                capacity: live.capacity,
            },
        )
    }
}

impl Compact {
    /// What a compaction in place moves: each age of the input, and of the buffers that share its
    /// counter, since that counts them too.
    fn moved_in_place(&self, recipe: &Recipe, counter: Role) -> Result<Vec<Column>, Fault> {
        let (input, mut moved) = (Role("input", self.input), Vec::new());
        let mut sharing = recipe.preview.counted_by(counter.1);
        sharing.retain(|&other| other == self.input || !recipe.is_void(Role("", other)));
        // Flags often take the counter only to have the size of the input.
        let leader = sharing
            .iter()
            .find(|&&other| other == self.input || other != self.flags);
        if let Some(&leader) = leader.filter(|leader| **leader != self.input) {
            let [leader, counter] = [leader, counter.1].map(|id| recipe.shape(id));
            let (leader, counter) = (&leader?.label, &counter?.label);
            return Err(LibraryError::NotLeader {
                counter: counter.to_string(),
                leader: leader.to_string(),
            }
            .into());
        }
        for role in sharing
            .into_iter()
            .map(|other| Role("a buffer that shares the counter", other))
        {
            recipe.check_covers(role, input)?;
            moved.extend(recipe.ages(recipe.elements(role)?)?);
        }
        Ok(moved)
    }
}

impl Algorithm for Compact {
    fn reorders(&self, shapes: &dyn Shapes, buffer: ResourceId) -> bool {
        let counter = shapes
            .counter_of(buffer)
            .filter(|_| self.input == self.output);
        buffer == self.output || counter.is_some() && counter == shapes.counter_of(self.input)
    }

    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let (input, flags, output) = (
            Role("input", self.input),
            Role("flags", self.flags),
            Role("output", self.output),
        );
        let from = recipe.elements(input)?;
        let (marks, number) = recipe.numbers(flags, None, "uints, ints, bools or floats", |n| {
            n.components == 1
        })?;
        recipe.check_covers(flags, input)?;
        recipe.shape_of(output)?;
        let live = recipe.live(self.input)?;
        let alive = if self.output == self.input {
            live.capacity as usize
        } else {
            0
        };
        let counter = Role(
            "the output's counter",
            recipe.require_counter(self.output, alive)?,
        );
        recipe.check_not_counter(output, input)?;
        if counter.1 == self.input || counter.1 == self.flags {
            return Err(LibraryError::CounterInUse.into());
        }
        let is_counter_new = recipe.shape_of(counter)?.byte_size == 0;
        if !is_counter_new {
            recipe.preview.checked_counter(self.output)?;
        }
        if self.output != self.input {
            if self.output == self.flags {
                recipe.check_apart(output, flags)?;
            }
            recipe.fit_elements(output, input)?;
        }
        if is_counter_new {
            recipe.fit_numbers(counter, Number::UINT, 1)?;
        }
        if counter.1 != live.counter {
            recipe.overwrite(counter.1);
        }
        let to = recipe.elements(output)?;

        let ranks = recipe.scratch("ranks", live.capacity, 1)?;
        let total = recipe.scratch("total", 1, 1)?;
        recipe.scan(
            Level::new(marks, number, Reduction::Count, live),
            ranks,
            true,
        )?;
        recipe.move_elements(Move::Total(ranks), live, ranks, total)?;
        if self.output == self.input {
            let moved = self.moved_in_place(recipe, counter)?;
            let widest = moved.iter().map(|column| column.stride).max().unwrap_or(1);
            let kept = recipe.scratch("kept", live.capacity, widest)?;
            for (index, column) in moved.into_iter().enumerate() {
                let kept = Column {
                    stride: column.stride,
                    ..kept
                };
                recipe.move_elements(Move::Pack(ranks), live, column, kept)?;
                if index == 0 {
                    recipe.work_in_place();
                }
                recipe.move_elements(
                    Move::Copy,
                    Live {
                        counter: total.buffer,
                        ..live
                    },
                    kept,
                    column,
                )?;
            }
        } else {
            recipe.move_elements(Move::Pack(ranks), live, from, to)?;
        }
        // Last, since it may be the input's counter too.
        let one = recipe.all(1)?;
        recipe.move_elements(Move::Copy, one, total, Column::words(counter.1))
    }
}
