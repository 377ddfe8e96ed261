use compute_nodes_graph::Links;
use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{Algorithm, Compact};
use godot::prelude::*;

use super::class::{Link, Recipe, library_class};
use crate::classes::ComputeBuffer;

library_class!(
    /// Keeps the flagged elements of a buffer, in their order, and counts them.
    ///
    /// The count goes to the [member ComputeBuffer.counter] of [member output], so later stages and
    /// reads see only what was kept, with no read-back. An output with no counter is given one.
    /// ```gdscript
    /// $Compact.input = $Particles
    /// $Compact.flags = $IsAlive
    /// $Compact.output = $Particles
    /// $Compact.run()
    /// ```
    /// [b]Note:[/b] The output's [member ComputeBuffer.count] stays its capacity. To add elements, have
    /// a later kernel `atomicAdd` to the counter.
    pub struct ComputeCompact {
        /// Elements of any type. Only live ones can be kept.
        #[export]
        input: Option<Gd<ComputeBuffer>> as Link,
        /// A uint, int, bool or float for each element; those that are not zero keep theirs.
        #[export]
        flags: Option<Gd<ComputeBuffer>> as Link,
        /// Takes the type and the count of [member input], which it may also be. In place, the older
        /// copies and the buffers that share its counter are compacted too.
        #[export]
        output: Option<Gd<ComputeBuffer>> as Link,
    }
);

impl Recipe for Settings {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        Ok(Box::new(Compact {
            input: links.buffer("input", self.input.0)?,
            flags: links.buffer("flags", self.flags.0)?,
            output: links.buffer("output", self.output.0)?,
        }))
    }
}
