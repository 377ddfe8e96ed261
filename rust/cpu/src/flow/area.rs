//! The part of the ground that a flow field covers, and its cells.

use crate::flow::error::FlowError;
use compute_nodes_runtime::Fault;

pub(crate) const MAX_SIDE: f32 = 4096.0;
pub(crate) const MAX_CELLS: f32 = 2048.0 * 2048.0;

pub const MAX_LAYERS: usize = 64;
/// Their ways take the 128 MiB that every device can bind.
pub(crate) const MAX_CELLS_IN_LAYERS: usize = 1 << 23;

pub(super) fn cells_in_layers([width, height]: [usize; 2], layers: usize) -> Result<usize, Fault> {
    match width * height * layers {
        cells @ ..=MAX_CELLS_IN_LAYERS => Ok(cells),
        cells => Err(FlowError::TooManyLayers { layers, cells }.into()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FlowArea {
    pub origin: [f32; 2],
    pub size: [f32; 2],
    pub cell_size: f32,
}

impl FlowArea {
    /// Refuses a setting that is wrong whatever the others are.
    pub fn check(&self) -> Result<(), Fault> {
        let Self {
            origin,
            size,
            cell_size,
        } = self;
        if !(1e-6..=1e9).contains(cell_size) {
            return Err(Fault::must_be("cell_size", "from 1e-6 to 1e9", cell_size));
        }
        match origin.iter().chain(size).all(|side| side.abs() <= 1e12)
            && size.iter().all(|side| *side >= 0.0)
        {
            true => Ok(()),
            false => Err(FlowError::BadBounds {
                origin: *origin,
                size: *size,
            }
            .into()),
        }
    }

    /// How many cells it has on each axis.
    pub fn cells(&self) -> Result<[usize; 2], Fault> {
        // Rounding alone must not add a cell.
        let [width, height] = self
            .size
            .map(|side| (side / self.cell_size * (1.0 - 1e-6)).ceil());
        if width * height == 0.0 {
            return Err(FlowError::NoBounds.into());
        }
        if width.max(height) > MAX_SIDE || width * height > MAX_CELLS {
            return Err(FlowError::TooManyCells { width, height }.into());
        }
        Ok([width as usize, height as usize])
    }

    pub(super) fn in_cells(&self, place: [f32; 2]) -> [f32; 2] {
        [0, 1].map(|axis| (place[axis] - self.origin[axis]) / self.cell_size)
    }
}
