//! Feeds a lane's commands to its executor.

mod driver;
mod executor;
mod frame;
mod pace;
mod pieces;
mod unallocated;
mod worker;

pub use executor::*;
pub use frame::FrameDriver;
pub use worker::serve;
