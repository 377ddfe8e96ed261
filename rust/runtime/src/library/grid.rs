//! The neighbour grid: how space is cut into cells, and the passes that fill them.

use std::sync::Arc;

use super::column::{Column, Number, Role};
use super::moves::counted_with;
use super::recipe::words;
use super::{Algorithm, Offer, Recipe};
use crate::data::{Layout, Value, pack};
use crate::library::error::LibraryError;
use crate::library::linear;
use crate::{Fault, Handle, Reshape, ResourceId, Shapes, State, kernels};

pub const GRID_OFFER: Offer = Offer {
    name: "grid",
    blocks: &["GridCells", "GridEntries"],
    class: "ComputeGrid",
    lists_agents: true,
};

/// The layouts of those ports: a `GridShape` and then each cell's start, and the `GridEntry`s.
fn port_layouts() -> [Arc<Layout>; 2] {
    [
        Layout {
            offset: 96,
            ..words()
        },
        Layout::floats(4),
    ]
    .map(Arc::new)
}

/// Its square must be a normal float.
const RADII: std::ops::RangeInclusive<f32> = 1e-18..=1e18;
pub(crate) const MAX_COORDINATE: f32 = 1e30;
/// The most agents that `grid_small.glsl` can take.
const MOST_AGENTS_IN_ONE_GROUP: u32 = 1024;
const CELLS_PER_AGENT: f64 = 2.0;
const LEAST_CELLS: f64 = 64.0;
/// The cells to a radius, along a row and across rows. Finer cells hug the sphere more closely,
/// but each row costs a look-up.
const SUBDIVISIONS: [[f64; 2]; 3] = [[8.0, 2.0], [4.0, 1.0], [2.0, 1.0]];

#[derive(Clone, Copy, Debug)]
pub struct GridSettings {
    pub radius: f32,
    pub origin: [f32; 3],
    pub size: [f32; 3],
    pub wrap: bool,
}

/// The agents that a grid and its queries hold.
#[derive(Clone, Debug)]
pub struct Agents {
    pub buffer: ResourceId,
    pub position_field: String,
    /// Unless this is empty, only those count that have `filter_value` in it.
    pub filter_field: String,
    pub filter_value: i64,
}

#[derive(Debug)]
pub struct Grid {
    pub agents: Agents,
    pub reorder: bool,
    pub settings: GridSettings,
    /// The buffers for [`GRID_OFFER`].
    pub ports: [ResourceId; 2],
}

#[derive(Clone, Copy, Debug)]
struct Axis {
    /// The cells of the table. Space has more, and those share them.
    cells: u32,
    inverse_cell: f32,
    period: f32,
    reach: f32,
}

impl GridSettings {
    pub fn check(&self) -> Result<(), Fault> {
        let Self {
            radius,
            origin,
            size,
            ..
        } = self;
        if !RADII.contains(radius) {
            let (least, most) = RADII.into_inner();
            return Err(Fault::must_be(
                "radius",
                format_args!("from {least:e} to {most:e}"),
                radius,
            ));
        }
        let is_sane = |x: &f32| x.abs() <= MAX_COORDINATE;
        if !origin.iter().chain(size).all(is_sane) || size.iter().any(|side| *side < 0.0) {
            return Err(LibraryError::BadBounds {
                origin: *origin,
                size: *size,
            }
            .into());
        }
        Ok(())
    }

    fn axes(&self, dimensions: usize, agents: u32) -> [Axis; 3] {
        let agents = f64::from(agents);
        let subdivided = SUBDIVISIONS
            .iter()
            .map(|split| self.divide(dimensions, *split, f64::MAX));
        let is_full = |axes: &[Axis; 3]| {
            axes.iter()
                .map(|axis| f64::from(axis.cells))
                .product::<f64>()
                <= agents / 2.0
        };
        let budget = (agents * CELLS_PER_AGENT).max(LEAST_CELLS);
        subdivided
            .into_iter()
            .find(is_full)
            .unwrap_or_else(|| self.divide(dimensions, [1.0; 2], budget))
    }

