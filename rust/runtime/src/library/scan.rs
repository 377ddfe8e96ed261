//! Running sums and reductions: tiles are combined level by level, in separate dispatches.

use super::column::{Column, Number, Role};
use super::recipe::{Live, Pass, uint};
use super::{Algorithm, Recipe, TILE};
use crate::data::Value;
use crate::{BuiltIn, Fault, Fit, ResourceId, Shapes};

const NUMBERS: &str = "floats, ints or uints, or vectors of them";
/// Three levels of tiles hold 2^33 elements.
const LEVELS: [&str; 2] = ["tile totals", "totals of tile totals"];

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

    fn parameters(&self, to: Column) -> Vec<Value> {
        vec![
            self.column.value(),
            to.value(),
            uint(self.live.capacity),
            uint(self.span()),
        ]
    }
}

impl Recipe<'_, '_> {
    fn reduce_tiles(&mut self, level: Level, to: Column) -> Result<(), Fault> {
        self.add(Pass {
            kernel: &BuiltIn::REDUCE,
            constants: &[level.number.kind(), level.operation as u32],
            ports: &[level.live.counter, level.column.buffer, to.buffer],
            parameters: &level.parameters(to),
            groups: [level.tiles().max(1), level.number.components, 1],
        })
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

    /// `to` may be the level's own column.
    pub(super) fn scan(&mut self, level: Level, to: Column, inclusive: bool) -> Result<(), Fault> {
        let carries = if level.tiles() > 1 {
            let above = self.level_above(level)?;
            self.scan(above, above.column, false)?;
            above.column.buffer
        } else {
            self.all(0)?.counter
        };
        let mut parameters = level.parameters(to);
        parameters.extend([uint(level.number.components), uint(inclusive.into())]);
        self.add(Pass {
            kernel: &BuiltIn::SCAN,
            constants: &[level.number.kind(), level.operation as u32],
            ports: &[level.live.counter, level.column.buffer, to.buffer, carries],
            parameters: &parameters,
            groups: [level.tiles(), level.number.components, 1],
        })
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
        // With no counter too: one from an earlier input would cut the sums short.
        let counter = recipe.preview.counter_of(self.input);
        if counter != recipe.preview.counter_of(self.output) {
            recipe.fit(self.output, Fit::Counter(counter))?;
        }
        recipe.scan(
            Level::new(from, number, Reduction::Sum, live),
            to,
            self.inclusive,
        )
    }
}

impl Algorithm for Reduce {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let (input, output) = (Role("input", self.input), Role("output", self.output));
        let (from, number) = recipe.numbers(input, Some(&self.field), NUMBERS, |_| true)?;
        let live = recipe.live(self.input)?;
        recipe.check_apart(output, input)?;
        let to = recipe.fit_numbers(output, number, 1)?;
        recipe.reduce(Level::new(from, number, self.operation, live), to)
    }
}
