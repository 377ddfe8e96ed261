//! Between Variants and the runtime's values.

mod image;
mod input;
mod output;

pub use image::*;
pub use input::*;
pub use output::*;
