//! A stable radix sort, lowest digit first.

use super::column::{Column, Number, Role};
use super::recipe::Live;
use super::{Algorithm, Recipe, TILE};
use crate::{Fault, Input, Populations, ResourceId, Shapes, kernels};

/// Must agree with `sort.glslinc`.
pub const DIGIT_BITS: u32 = 8;
/// Enough workgroups to fill the largest GPU. More would only make the histogram larger.
const MOST_STRETCHES: u32 = 1024;

#[derive(Debug)]
pub struct Sort {
    pub keys: ResourceId,
    pub values: Option<ResourceId>,
    pub descending: bool,
}

impl Sort {
    /// The keys, the values and their populations.
    fn moved(&self, shapes: &dyn Shapes) -> Vec<ResourceId> {
        let mut moved = shapes.population_of(self.keys);
        if let Some(values) = self.values.filter(|values| !moved.contains(values)) {
            moved.extend(shapes.population_of(values));
        }
        moved
    }
}

impl Algorithm for Sort {
    fn reorders(&self, shapes: &dyn Shapes, buffer: ResourceId) -> bool {
        self.moved(shapes).contains(&buffer)
    }

    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let role = Role("keys", self.keys);
        let (keys, number) =
            recipe.numbers(role, None, "floats, ints or uints", |n| n.components == 1)?;
        let live = recipe.live(self.keys)?;
        if let Some(values) = self.values.map(|values| Role("values", values)) {
            recipe.elements(values)?;
            recipe.check_apart(values, role)?;
            recipe.check_covers(values, role)?;
        }
        // Older copies move too, so that an index means the same in every age.
        let mut carried = recipe.all_ages("a follower", self.moved(recipe.preview))?;
        carried.retain(|column| column.port() != keys.port());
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
        let is_whole = live.capacity <= TILE;
        // A lone value of one word travels with its key. Others stay put until the end, however wide
        // they are, and their indices travel instead.
        let (rider, fetched) = match values {
            [only] if only.stride == 1 && !is_whole => (Some(*only), &[][..]),
            _ => (None, values),
        };
        let room = |is_needed: bool| if is_needed { live.capacity } else { 0 };
        let widest = fetched.iter().map(|values| values.stride).max();
        let spare = room(fetched.len() > usize::from(is_whole));
        let spare = self.scratch("values", spare, widest.unwrap_or(1))?;
        let spare_for = |values: Column| Column {
            stride: values.stride,
            ..spare
        };
        let indices = self.scratch("indices", room(!fetched.is_empty()), 1)?;
        let first_fetched = fetched.first().copied().unwrap_or(spare);
        let mut scatter = kernels::SortScatter {
            counter: live.counter.into(),
            starts: live.counter.into(),
            keys: keys.port(),
            sorted_keys: keys.port(),
            riders: indices.port(),
            sorted_riders: indices.port(),
            values: first_fetched.port(),
            sorted_values: first_fetched.port(),
            kind: number.kind(),
            operation: 0,
            has_riders: !values.is_empty(),
            words: fetched.first().map_or(0, |values| values.stride),
            is_whole,
            from: keys.place(),
            to: keys.place(),
            riders_from: indices.place(),
            riders_to: indices.place(),
            values_from: first_fetched.place(),
            values_to: first_fetched.place(),
            capacity: live.capacity,
            stretches: live.capacity.div_ceil(TILE).min(MOST_STRETCHES),
            shift: 0,
            flip: if descending { u32::MAX } else { 0 },
            numbers_riders: rider.is_none().into(),
        };
        if is_whole {
            self.work_in_place();
            self.add([1; 3], scatter)?;
        } else {
            let sorted = spare_for(first_fetched);
            (scatter.sorted_values, scatter.values_to) = (sorted.port(), sorted.place());
            let keys = [keys, self.scratch("keys", live.capacity, 1)?];
            let other_riders = self.scratch("riders", room(scatter.has_riders), 1)?;
            self.sort_by_digits(scatter, keys, [rider.unwrap_or(indices), other_riders])?;
            if !fetched.is_empty() {
                self.move_elements(live, [sorted, first_fetched], None)?;
            }
        }
        for &values in fetched.iter().skip(1) {
            self.move_elements(live, [values, spare_for(values)], Some(indices))?;
            self.move_elements(live, [spare_for(values), values], None)?;
        }
        Ok(())
    }

    /// The passes go to and fro, and their even number leaves keys and riders where they began.
    fn sort_by_digits(
        &mut self,
        scatter: kernels::SortScatter<Input>,
        mut keys: [Column; 2],
        mut riders: [Column; 2],
    ) -> Result<(), Fault> {
        let kernels::SortScatter {
            counter,
            kind,
            operation,
            capacity,
            stretches,
            flip,
            ..
        } = scatter;
        let histogram = self
            .scratch("histogram", (stretches + 1) << DIGIT_BITS, 1)?
            .port();
        for shift in (0..u32::BITS).step_by(DIGIT_BITS as usize) {
            if shift == DIGIT_BITS {
                self.work_in_place();
            }
            let (source, from) = (keys[0].port(), keys[0].place());
            let count = kernels::SortCount {
                counter,
                keys: source,
                histogram,
                kind,
                operation,
                from,
                capacity,
                stretches,
                shift,
                flip,
            };
            self.add([stretches, 1, 1], count)?;
            let starts = kernels::SortStarts {
                counter,
                histogram,
                kind: 0,
                operation,
                capacity,
                stretches,
            };
            self.add([1 << DIGIT_BITS, 1, 1], starts)?;
            let scatter = kernels::SortScatter {
                starts: histogram,
                keys: source,
                sorted_keys: keys[1].port(),
                riders: riders[0].port(),
                sorted_riders: riders[1].port(),
                from,
                to: keys[1].place(),
                riders_from: riders[0].place(),
                riders_to: riders[1].place(),
                shift,
                numbers_riders: if shift == 0 {
                    scatter.numbers_riders
                } else {
                    0
                },
                ..scatter
            };
            self.add([stretches, 1, 1], scatter)?;
            keys.reverse();
            riders.reverse();
        }
        Ok(())
    }
}
