use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{Algorithm, Scan};
use godot::prelude::*;

use super::stage::{Library, Link, Settings, library_node};
use crate::classes::ComputeBuffer;
use crate::stage::{Scope, StageNode, stage_class};

stage_class!(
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
        #[var(get, set)]
        input: PhantomVar<Option<Gd<ComputeBuffer>>>,
        /// Takes the type, the count and the counter of [member input], which it may also be.
        #[export]
        #[var(get, set)]
        output: PhantomVar<Option<Gd<ComputeBuffer>>>,
        /// Whether each sum includes its own element, and not only those before it.
        #[export]
        #[var(get, set)]
        inclusive: PhantomVar<bool>,
        stage: StageNode<Library<Properties>>,
        base: Base<Node>,
    }

    impl ComputeScan {
        #[func]
        fn get_input(&self) -> Option<Gd<ComputeBuffer>> {
            self.stage.settings().input.node()
        }

        #[func]
        fn set_input(&self, input: Option<Gd<ComputeBuffer>>) {
            self.stage.change(|settings| settings.input = Link::to(input));
        }

        #[func]
        fn get_output(&self) -> Option<Gd<ComputeBuffer>> {
            self.stage.settings().output.node()
        }

        #[func]
        fn set_output(&self, output: Option<Gd<ComputeBuffer>>) {
            self.stage.change(|settings| settings.output = Link::to(output));
        }

        #[func]
        fn get_inclusive(&self) -> bool {
            self.stage.settings().inclusive
        }

        #[func]
        fn set_inclusive(&self, inclusive: bool) {
            self.stage.change(|settings| settings.inclusive = inclusive);
        }
    }
);
library_node!(ComputeScan: input, output, inclusive);

#[derive(Clone, Default)]
struct Properties {
    input: Link,
    output: Link,
    inclusive: bool,
}

impl Settings for Properties {
    fn resolve(&self, scope: &mut Scope) -> Result<Box<dyn Algorithm>, Fault> {
        let scan = Scan {
            input: self.input.buffer("input", scope)?,
            output: self.output.buffer("output", scope)?,
            inclusive: self.inclusive,
        };
        // With no counter too: one from an earlier input would cut the sums short.
        let counter = self.input.counter();
        if ![self.output, self.output.counter()].contains(&counter) {
            self.output.set_counter(counter);
        }
        Ok(Box::new(scan))
    }
}
