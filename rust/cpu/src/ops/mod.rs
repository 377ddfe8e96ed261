//! What each arithmetic operation means, for one lane.

mod alu;
mod double;
pub mod math;

pub use alu::{Alu, AluVisitor, LaneOp};
pub use double::Double;
