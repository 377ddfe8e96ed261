//! A stable radix sort, lowest digit first.

use super::column::{Column, Number, Role};
use super::compact::Move;
use super::recipe::Live;
use super::{Algorithm, Recipe, TILE};
use crate::{Fault, ResourceId, Shapes, kernels};

const DIGIT_BITS: u32 = 4;

#[derive(Debug)]
pub struct Sort {
    pub keys: ResourceId,
    pub values: Option<ResourceId>,
    pub descending: bool,
}

impl Algorithm for Sort {
    fn reorders(&self, _: &dyn Shapes, buffer: ResourceId) -> bool {
        buffer == self.keys || Some(buffer) == self.values
    }

    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let role = Role("keys", self.keys);
        let (keys, number) =
            recipe.numbers(role, None, "floats, ints or uints", |n| n.components == 1)?;
        let live = recipe.live(self.keys)?;
        // Older copies move too, so that an index means the same in every age.
        let mut carried = recipe.ages(keys)?.split_off(1);
        if let Some(values) = self.values.map(|values| Role("values", values)) {
            carried.extend(recipe.ages(recipe.elements(values)?)?);
            recipe.check_apart(values, role)?;
            recipe.check_covers(values, role)?;
        }
        recipe.sort((keys, number), &carried, live, self.descending)
    }
}

impl Recipe<'_, '_> {
    pub(super) fn sort(
        &mut self,
        (keys, number): (Column, Number),
        values: &[Column],
        live: Live,
        descending: bool,
    ) -> Result<(), Fault> {
        if live.capacity < 2 {
            return Ok(());
        }

        // Values stay put until the end, however wide they are; their indices travel instead.
        let indexed = if values.is_empty() { 0 } else { live.capacity };
        let mut indices = [
            self.scratch("indices", indexed, 1)?,
            self.scratch("other indices", indexed, 1)?,
        ];
        let mut keys = [keys, self.scratch("keys", live.capacity, 1)?];
        let tiles = live.capacity.div_ceil(TILE);
        let histogram = self.scratch("histogram", tiles << DIGIT_BITS, 1)?;
        // An even number of passes leaves both where they began.
        for shift in (0..u32::BITS).step_by(DIGIT_BITS as usize) {
            if shift == DIGIT_BITS {
                self.work_in_place();
            }
            let (counter, capacity, kind, operation) =
                (live.counter.into(), live.capacity, number.kind(), 0);
            let (from, to, flip) = (
                keys[0].place(),
                keys[1].place(),
                if descending { u32::MAX } else { 0 },
            );
            self.add(
                [tiles, 1, 1],
                kernels::SortCount {
                    counter,
                    keys: keys[0].port(),
                    histogram: histogram.port(),
                    kind,
                    operation,
                    from,
                    to,
                    capacity,
                    tiles,
                    shift,
                    flip,
                },
            )?;
            self.sum_up(histogram, tiles << DIGIT_BITS)?;
            self.add(
                [tiles, 1, 1],
                kernels::SortScatter {
                    counter,
                    keys: keys[0].port(),
                    starts: histogram.port(),
                    sorted_keys: keys[1].port(),
                    indices: indices[0].port(),
                    sorted_indices: indices[1].port(),
                    kind,
                    operation,
                    indexed: !values.is_empty(),
                    from,
                    to,
                    capacity,
                    tiles,
                    shift,
                    flip,
                },
            )?;
            keys.reverse();
            indices.reverse();
        }
        let widest = values.iter().map(|values| values.stride).max().unwrap_or(0);
        for &values in values {
            let sorted = Column {
                stride: values.stride,
                ..self.scratch("values", live.capacity, widest)?
            };
            self.move_elements(Move::Gather(indices[0]), live, values, sorted)?;
            self.move_elements(Move::Copy, live, sorted, values)?;
        }
        Ok(())
    }
}
