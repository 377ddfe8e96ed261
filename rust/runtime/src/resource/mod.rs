//! What kernels read and write.

mod adopt;
mod buffer;
mod read;
mod ring;
mod texture;

pub use adopt::Claim;
pub use buffer::*;
pub use read::*;
pub use ring::*;
pub use texture::*;
