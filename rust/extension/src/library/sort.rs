use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{Algorithm, Sort};
use godot::prelude::*;

use super::stage::{Library, Link, Settings, library_node};
use crate::classes::ComputeBuffer;
use crate::stage::{Scope, StageNode, stage_class};

stage_class!(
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
        #[var(get, set)]
        keys: PhantomVar<Option<Gd<ComputeBuffer>>>,
        /// Optional: elements of any type, at least one for each key, that move as their keys do.
        #[export]
        #[var(get, set)]
        values: PhantomVar<Option<Gd<ComputeBuffer>>>,
        /// Puts the greatest key first.
        #[export]
        #[var(get, set)]
        descending: PhantomVar<bool>,
        stage: StageNode<Library<Properties>>,
        base: Base<Node>,
    }

    impl ComputeSort {
        #[func]
        fn get_keys(&self) -> Option<Gd<ComputeBuffer>> {
            self.stage.settings().keys.node()
        }

        #[func]
        fn set_keys(&self, keys: Option<Gd<ComputeBuffer>>) {
            self.stage.change(|settings| settings.keys = Link::to(keys));
        }

        #[func]
        fn get_values(&self) -> Option<Gd<ComputeBuffer>> {
            self.stage.settings().values.node()
        }

        #[func]
        fn set_values(&self, values: Option<Gd<ComputeBuffer>>) {
            self.stage.change(|settings| settings.values = Link::to(values));
        }

        #[func]
        fn get_descending(&self) -> bool {
            self.stage.settings().descending
        }

        #[func]
        fn set_descending(&self, descending: bool) {
            self.stage.change(|settings| settings.descending = descending);
        }
    }
);
library_node!(ComputeSort: keys, values, descending);

#[derive(Clone, Default)]
struct Properties {
    keys: Link,
    values: Link,
    descending: bool,
}

impl Settings for Properties {
    fn resolve(&self, scope: &mut Scope) -> Result<Box<dyn Algorithm>, Fault> {
        Ok(Box::new(Sort {
            keys: self.keys.buffer("keys", scope)?,
            values: self
                .values
                .0
                .map(|_| self.values.buffer("values", scope))
                .transpose()?,
            descending: self.descending,
        }))
    }
}
