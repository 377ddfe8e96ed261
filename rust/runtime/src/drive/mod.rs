//! Feeds a lane's commands to its executor.

mod driver;
mod executor;
mod pace;
mod pieces;
mod stranded;
mod worker;

pub use driver::Driver;
pub use executor::*;
pub use worker::{serve, serve_nothing};
