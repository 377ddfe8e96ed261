//! Between Variants and the runtime's values.

mod input;
mod output;

pub use input::*;
pub use output::*;
