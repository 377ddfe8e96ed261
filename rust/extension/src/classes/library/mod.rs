//! The library stages. The runtime has their algorithms; here are their nodes.

mod class;
mod compact;
mod flow;
mod generate;
mod grid;
mod ground;
mod heights;
mod index;
mod isosurface;
mod mesh;
mod noise;
mod query;
mod reduce;
mod scan;
mod sort;

pub(super) use query::MAX_COORDINATE;