    /// Cuts space into cells, and folds them onto a table of at most `budget`.
    fn divide(&self, dimensions: usize, split: [f64; 2], mut budget: f64) -> [Axis; 3] {
        let radius = f64::from(self.radius);
        let is_unbounded = self.size[..dimensions].iter().all(|side| *side == 0.0);
        let mut wanted: [_; 3] = std::array::from_fn(|axis| {
            let size = f64::from(self.size[axis]);
            let extent = f64::from(self.origin[axis]).abs() + size;
            // Cells must stay wider than what rounding moves a wrapped position by, and their
            // numbers within an int.
            let width =
                (radius / split[axis.min(1)]).max(extent * if self.wrap { 1e-6 } else { 2e-9 });
            let cells = match (is_unbounded, self.wrap) {
                _ if axis >= dimensions => 0.0,
                (true, _) => f64::from(u32::MAX),
                _ if size == 0.0 => 0.0,
                (_, true) => (size / width).floor().max(1.0),
                // A margin keeps the two borders, which meet in the table, out of each other's reach.
                (_, false) => ((size + radius) / width).ceil() + 1.0,
            };
            (axis, cells, width, extent)
        });
        wanted.sort_by(|a, b| a.1.total_cmp(&b.1));

        let flat = Axis {
            cells: 1,
            inverse_cell: 0.0,
            period: 0.0,
            reach: 0.0,
        };
        let mut axes = [flat; 3];
        for (rank, (axis, cells, width, extent)) in
            wanted.into_iter().enumerate().filter(|(_, w)| w.1 > 0.0)
        {
            let share = budget.powf(1.0 / (3 - rank) as f64).floor().max(1.0);
            // An odd count spreads agents that stand at round coordinates.
            let table = if cells <= share {
                cells
            } else {
                share - (share + 1.0) % 2.0
            };
            budget /= table;
            let period = if self.wrap { self.size[axis] } else { 0.0 };
            let (inverse_cell, slack) = match self.wrap {
                // A whole number of tables must fill the world.
                true => (
                    (cells / table).floor() * table / f64::from(period),
                    extent * 6e-7,
                ),
                false => (1.0 / width, 0.0),
            };
            axes[axis] = Axis {
                cells: table as u32,
                inverse_cell: inverse_cell.min(1e30) as f32,
                period,
                reach: (radius * (1.0 + 1e-6) + slack) as f32,
            };
        }
        axes
    }
}

impl Grid {
    /// The buffers of a grid that has not been built, and so holds no agent.
    pub fn new_ports(state: &mut State) -> [Handle; 2] {
        let layouts = port_layouts();
        std::array::from_fn(|port| {
            state.new_typed_buffer(GRID_OFFER.blocks[port], layouts[port].clone(), 0)
        })
    }
}

impl Agents {
    fn role(&self) -> Role {
        Role("agents", self.buffer)
    }

    pub(super) fn positions(&self, recipe: &Recipe) -> Result<(Column, Number), Fault> {
        recipe.numbers(
            self.role(),
            Some(&self.position_field),
            "positions of type vec2, vec3 or vec4",
            |number| number.scalar.is_float() && number.components > 1,
        )
    }

    /// The `wanted` argument of `passes_filter()` in `tile.glslinc`.
    pub(super) fn filter(&self, recipe: &Recipe) -> Result<[u32; 3], Fault> {
        if self.filter_field.is_empty() || recipe.is_void(self.role()) {
            return Ok([0; 3]);
        }
        let (column, number) = recipe.integers(self.role(), &self.filter_field)?;
        let mut value = [0; 4];
        pack(&number.ty(), &Value::Int(self.filter_value), &mut value)
            .map_err(|error| Fault::from(error).at("filter_value"))?;
        Ok([column.first, column.stride, u32::from_le_bytes(value)])
    }
}

impl Algorithm for Grid {
    fn indexes(&self) -> Option<(ResourceId, ResourceId)> {
        Some((self.agents.buffer, self.ports[1]))
    }

    fn reorders(&self, shapes: &dyn Shapes, buffer: ResourceId) -> bool {
        self.reorder && counted_with(shapes, self.agents.buffer).contains(&buffer)
    }

    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let (positions, number) = self.agents.positions(recipe)?;
        let (filter, live) = (
            self.agents.filter(recipe)?,
            recipe.live(self.agents.buffer)?,
        );
        let dimensions = number.components.min(3) as usize;
        let settings = self.settings;
        settings.check()?;
        if settings.wrap && settings.size[..dimensions].iter().all(|side| *side == 0.0) {
            return Err(LibraryError::WrapWithoutBounds(settings.size).into());
        }
        let axes = settings.axes(dimensions, live.capacity);
        // As `STARTS` in `grid_build.glslinc`.
        let starts = axes.iter().map(|axis| axis.cells).product::<u32>() + 3;

