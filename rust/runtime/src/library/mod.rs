//! The library stages, as recordings of built-in kernels.

mod append;
mod column;
mod compact;
mod cubes;
pub(crate) mod error;
mod find;
mod grid;
mod height_field;
mod index;
mod isosurface;
mod kernel;
mod mesh;
mod moves;
mod noise;
mod noise_image;
mod query;
mod recipe;
mod scan;
mod sort;
mod tail;
mod texels;
mod texture_copy;
mod trial;
mod update;

pub use append::Append;
pub use compact::Compact;
pub use cubes::CASE_WORDS;
pub use find::Find;
pub use grid::{Agents, GRID_OFFER, Grid, GridSettings};
pub use height_field::{HeightField, HeightGrid, HeightInputs};
pub use index::{INDEX_OFFER, Index};
pub use isosurface::{
    Isosurface, RUNS_IN_A_GROUP, SAMPLES_IN_A_RUN, SURFACE_OFFER, SurfaceSettings,
};
pub use kernel::Shown;
pub use mesh::{
    DeviceMesh, Mesh, MeshBuffers, MeshData, MeshReceiver, MeshSource, MeshTaker, Triangles,
};
pub use noise::{Lattice, NOISE_PATCH, Noise, NoiseSettings, check_period};
pub use noise_image::{Finish, NoiseImage};
pub use query::{Matches, Probe, Query};
pub use recipe::{Algorithm, Composed, Missing, Recipe, words};
pub use scan::{Reduce, Reduction, Scan};
pub use sort::{DIGIT_BITS, Sort};
pub use texture_copy::TextureCopy;
pub use trial::Trial;
pub use update::Update;

/// These two are those of `tile.glslinc`.
pub const THREADS: u32 = 128;
pub const TILE: u32 = 2048;

/// The workgroups for this many invocations along x.
fn linear(invocations: u32) -> [u32; 3] {
    [invocations.div_ceil(THREADS), 1, 1]
}

/// What a stage fills for the kernels that take it: ports that its include file declares.
#[derive(Debug, PartialEq)]
pub struct Offer {
    /// The port of a kernel that takes the stage, unless the kernel has several.
    pub name: &'static str,
    /// The names of the blocks. A kernel's other stages of the kind have `_name` after each.
    pub blocks: &'static [&'static str],
    pub class: &'static str,
}
