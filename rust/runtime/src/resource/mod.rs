//! What kernels read and write.

mod adopt;
mod buffer;
mod claim;
mod common;
mod counter;
mod error;
mod followers;
mod live;
mod mipmaps;
mod read;
mod reshape;
mod shape;
mod texel_blocks;
mod texture;
mod write;

pub use buffer::unsigned;
pub use claim::Claim;
pub use common::*;
pub use followers::Populations;
pub use live::*;
pub use read::*;
pub use reshape::*;
pub use shape::*;
pub use texel_blocks::TexelBlock;
pub use texture::*;
