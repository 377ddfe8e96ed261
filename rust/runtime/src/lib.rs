//! Resources, programs and the scheduling of compute work. No Godot.
//!
//! Work moves one way. An [`Encoder`] turns a recording of [`Operation`]s into tasks of
//! [`Command`]s, each on a [`Lane`]. A task runs once the earlier tasks on its storages have, an
//! [`Executor`] carries it out, and a [`Job`] ends with its last task.

mod command;
pub mod data;
mod drive;
mod fault;
pub mod kernels;
pub mod library;
mod memory;
mod program;
mod recording;
mod resource;
mod schedule;
mod state;

pub use command::*;
pub use drive::*;
pub use fault::*;
pub use memory::*;
pub use program::*;
pub use recording::*;
pub use resource::*;
pub use schedule::*;
pub use state::*;
