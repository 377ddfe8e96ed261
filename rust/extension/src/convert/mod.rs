//! Between Variants and the runtime's values.

mod choices;
mod formats;
mod image;
mod input;
mod output;
mod parameter;

pub use choices::*;
pub use formats::*;
pub use image::*;
pub use input::*;
pub use output::*;
pub use parameter::*;
