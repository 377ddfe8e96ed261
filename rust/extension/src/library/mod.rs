//! The library stages. The runtime has their algorithms; here are their nodes.

mod compact;
mod generate;
mod grid;
mod neighbors;
mod noise;
mod reduce;
mod scan;
mod sort;
mod stage;

pub use generate::{expire_cache, release_cache};
pub use neighbors::GridPorts;
