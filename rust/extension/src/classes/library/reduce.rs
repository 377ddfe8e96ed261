use compute_nodes_graph::Links;
use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{Algorithm, Reduce, Reduction};
use godot::prelude::*;

use super::class::{Link, Recipe, library_class};
use crate::classes::ComputeBuffer;
use crate::convert::choice;

library_class!(
    /// Finds the sum, the least or the greatest of the numbers in a buffer or a texture.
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
        /// A [ComputeBuffer] of floats, ints or uints, vectors of them, or structs, of which only live elements
        /// count. Or a [ComputeTexture], whose texels are numbers or vectors as a shader samples them.
        #[export]
        input: Option<Gd<Node>> as Link,
        /// The member to combine, if [member input] holds structs. Of a texture, one channel: `r`, `g`, `b` or `a`.
        #[export]
        field: GString as String,
        /// One of the `OP_*` constants.
        #[export(enum = (Sum, Min, Max))]
        operation: i64,
        /// Gets one element, the result.
        #[export]
        output: Option<Gd<ComputeBuffer>> as Link,
    }

    impl ComputeReduce {
        /// The sum, or zero for no elements. Integers wrap around at 32 bits.
        #[constant]
        const OP_SUM: i32 = Reduction::Sum as i32;
        /// The least, passing over NaN. For no elements it is the type's greatest value.
        #[constant]
        const OP_MIN: i32 = Reduction::Min as i32;
        /// The greatest, passing over NaN. For no elements it is the type's least value.
        #[constant]
        const OP_MAX: i32 = Reduction::Max as i32;
    }
);

impl Settings {
    fn reduction(&self) -> Result<Reduction, Fault> {
        choice(
            "operation",
            "OP_*",
            &[Reduction::Sum, Reduction::Min, Reduction::Max],
            self.operation,
        )
    }
}

impl Recipe for Settings {
    fn fields(&self) -> (&'static [&'static str], Link) {
        (&["field"], self.input)
    }

    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        Ok(Box::new(Reduce {
            input: self.input.buffer_or_texture("input", links)?,
            field: self.field.clone(),
            operation: self.reduction()?,
            output: links.buffer("output", self.output.0)?,
        }))
    }

    fn check(&self) -> Result<(), Fault> {
        self.input.check_resource("input")?;
        self.reduction().map(drop)
    }
}
