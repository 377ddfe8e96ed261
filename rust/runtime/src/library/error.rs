//! Why a library stage is refused.

use super::grid::MAX_COORDINATE;
use super::mesh::MAX_ON_DEVICE;
use super::query::MAX_TURNS;
use crate::{TextureKind, TextureShape};

crate::causes! {
    LibraryError {
        InvalidParameter {
            #[error("input shares the counter {counter} with {leader}, which took it first; compact only {leader}, and the others move with it")]
            NotLeader { counter: String, leader: String },
            #[error("the output is in step with the other buffers of {0} only if it is also the input")]
            OutOfStep(String),
            #[error("its agents have 3D positions, so box must be an AABB")]
            FlatBox,
            #[error("field \"{name}\" has {values} values, but there are {keys} keys")]
            UnevenValues { name: String, values: usize, keys: usize },
            #[error("the output's counter must be neither input nor flags")]
            CounterInUse,
            #[error("bounds must lie within {MAX_COORDINATE:e} and have no negative size, but got position {origin:?} and size {size:?}")]
            BadBounds { origin: [f32; 3], size: [f32; 3] },
            #[error("wrap needs bounds with a size, but theirs is {0:?}")]
            WrapWithoutBounds([f32; 3]),
            #[error("size must leave 2 samples on each axis inside a margin of {margin}, but it is {size:?}")]
            WideMargin { margin: u32, size: [u32; 3] },
            #[error("size is {size:?}, which is {samples} samples, but field ({field}) {holds}")]
            FieldSize { size: [u32; 3], samples: u64, field: String, holds: String },
            #[error("{role} must be a {kind} texture with a format that is no integer one, but it is {texture}")]
            FieldTexture { role: &'static str, kind: TextureKind, texture: TextureShape },
            #[error("grid_size, or the texture's size, must leave 2 samples on each axis inside a margin of {margin}, but it is {size:?}")]
            SmallGrid { margin: u32, size: [u32; 2] },
            #[error("grid_size is {size:?}, which is {count} samples, but {input} {holds}")]
            GridSize { size: [u32; 2], count: usize, input: String, holds: String },
            #[error("MODE_ON_DEVICE has room for {MAX_ON_DEVICE} vertices and as many triangles, but a buffer has room for {0}")]
            TooLargeForDevice(u32),
            #[error("a size of {0:?} is past the limit of {1} samples")]
            TooManySamples([u32; 3], u64),
            #[error("output must be a texture")]
            NoTexture,
            #[error("output ({name}) {problem}")]
            UnfitOutput { name: String, problem: String },
            #[error("a ray can go round a wrapped world {MAX_TURNS} times, but this one does {0} times")]
            LongRay(f32),
        }
        OutOfMemory {
            #[error("this surface needs a max_triangles of {needed}, but it is {max_triangles}")]
            TooManyTriangles { needed: u32, max_triangles: u32 },
        }
        InvalidData {
            #[error("vertex {index} is {position:?}, which is not finite")]
            NotFinite { index: usize, position: [f32; 3] },
            #[error("the height at {at:?} is {height}, which is not finite")]
            BadHeight { at: [u32; 2], height: f32 },
            #[error("the index {index} is out of range, as there are {vertices} vertices")]
            StrayIndex { index: i32, vertices: usize },
            #[error("there are {0} indices, which is no whole number of triangles")]
            LooseIndices(usize),
            #[error("there are {0} vertices and no indices, which is no whole number of triangles")]
            LooseVertices(usize),
        }
    }
}
