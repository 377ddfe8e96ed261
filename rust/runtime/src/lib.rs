//! Resources, validation and scheduling of compute work. No Godot.
//!
//! Work moves one way: a call on the locked [`State`] is checked and turned into
//! [`Command`]s on a [`Lane`], an [`Executor`] carries them out, and the [`Job`] ends when its
//! lanes report that far.

mod command;
pub mod data;
mod drive;
mod fault;
mod kernel;
pub mod library;
mod resource;
mod schedule;

pub use command::*;
pub use drive::*;
pub use fault::*;
pub use kernel::*;
pub use resource::*;
pub use schedule::*;
