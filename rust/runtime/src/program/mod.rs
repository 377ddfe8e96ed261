//! Shaders, and the one table of what has been compiled from them.

mod built_in;
mod library_struct;
mod parameter;
mod shader;
mod signature;
mod table;
mod threads;

pub use built_in::*;
pub use library_struct::LibraryStruct;
pub use parameter::*;
pub use shader::*;
pub use signature::*;
pub use table::*;
pub(crate) use threads::HelperThreads;
