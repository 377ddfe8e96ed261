//! The library stages, as recordings of built-in kernels.

mod append;
mod column;
mod compact;
mod cubes;
mod find;
mod flow;
mod grid;
mod isosurface;
mod mesh;
mod noise;
mod noise_image;
mod query;
mod recipe;
mod scan;
mod sort;
mod texture_copy;

pub use append::{Append, count_overflow};
pub use compact::Compact;
pub use cubes::CASE_WORDS;
pub use find::Find;
pub use flow::{FLOW_OFFER, Flow, FlowArea};
pub use grid::{GRID_OFFER, Grid, GridSettings};
pub use isosurface::{
    Isosurface, RUNS_IN_A_GROUP, SAMPLES_IN_A_RUN, SURFACE_OFFER, SurfaceSettings,
};
pub use mesh::{DeviceMesh, Mesh, MeshBuffers, MeshReceiver, Triangles, TrianglesTaker};
pub use noise::{Lattice, NOISE_PATCH, Noise, NoiseSettings};
pub use noise_image::{Finish, NoiseImage};
pub use query::{Matches, Probe, Query};
pub use recipe::{Algorithm, Composed, Missing, Recipe};
pub use scan::{Reduce, Reduction, Scan};
pub use sort::Sort;
pub use texture_copy::TextureCopy;

/// These two are those of `tile.glslinc`.
pub const THREADS: u32 = 128;
pub const TILE: u32 = 2048;

/// Ports that an include file declares, and that a stage fills for the kernels after it.
#[derive(Debug, PartialEq)]
pub struct Offer {
    pub ports: &'static [&'static str],
    /// These two are for messages.
    pub include: &'static str,
    pub class: &'static str,
}

pub const OFFERS: [&Offer; 2] = [&GRID_OFFER, &FLOW_OFFER];
