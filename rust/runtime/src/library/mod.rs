//! The library stages, as lists of dispatches of built-in kernels.

mod column;
mod compact;
mod grid;
mod noise;
mod noise_image;
mod recipe;
mod scan;
mod sort;
mod source;

pub use compact::Compact;
pub use grid::{GRID_PORTS, Grid, GridSettings};
pub use noise::{Lattice, Noise, NoiseSettings};
pub use noise_image::{Finish, NoiseImage};
pub use recipe::{Algorithm, Passes, Recipe, Workspace};
pub use scan::{Operation, Reduce, Scan};
pub use sort::Sort;
pub use source::BuiltIn;

/// These two are those of `tile.glslinc`.
pub const THREADS: u32 = 128;
pub const TILE: u32 = 2048;
