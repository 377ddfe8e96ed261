use compute_nodes_graph::Links;
use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{Algorithm, Scan};
use godot::prelude::*;

use super::class::{Link, Recipe, library_class};
use crate::classes::ComputeBuffer;

library_class!(
    /// Computes the running sums of a buffer.
    ///
    /// `[3, 1, 2]` becomes `[0, 3, 4]`, or with [member inclusive]
    /// `[3, 4, 6]`. Integers wrap around at 32 bits.
    /// ```gdscript
    /// $Scan.input = $Counts
    /// $Scan.output = $Offsets
    /// $Scan.run()
    /// ```
    pub struct ComputeScan {
        /// Floats, ints or uints, or vectors of them. Only live elements are summed.
        #[export]
        input: Option<Gd<ComputeBuffer>> as Link,
        /// Takes the type, the count and the counter of [member input], which it may also be.
        #[export]
        output: Option<Gd<ComputeBuffer>> as Link,
        /// Whether each sum includes its own element, and not only those before it.
        #[export]
        inclusive: bool,
    }
);

impl Recipe for Settings {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        Ok(Box::new(Scan {
            input: links.buffer("input", self.input.0)?,
            output: links.buffer("output", self.output.0)?,
            inclusive: self.inclusive,
        }))
    }
}
