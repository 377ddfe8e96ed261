//! Shaders, and the one table of what has been compiled from them.

mod built_in;
mod compiler;
mod shader;
mod signature;
mod table;

pub use built_in::*;
pub(crate) use compiler::Compiler;
pub use shader::*;
pub use signature::*;
pub use table::*;
