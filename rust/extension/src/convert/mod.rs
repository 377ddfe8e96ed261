//! Between Variants and the runtime's values.

mod choices;
pub(crate) mod error;
mod formats;
mod image;
mod input;
mod object;
mod output;
mod parameter;

pub use choices::*;
pub use formats::*;
use godot::builtin::{Color, Vector2, Vector3, Vector4};
pub use image::*;
pub use input::*;
pub use output::*;
pub use parameter::*;

/// # Safety
/// The type must have no padding, and any bits must be a value of it.
unsafe trait Plain {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: it is a number, or a `repr(C)` struct of floats alone.
        unsafe impl Plain for $type {}
    )*};
}
plain!(u8, i32, f32, Vector2, Vector3, Vector4, Color);
