//! Keeps the elements that are flagged, in their order.

use super::column::{Column, Number, Role};
use super::moves::counted_with;
use super::recipe::Live;
use super::scan::Level;
use super::{Algorithm, Recipe, Reduction, TILE};
use crate::library::error::LibraryError;
use crate::{Fault, Populations, ResourceId, Shapes, kernels};

/// How many columns `compact.glslinc` moves at once.
const MOST_COLUMNS: usize = 4;
/// Columns share their scratch memory up to the 128 MiB that every device can bind.
const MOST_SHARED_WORDS: u64 = 1 << 25;
/// Tiles are shared by several workgroups until there are about this many.
const ENOUGH_GROUPS: u32 = 1024;

#[derive(Debug)]
pub struct Compact {
    pub input: ResourceId,
    pub flags: ResourceId,
    /// It is given a counter if it has none.
    pub output: ResourceId,
}

/// The flags, and how many of them are alive.
#[derive(Clone, Copy)]
struct Marks {
    column: Column,
    number: Number,
    live: Live,
}

/// The columns of one dispatch. One that is not used repeats the first, with no words.
struct Batch {
    columns: [Column; MOST_COLUMNS],
    words: [u32; MOST_COLUMNS],
}

impl Batch {
    fn of(columns: &[Column]) -> Self {
        Self {
            columns: std::array::from_fn(|n| *columns.get(n).unwrap_or(&columns[0])),
            words: std::array::from_fn(|n| columns.get(n).map_or(0, |column| column.stride)),
        }
    }

    fn all(mut columns: &[Column], capacity: u32) -> Vec<Self> {
        let fits = |columns: &[Column]| {
            let words: u64 = columns.iter().map(|column| u64::from(column.stride)).sum();
            words * u64::from(capacity) <= MOST_SHARED_WORDS
        };
        let mut batches = Vec::new();
        while !columns.is_empty() {
            let length = (2..=columns.len().min(MOST_COLUMNS)).rfind(|n| fits(&columns[..*n]));
            let (batch, rest) = columns.split_at(length.unwrap_or(1));
            batches.push(Self::of(batch));
            columns = rest;
        }
        batches
    }

    fn width(&self) -> u32 {
        self.words.iter().sum()
    }

    /// Where each column starts when they are packed one after another.
    fn packed_places(&self, capacity: u32) -> [u32; MOST_COLUMNS] {
        std::array::from_fn(|n| self.words[..n].iter().sum::<u32>() * capacity)
    }

    fn groups(&self, capacity: u32) -> [u32; 3] {
        let tiles = capacity.div_ceil(TILE).max(1);
        [
            tiles,
            (ENOUGH_GROUPS / tiles).clamp(1, self.width().div_ceil(2)),
            1,
        ]
    }
}

impl Marks {
    fn carries(self, recipe: &mut Recipe) -> Result<(ResourceId, bool), Fault> {
        recipe.carries(Level::new(
            self.column,
            self.number,
            Reduction::Count,
            self.live,
        ))
    }

    /// With no place given in the target, the columns go there one after another, to be taken back.
    fn pack(
        self,
        recipe: &mut Recipe,
        batch: &Batch,
        (carries, are_summed): (ResourceId, bool),
        (target, place): (Column, Option<u32>),
        summary: ResourceId,
    ) -> Result<(), Fault> {
        let [moved_0, moved_1, moved_2, moved_3] = batch.columns.map(Column::port);
        let [words_0, words_1, words_2, words_3] = batch.words;
        let Live { counter, capacity } = self.live;
        let groups = batch.groups(capacity);
        recipe.add(
            groups,
            kernels::Compact {
                counter: counter.into(),
                carries: carries.into(),
                flags: self.column.port(),
                moved_0,
                moved_1,
                moved_2,
                moved_3,
                packed: target.port(),
                summary: summary.into(),
                kind: self.number.kind(),
                operation: Reduction::Count as u32,
                words_0,
                words_1,
                words_2,
                words_3,
                from: batch.columns.map(|column| column.first),
                to: place.map_or_else(
                    || batch.packed_places(capacity),
                    |place| [place; MOST_COLUMNS],
                ),
                flags_from: self.column.place(),
                capacity,
                parts: groups[1],
                carries_are_summed: are_summed.into(),
                is_in_place: place.is_none().into(),
            },
        )
    }

