//! From a shader and its arguments to a checked dispatch.

mod bound;
mod fit;
mod program;
mod shader;
mod signature;
mod size;

pub use bound::*;
pub use fit::*;
pub use program::*;
pub use shader::*;
pub use signature::*;
pub use size::{Resolved, Size};
