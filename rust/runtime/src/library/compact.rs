//! Moving whole elements: the ones that are flagged, or all in a given order.

use super::column::{Column, Number, Role};
use super::recipe::{Live, Pass, uint};
use super::scan::Level;
use super::{Algorithm, Recipe, Reduction, THREADS};
use crate::{BuiltIn, Fault, ResourceId, Shapes};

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
        };
        self.add(Pass {
            kernel: &BuiltIn::MOVE,
            constants: &[mode, to.stride],
            ports: &[live.counter, from.buffer, to.buffer, indices.buffer],
            parameters: &[from.value(), to.value(), uint(live.capacity)],
            groups: [words.div_ceil(THREADS), 1, 1],
        })
    }
}

impl Algorithm for Compact {
    fn reorders(&self, buffer: ResourceId) -> bool {
        buffer == self.output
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
        let counter = Role("the output's counter", recipe.require_counter(self.output)?);
        recipe.check_not_counter(output, input)?;
        if counter.1 == self.input || counter.1 == self.flags {
            return Err(Fault::invalid(
                "the output's counter must be neither input nor flags",
            ));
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
            let kept = recipe.scratch("kept", live.capacity, from.stride)?;
            recipe.move_elements(Move::Pack(ranks), live, from, kept)?;
            recipe.work_in_place();
            recipe.move_elements(
                Move::Copy,
                Live {
                    counter: total.buffer,
                    ..live
                },
                kept,
                to,
            )?;
        } else {
            recipe.move_elements(Move::Pack(ranks), live, from, to)?;
        }
        // Last, since it may be the input's counter too.
        let one = recipe.all(1)?;
        recipe.move_elements(
            Move::Copy,
            one,
            total,
            Column {
                buffer: counter.1,
                first: 0,
                stride: 1,
            },
        )
    }
}
