use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{Algorithm, Operation, Reduce};
use godot::prelude::*;

use super::stage::{Library, Link, Settings, library_node};
use crate::classes::ComputeBuffer;
use crate::stage::{Scope, StageNode, stage_class};

stage_class!(
    /// Finds the sum, the least or the greatest of the numbers in a buffer.
    ///
    /// Vectors are combined component by component, which gives a centre or a bounding box.
    /// ```gdscript
    /// $Reduce.input = $Boids
    /// $Reduce.field = "position"
    /// $Reduce.operation = ComputeReduce.OP_MAX
    /// $Reduce.output = $Corner
    /// $Reduce.run()
    /// print((await $Corner.read().wait_async())[0])
    /// ```
    pub struct ComputeReduce {
        /// Floats, ints or uints, vectors of them, or structs. Only live elements count.
        #[export]
        #[var(get, set)]
        input: PhantomVar<Option<Gd<ComputeBuffer>>>,
        /// The member to combine, if [member input] holds structs.
        #[export]
        #[var(get, set)]
        field: PhantomVar<GString>,
        /// One of the `OP_*` constants.
        #[export(enum = (Sum, Min, Max))]
        #[var(get, set)]
        operation: PhantomVar<i64>,
        /// Gets one element, the result.
        #[export]
        #[var(get, set)]
        output: PhantomVar<Option<Gd<ComputeBuffer>>>,
        stage: StageNode<Library<Properties>>,
        base: Base<Node>,
    }

    impl ComputeReduce {
        /// The sum, or zero for no elements. Integers wrap around at 32 bits.
        #[constant]
        const OP_SUM: i32 = Operation::Sum as i32;
        /// The least, passing over NaN. For no elements it is the type's greatest value.
        #[constant]
        const OP_MIN: i32 = Operation::Min as i32;
        /// The greatest, passing over NaN. For no elements it is the type's least value.
        #[constant]
        const OP_MAX: i32 = Operation::Max as i32;

        #[func]
        fn get_input(&self) -> Option<Gd<ComputeBuffer>> {
            self.stage.settings().input.node()
        }

        #[func]
        fn set_input(&self, input: Option<Gd<ComputeBuffer>>) {
            self.stage.change(|settings| settings.input = Link::to(input));
        }

        #[func]
        fn get_field(&self) -> GString {
            self.stage.settings().field.as_str().into()
        }

        #[func]
        fn set_field(&self, field: GString) {
            self.stage.change(|settings| settings.field = field.to_string());
        }

        #[func]
        fn get_operation(&self) -> i64 {
            self.stage.settings().operation as i64
        }

        #[func]
        fn set_operation(&self, operation: i64) {
            let known = OPERATIONS.into_iter().find(|known| *known as i64 == operation);
            let known = known.ok_or_else(|| Fault::invalid(format!("operation must be one of OP_*, but got {operation}")));
            self.stage.outcome(known.map(|known| self.stage.change(|settings| settings.operation = known)));
        }

        #[func]
        fn get_output(&self) -> Option<Gd<ComputeBuffer>> {
            self.stage.settings().output.node()
        }

        #[func]
        fn set_output(&self, output: Option<Gd<ComputeBuffer>>) {
            self.stage.change(|settings| settings.output = Link::to(output));
        }
    }
);
library_node!(ComputeReduce: input, field, operation, output);

const OPERATIONS: [Operation; 3] = [Operation::Sum, Operation::Min, Operation::Max];

#[derive(Clone, Default)]
struct Properties {
    input: Link,
    field: String,
    operation: Operation,
    output: Link,
}

impl Settings for Properties {
    fn resolve(&self, scope: &mut Scope) -> Result<Box<dyn Algorithm>, Fault> {
        Ok(Box::new(Reduce {
            input: self.input.buffer("input", scope)?,
            field: self.field.clone(),
            operation: self.operation,
            output: self.output.buffer("output", scope)?,
        }))
    }
}
