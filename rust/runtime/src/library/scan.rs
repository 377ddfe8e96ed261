//! Running sums and reductions: tiles are combined level by level, in separate dispatches.

use std::sync::Arc;

use super::column::{Column, Number, Role};
use super::recipe::Live;
use super::{Algorithm, Recipe, TILE};
use crate::kernels::BuiltIn;
use crate::{
    BuiltInForm, Bytecode, Fault, MAX_PUSH_CONSTANT_BYTES, Operation, Reshape, ResourceId, Shapes,
    kernels,
};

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

/// One dispatch of the scan's kernel whose result is known, for trying a device with.
pub struct KnownScan {
    pub code: Arc<Bytecode>,
    /// Each port's binding and contents.
    pub ports: Vec<(u32, Vec<u32>)>,
    pub push_constants: [u8; MAX_PUSH_CONSTANT_BYTES],
    pub groups: u32,
    /// The port that gets the sums, and what they are.
    pub output: usize,
    pub expected: Vec<u32>,
}

impl KnownScan {
    /// Runs glslang, so it is for the compile threads.
    pub fn new() -> Result<Self, Fault> {
        let groups = 16;
        let constants = vec![Number::UINT.kind(), Reduction::Sum as u32];
        let code = BuiltInForm {
            constants,
            ..BuiltInForm::plain(BuiltIn::Scan)
        }
        .bytecode()?;
        let (count, signature) = (groups * TILE, &code.signature);
        let numbers = Vec::from_iter((0..count).map(|index| index.wrapping_mul(0x9E37_79B9) >> 24));
        let mut expected = numbers.clone();
        for tile in expected.chunks_mut(TILE as usize) {
            (1..tile.len()).for_each(|index| tile[index] += tile[index - 1]);
        }
        let ports = signature.ports.iter().map(|info| {
            let words = match info.name.as_str() {
                "counter" => vec![count; 4],
                "source" => numbers.clone(),
                _ => vec![0; count as usize],
            };
            (info.port.binding, words)
        });
        let mut push_constants = [0; MAX_PUSH_CONSTANT_BYTES];
        for member in code
            .interface()
            .push_constants
            .iter()
            .flat_map(|push| &push.block.members)
        {
            let words: &[u32] = match member.name.as_str() {
                "from" | "to" => &[0, 1],
                "capacity" => &[count],
                _ => &[1],
            };
            let bytes = bytemuck::cast_slice(words);
            push_constants[member.offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        Ok(Self {
            ports: ports.collect(),
            output: signature.port("target")?,
            code,
            push_constants,
            groups,
            expected,
        })
    }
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

    /// `to` may be the level's own column.
    pub(super) fn scan(&mut self, level: Level, to: Column, inclusive: bool) -> Result<(), Fault> {
        let carries = if level.tiles() > 1 {
            let above = self.level_above(level)?;
            self.scan(above, above.column, false)?;
            above.column.buffer
        } else {
            self.all(0)?.counter
        };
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

impl Algorithm for Reduce {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let (input, output) = (Role("input", self.input), Role("output", self.output));
        let (from, number) = recipe.numbers(input, Some(&self.field), NUMBERS, |_| true)?;
        let live = recipe.live(self.input)?;
        recipe.check_apart(output, input)?;
        let to = recipe.fit_numbers(output, number, 1)?;
        if recipe.preview.counter_of(self.output) != Some(live.counter) {
            recipe.push(Operation::ReviveAll(self.output));
        }
        recipe.reduce(Level::new(from, number, self.operation, live), to)?;
        recipe.settle_counter(self.output, &[])
    }
}
