//! A stable radix sort, lowest digit first.

use super::column::{Column, Number, Role};
use super::compact::Move;
use super::recipe::{Live, Pass, uint};
use super::{Algorithm, Recipe, TILE};
use crate::{BuiltIn, Fault, ResourceId};

const DIGIT_BITS: u32 = 4;

#[derive(Debug)]
pub struct Sort {
    pub keys: ResourceId,
    pub values: Option<ResourceId>,
    pub descending: bool,
}

impl Algorithm for Sort {
    fn reorders(&self, buffer: ResourceId) -> bool {
        buffer == self.keys || Some(buffer) == self.values
    }

    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let role = Role("keys", self.keys);
        let (keys, number) =
            recipe.numbers(role, None, "floats, ints or uints", |n| n.components == 1)?;
        let live = recipe.live(self.keys)?;
        let values = self.values.map(|values| {
            let values = Role("values", values);
            let column = recipe.elements(values)?;
            recipe.check_apart(values, role)?;
            recipe.check_covers(values, role).map(|()| column)
        });
        let values = values.transpose()?;
        recipe.sort((keys, number), values, live, self.descending)
    }
}

impl Recipe<'_, '_> {
    pub(super) fn sort(
        &mut self,
        (keys, number): (Column, Number),
        values: Option<Column>,
        live: Live,
        descending: bool,
    ) -> Result<(), Fault> {
        if live.capacity < 2 {
            return Ok(());
        }

        // Values stay put until the end, however wide they are; their indices travel instead.
        let indexed = if values.is_some() { live.capacity } else { 0 };
        let mut indices = [
            self.scratch("indices", indexed, 1)?,
            self.scratch("other indices", indexed, 1)?,
        ];
        let mut keys = [keys, self.scratch("keys", live.capacity, 1)?];
        let tiles = live.capacity.div_ceil(TILE);
        let histogram = self.scratch("histogram", tiles << DIGIT_BITS, 1)?;
        // An even number of passes leaves both where they began.
        for shift in (0..u32::BITS).step_by(DIGIT_BITS as usize) {
            let parameters = [
                keys[0].value(),
                keys[1].value(),
                uint(live.capacity),
                uint(tiles),
                uint(shift),
                uint(if descending { u32::MAX } else { 0 }),
            ];
            if shift == DIGIT_BITS {
                self.work_in_place();
            }
            self.add(Pass {
                kernel: &BuiltIn::SORT_COUNT,
                constants: &[number.kind()],
                ports: &[live.counter, keys[0].buffer, histogram.buffer],
                parameters: &parameters,
                groups: [tiles, 1, 1],
            })?;
            self.sum_up(histogram, tiles << DIGIT_BITS)?;
            self.add(Pass {
                kernel: &BuiltIn::SORT_SCATTER,
                constants: &[number.kind(), 0, values.is_some().into()],
                ports: &[
                    live.counter,
                    keys[0].buffer,
                    histogram.buffer,
                    keys[1].buffer,
                    indices[0].buffer,
                    indices[1].buffer,
                ],
                parameters: &parameters,
                groups: [tiles, 1, 1],
            })?;
            keys.reverse();
            indices.reverse();
        }
        if let Some(values) = values {
            let sorted = self.scratch("values", live.capacity, values.stride)?;
            self.move_elements(Move::Gather(indices[0]), live, values, sorted)?;
            self.move_elements(Move::Copy, live, sorted, values)?;
        }
        Ok(())
    }
}
