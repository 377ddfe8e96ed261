//! Values, and how they lie in a shader's memory.

mod conversion;
mod exact;
mod infer;
mod layout;
mod object;
mod pack;
mod region;
mod rows;
mod texel;
mod unpack;
mod value;

pub(crate) use exact::{rounded_numbers, with_exact_numbers};
pub use infer::infer_layout;
pub use layout::*;
pub use object::Object;
pub use pack::*;
pub use region::*;
pub use rows::*;
pub use texel::*;
pub use unpack::*;
pub use value::*;