    fn close_up(
        self,
        recipe: &mut Recipe,
        mut moved: Vec<Column>,
        counter: ResourceId,
    ) -> Result<(), Fault> {
        // Every batch goes by the flags as they were.
        moved.sort_by_key(|column| column.port() == self.column.port());
        let capacity = self.live.capacity;
        let (batches, is_whole) = (Batch::all(&moved, capacity), capacity <= TILE);
        let widest = batches.iter().map(Batch::width).max().filter(|_| !is_whole);
        let packed = recipe.scratch("kept", capacity, widest.unwrap_or(0))?;
        let (summary, carries) = (recipe.scratch("summary", 2, 1)?, self.carries(recipe)?);
        for (index, batch) in batches.iter().enumerate() {
            if !is_whole {
                self.pack(recipe, batch, carries, (packed, None), summary.buffer)?;
            }
            if index == 0 {
                recipe.work_in_place();
            }
            let [moved_0, moved_1, moved_2, moved_3] = batch.columns.map(Column::port);
            let [words_0, words_1, words_2, words_3] = batch.words;
            let groups = if is_whole {
                [1; 3]
            } else {
                batch.groups(capacity)
            };
            recipe.add(
                groups,
                kernels::CompactInPlace {
                    counter: counter.into(),
                    flags: self.column.port(),
                    moved_0,
                    moved_1,
                    moved_2,
                    moved_3,
                    packed: packed.port(),
                    summary: summary.port(),
                    kind: self.number.kind(),
                    operation: Reduction::Count as u32,
                    words_0,
                    words_1,
                    words_2,
                    words_3,
                    is_whole,
                    from: batch.packed_places(capacity),
                    to: batch.columns.map(|column| column.first),
                    flags_from: self.column.place(),
                    capacity,
                    parts: groups[1],
                    sets_count: (index + 1 == batches.len()).into(),
                },
            )?;
        }
        Ok(())
    }
}

impl Compact {
    /// A compaction in place moves all that its counter counts, so it must be that of the leader.
    fn check_leads(&self, recipe: &Recipe, counter: Role) -> Result<(), Fault> {
        let input = recipe.preview.leader_of(self.input);
        let mut sharing = recipe.preview.counted_by(counter.1).into_iter();
        // Flags often take the counter only to have the size of the input.
        let leader = sharing.find(|&other| {
            other == input || other != self.flags && !recipe.is_void(Role("", other))
        });
        if let Some(leader) = leader.filter(|leader| *leader != input) {
            let [leader, counter] = [leader, counter.1].map(|id| recipe.shape(id));
            let (leader, counter) = (&leader?.label, &counter?.label);
            return Err(LibraryError::NotLeader {
                counter: counter.to_string(),
                leader: leader.to_string(),
            }
            .into());
        }
        Ok(())
    }
}

impl Algorithm for Compact {
    fn reorders(&self, shapes: &dyn Shapes, buffer: ResourceId) -> bool {
        match self.input == self.output {
            true => counted_with(shapes, self.input).contains(&buffer),
            false => buffer == self.output,
        }
    }

    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let (input, flags, output) = (
            Role("input", self.input),
            Role("flags", self.flags),
            Role("output", self.output),
        );
        let from = recipe.elements(input)?;
        let (column, number) =
            recipe.numbers(flags, None, "uints, ints, bools or floats", |n| {
                n.components == 1
            })?;
        recipe.check_covers(flags, input)?;
        recipe.shape_of(output)?;
        let leader = recipe.preview.leader_of(self.output);
        if self.output != self.input
            && (leader != self.output || leader == recipe.preview.leader_of(self.input))
        {
            let leader = recipe.shape(leader)?.label.to_string();
            return Err(LibraryError::OutOfStep(leader).into());
        }
        let live = recipe.live(self.input)?;
        let alive = if self.output == self.input {
            live.capacity as usize
        } else {
            0
        };
        let counter = Role(
            "the output's counter",
            recipe.require_counter(leader, alive)?,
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
        let marks = Marks {
            column,
            number,
            live,
        };
        if self.output == self.input {
            self.check_leads(recipe, counter)?;
            let moved = Some(recipe.moved_with(input)?).filter(|moved| !moved.is_empty());
            // An input that is still void has only its count to set.
            return marks.close_up(recipe, moved.unwrap_or(vec![from]), counter.1);
        }
        let (to, carries) = (recipe.elements(output)?, marks.carries(recipe)?);
        // A counter that the input has too must hold until every workgroup has read it.
        let total = match counter.1 == live.counter {
            true => recipe.scratch("summary", 2, 1)?.buffer,
            false => counter.1,
        };
        marks.pack(
            recipe,
            &Batch::of(&[from]),
            carries,
            (to, Some(to.first)),
            total,
        )?;
        if total != counter.1 {
            let one = recipe.all(1)?;
            recipe.move_elements(one, [total, counter.1].map(Column::words), None)?;
        }
        Ok(())
    }
}
