//! Makes a function shorter, and finds out which of its values differ between lanes.

mod branches;
mod cleanup;
mod counting;
mod escapes;
mod fusion;
mod loads;
mod numbering;
mod order;
mod uniformity;

pub use order::is_chained;
pub use uniformity::Uniformity;

use crate::error::Result;
use crate::grid::Layout;
use crate::ir::{Flow, Function};

pub struct Optimized {
    pub function: Function,
    pub flow: Flow,
    pub uniformity: Uniformity,
    /// For each value, whether it is the local index plus something uniform.
    pub counts: Vec<bool>,
}

pub fn optimize(
    mut function: Function,
    layout: &Layout,
    has_volatile_memory: bool,
) -> Result<Optimized> {
    let f = &mut function;
    let flow = Flow::of(f)?;
    cleanup::remove_trivial_phis(f);
    cleanup::remove_unused(f);
    numbering::share_and_hoist(f, &flow, has_volatile_memory);
    cleanup::remove_trivial_phis(f);
    cleanup::remove_unused(f);
    branches::flatten(f, &flow, &Uniformity::of(f, &flow, layout));
    if !has_volatile_memory {
        loads::join(f);
    }
    fusion::skip_negations(f);
    fusion::fuse(f);
    cleanup::remove_unused(f);
    let flow = Flow::of(f)?;
    escapes::hold_at_exits(f, &flow);
    let uniformity = Uniformity::of(f, &flow, layout);
    order::order(f, &uniformity);
    Ok(Optimized {
        counts: counting::counting_values(&function, &uniformity),
        function,
        flow,
        uniformity,
    })
}