        for ((buffer, layout), count) in self
            .ports
            .into_iter()
            .zip(port_layouts())
            .zip([starts, live.capacity])
        {
            if recipe.shape(buffer)?.count() != count as usize {
                recipe.fit(buffer, Reshape::Retype(layout, count as usize))?;
            }
            recipe.overwrite(buffer);
        }
        let cells = recipe.elements(Role("cells", self.ports[0]))?;
        let inverse = |axis: Axis| {
            if axis.period > 0.0 {
                axis.period.recip().min(1e30)
            } else {
                0.0
            }
        };
        macro_rules! arguments {
            ($kernel:ident { $($own:tt)* }) => {
                kernels::$kernel {
                    counter: live.counter.into(),
                    agents: positions.port(),
                    grid_cells: cells.port(),
                    grid_entries: self.ports[1].into(),
                    origin: settings.origin,
                    radius: settings.radius,
                    period: axes.map(|axis| axis.period),
                    capacity: live.capacity,
                    inverse_period: axes.map(inverse),
                    components: number.components,
                    inverse_cell: axes.map(|axis| axis.inverse_cell),
                    reach: axes.map(|axis| axis.reach),
                    cells: axes.map(|axis| axis.cells),
                    from: positions.place(),
                    wanted: filter,
                    $($own)*
                }
            };
        }
        let is_small = live.capacity <= MOST_AGENTS_IN_ONE_GROUP;
        if is_small && !self.reorder {
            return recipe.add([1; 3], arguments!(GridSmall {}));
        }
        let arrivals = recipe.scratch("arrivals", live.capacity, 2)?.port();
        let keys = recipe.scratch("placed", live.capacity, 1)?;
        let placed = keys.port();
        let [clear, count, place, order, key, keep] = [0, 1, 2, 3, 4, 5].map(|pass| {
            arguments!(Grid {
                arrivals,
                placed,
                pass
            })
        });
        if self.reorder {
            // The sort is stable, so the order is the same everywhere, however full a cell is.
            let moved = recipe.moved_with(self.agents.role())?;
            recipe.add_for_each(live, key)?;
            recipe.sort((keys, Number::UINT), &moved, live, false)?;
        }
        if is_small {
            return recipe.add([1; 3], arguments!(GridSmall {}));
        }
        recipe.add(linear(starts), clear)?;
        recipe.add_for_each(live, count)?;
        recipe.sum_up(cells, starts)?;
        if self.reorder {
            return recipe.add_for_each(live, keep);
        }
        recipe.add_for_each(live, place)?;
        recipe.add_for_each(live, order)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_ports_are_laid_out_as_the_shader_declares_them() {
        let code = crate::BuiltInForm::plain(kernels::BuiltIn::Grid)
            .bytecode(false)
            .unwrap();
        for (name, stated) in GRID_OFFER.blocks.iter().zip(port_layouts()) {
            let port = &code.signature.ports[code.signature.port(name).unwrap()];
            let declared = port.layout.as_ref().unwrap();
            assert_eq!(
                (stated.offset, stated.stride),
                (declared.offset, declared.stride)
            );
        }
    }

    fn magnitude(least: f32, most: f32) -> impl Strategy<Value = f32> {
        (least..most).prop_map(|exponent| 10_f32.powf(exponent))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_table_is_bounded_and_tiles_a_wrapped_world(
            radius in magnitude(-9.0, 9.0),
            size in [magnitude(-6.0, 12.0), magnitude(-6.0, 12.0), magnitude(-6.0, 12.0)],
            (wrap, dimensions, agents) in (any::<bool>(), 2..=3_usize, magnitude(0.0, 8.0)),
        ) {
            let axes = GridSettings { radius, origin: [0.0; 3], size, wrap }.axes(dimensions, agents as u32);
            let cells: f64 = axes.iter().map(|axis| f64::from(axis.cells)).product();
            prop_assert!(cells >= 1.0 && cells <= (f64::from(agents) * CELLS_PER_AGENT).max(LEAST_CELLS));
            for axis in axes.iter().filter(|axis| axis.period > 0.0) {
                let tables = f64::from(axis.period) * f64::from(axis.inverse_cell) / f64::from(axis.cells);
                prop_assert!((tables / tables.round() - 1.0).abs() < 1e-7, "{axis:?}");
            }
        }
    }
}
