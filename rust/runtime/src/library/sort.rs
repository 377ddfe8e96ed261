//! A stable radix sort, lowest digit first.

use super::column::Role;
use super::compact::Move;
use super::recipe::{Pass, uint};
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
        if live.capacity < 2 {
            return Ok(());
        }

        // Values stay put until the end, however wide they are; their indices travel instead.
        let indexed = if values.is_some() { live.capacity } else { 0 };
        let mut indices = [
            recipe.scratch("indices", indexed, 1)?,
            recipe.scratch("other indices", indexed, 1)?,
        ];
        let mut keys = [keys, recipe.scratch("keys", live.capacity, 1)?];
        let tiles = live.capacity.div_ceil(TILE);
        let histogram = recipe.scratch("histogram", tiles << DIGIT_BITS, 1)?;
        // An even number of passes leaves both where they began.
        for shift in (0..u32::BITS).step_by(DIGIT_BITS as usize) {
            let parameters = [
                keys[0].value(),
                keys[1].value(),
                uint(live.capacity),
                uint(tiles),
                uint(shift),
                uint(if self.descending { u32::MAX } else { 0 }),
            ];
            if shift == DIGIT_BITS {
                recipe.work_in_place();
            }
            recipe.add(Pass {
                kernel: &BuiltIn::SORT_COUNT,
                constants: &[number.kind()],
                ports: &[live.counter, keys[0].buffer, histogram.buffer],
                parameters: &parameters,
                groups: [tiles, 1, 1],
            })?;
            recipe.sum_up(histogram, tiles << DIGIT_BITS)?;
            recipe.add(Pass {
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
            let sorted = recipe.scratch("values", live.capacity, values.stride)?;
            recipe.move_elements(Move::Gather(indices[0]), live, values, sorted)?;
            recipe.move_elements(Move::Copy, live, sorted, values)?;
        }
        Ok(())
    }
}
