//! SPIR-V in, interface out: reflection, layout, rewriting and compiling. No Godot.

mod interface;
mod types;

pub use interface::*;
pub use types::*;
