use compute_nodes_graph::Links;
use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{Algorithm, Sort};
use godot::prelude::*;

use super::class::{Link, Recipe, library_class};
use crate::classes::ComputeBuffer;

library_class!(
    /// Sorts a buffer of numbers in place, and another buffer along with it.
    ///
    /// Equal keys keep their order, also with [member descending].
    /// ```gdscript
    /// $Sort.keys = $Depths
    /// $Sort.values = $Particles
    /// $Sort.run()
    /// ```
    /// [b]Note:[/b] `-0.0` comes before `0.0`, and a NaN lies beyond the infinity
    /// that has its sign.
    pub struct ComputeSort {
        /// Floats, ints or uints. Only live elements are sorted.
        #[export]
        keys: Option<Gd<ComputeBuffer>> as Link,
        /// Optional: elements of any type, at least one for each key, that move as their keys do.
        #[export]
        values: Option<Gd<ComputeBuffer>> as Link,
        /// Puts the greatest key first.
        #[export]
        descending: bool,
    }
);

impl Recipe for Settings {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        Ok(Box::new(Sort {
            keys: links.buffer("keys", self.keys.0)?,
            values: self
                .values
                .0
                .map(|values| links.buffer("values", Some(values)))
                .transpose()?,
            descending: self.descending,
        }))
    }
}
