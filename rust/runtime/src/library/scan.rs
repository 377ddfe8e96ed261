//! Running sums and reductions: tiles are combined level by level, in separate dispatches.

use super::column::{Column, Number, Role};
use super::recipe::Live;
use super::{Algorithm, Recipe, TILE};
use crate::{Fault, Operation, Reshape, ResourceId, Shapes, TextureShape, kernels, quoted};

const NUMBERS: &str = "floats, ints or uints, or vectors of them";
/// Three levels of tiles hold 2^33 elements.
const LEVELS: [&str; 2] = ["tile totals", "totals of tile totals"];
/// Up to this many, each workgroup adds up the tiles before its own. Past it, a dispatch for that reads less.
const MOST_UNSUMMED_TILES: u32 = 512;
/// A texture's texels are first combined down this many rows, so that no copy of it is needed.
const BAND_ROWS: u32 = 32;

/// The `OPERATION` of `number.glslinc`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reduction {
    #[default]
    Sum,
    Min,
    Max,
    /// How many are not zero.
    Count,
}

#[derive(Debug)]
pub struct Scan {
    pub input: ResourceId,
    pub output: ResourceId,
    pub inclusive: bool,
}

#[derive(Debug)]
pub struct Reduce {
    pub input: ResourceId,
    pub field: String,
    pub operation: Reduction,
    pub output: ResourceId,
}

/// Numbers to combine: the input itself, or the totals of the level below.
#[derive(Clone, Copy)]
pub(super) struct Level {
    column: Column,
    number: Number,
    operation: Reduction,
    live: Live,
    depth: u32,
}

impl Level {
    pub fn new(column: Column, number: Number, operation: Reduction, live: Live) -> Self {
        Self {
            column,
            number,
            operation,
            live,
            depth: 0,
        }
    }

    fn span(&self) -> u32 {
        TILE.pow(self.depth)
    }

    fn tiles(&self) -> u32 {
        self.live.capacity.div_ceil(self.span()).div_ceil(TILE)
    }
}

impl Recipe<'_, '_> {
    fn reduce_tiles(&mut self, level: Level, to: Column) -> Result<(), Fault> {
        self.add(
            [level.tiles().max(1), level.number.components, 1],
            kernels::Reduce {
                counter: level.live.counter.into(),
                source: level.column.port(),
                target: to.port(),
                kind: level.number.kind(),
                operation: level.operation as u32,
                from: level.column.place(),
                to: to.place(),
                capacity: level.live.capacity,
                span: level.span(),
            },
        )
    }

    fn level_above(&mut self, level: Level) -> Result<Level, Fault> {
        let column = self.scratch(
            LEVELS[level.depth as usize],
            level.tiles(),
            level.number.components,
        )?;
        self.reduce_tiles(level, column)?;
        let (number, operation) = match level.operation {
            Reduction::Count => (Number::UINT, Reduction::Sum),
            operation => (level.number, operation),
        };
        Ok(Level {
            column,
            number,
            operation,
            depth: level.depth + 1,
            ..level
        })
    }

    pub(super) fn reduce(&mut self, mut level: Level, to: Column) -> Result<(), Fault> {
        while level.tiles() > 1 {
            level = self.level_above(level)?;
        }
        self.reduce_tiles(level, to)
    }

    /// What `carry.glslinc` takes: each tile's total, and whether those have been summed up.
    pub(super) fn carries(&mut self, level: Level) -> Result<(ResourceId, bool), Fault> {
        if level.tiles() <= 1 {
            return Ok((self.all(0)?.counter, false));
        }
        let (above, are_many) = (
            self.level_above(level)?,
            level.tiles() > MOST_UNSUMMED_TILES,
        );
        if are_many {
            self.scan(above, above.column, false)?;
        }
        Ok((above.column.buffer, are_many))
    }

    /// `to` may be the level's own column.
    fn scan(&mut self, level: Level, to: Column, inclusive: bool) -> Result<(), Fault> {
        let (carries, are_summed) = self.carries(level)?;
        self.add(
            [level.tiles(), level.number.components, 1],
            kernels::Scan {
                counter: level.live.counter.into(),
                source: level.column.port(),
                target: to.port(),
                carries: carries.into(),
                kind: level.number.kind(),
                operation: level.operation as u32,
                from: level.column.place(),
                to: to.place(),
                capacity: level.live.capacity,
                span: level.span(),
                components: level.number.components,
                inclusive: inclusive.into(),
                carries_are_summed: are_summed.into(),
            },
        )
    }

    /// Replaces the first `count` uints of a column with the sums of those before them.
    pub(super) fn sum_up(&mut self, column: Column, count: u32) -> Result<(), Fault> {
        let level = Level::new(column, Number::UINT, Reduction::Sum, self.all(count)?);
        self.scan(level, column, false)
    }
}

impl Algorithm for Scan {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let (input, output) = (Role("input", self.input), Role("output", self.output));
        let (from, number) = recipe.numbers(input, None, NUMBERS, |_| true)?;
        let live = recipe.live(self.input)?;
        recipe.check_not_counter(output, input)?;
        let to = if self.input == self.output {
            recipe.work_in_place();
            from
        } else {
            recipe.fit_numbers(output, number, live.capacity)?
        };
        let counter = recipe.preview.counter_of(self.input);
        if counter.is_none() && recipe.preview.leads(self.output) {
            recipe.push(Operation::ReviveAll(self.output));
        } else if counter != recipe.preview.counter_of(self.output) {
            // With no counter too: one from an earlier input would cut the sums short.
            recipe.fit(self.output, Reshape::Counter(counter))?;
        }
        recipe.scan(
            Level::new(from, number, Reduction::Sum, live),
            to,
            self.inclusive,
        )
    }
}

impl Reduce {
    /// A texture's channels, or the one that `field` names, with some of the combining done.
    fn bands(
        &self,
        recipe: &mut Recipe,
        texture: TextureShape,
    ) -> Result<(Column, Number, Live), Fault> {
        let mut number = Number {
            scalar: texture.format.scalar(),
            components: texture.format.channels() as u32,
        };
        let channels = &["r", "g", "b", "a"][..number.components as usize];
        let channel = channels.iter().position(|name| *name == self.field);
        if channel.is_none() && !self.field.is_empty() {
            let wanted = format_args!("empty or one of {} for {texture}", quoted(channels));
            return Err(Fault::must_be("field", wanted, quoted([&self.field])));
        }
        let input = (Role("input", self.input), texture);
        let (mut column, count) = recipe.texels(input, number, (BAND_ROWS, self.operation))?;
        if let Some(channel) = channel {
            (column.first, number.components) = (channel as u32, 1);
        }
        Ok((column, number, recipe.all(count)?))
    }
}

impl Algorithm for Reduce {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let (input, output) = (Role("input", self.input), Role("output", self.output));
        let (from, number, live) = match recipe.shape_of(input)?.texture() {
            Some(texture) => self.bands(recipe, texture)?,
            None => {
                let (from, number) = recipe.numbers(input, Some(&self.field), NUMBERS, |_| true)?;
                let live = recipe.live(self.input)?;
                recipe.check_apart(output, input)?;
                (from, number, live)
            }
        };
        let to = recipe.fit_numbers(output, number, 1)?;
        if recipe.preview.counter_of(self.output) != Some(live.counter) {
            recipe.push(Operation::ReviveAll(self.output));
        }
        recipe.reduce(Level::new(from, number, self.operation, live), to)?;
        let limiting = recipe.limiting(self.output, &[]);
        recipe.settle_counts(limiting.as_slice(), usize::MAX, 0)
    }
}
