//! What kernels read and write.

mod adopt;
mod buffer;
mod claim;
mod common;
mod counter;
mod fit;
mod live;
mod mipmaps;
mod read;
mod shape;
mod texture;
mod write;

pub use buffer::unsigned;
pub use claim::Claim;
pub use common::*;
pub use fit::*;
pub use live::*;
pub use read::*;
pub use shape::*;
pub use texture::*;
