use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{Algorithm, Compact};
use godot::classes::node::InternalMode;
use godot::prelude::*;

use super::stage::{Library, Link, Settings, library_node};
use crate::classes::ComputeBuffer;
use crate::registry;
use crate::stage::{Scope, StageNode, stage_class};

stage_class!(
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
        #[var(get, set)]
        input: PhantomVar<Option<Gd<ComputeBuffer>>>,
        /// A uint, int, bool or float for each element; those that are not zero keep theirs.
        #[export]
        #[var(get, set)]
        flags: PhantomVar<Option<Gd<ComputeBuffer>>>,
        /// Takes the type and the count of [member input], which it may also be.
        #[export]
        #[var(get, set)]
        output: PhantomVar<Option<Gd<ComputeBuffer>>>,
        stage: StageNode<Library<Properties>>,
        base: Base<Node>,
    }

    impl ComputeCompact {
        #[func]
        fn get_input(&self) -> Option<Gd<ComputeBuffer>> {
            self.stage.settings().input.node()
        }

        #[func]
        fn set_input(&self, input: Option<Gd<ComputeBuffer>>) {
            self.stage.change(|settings| settings.input = Link::to(input));
        }

        #[func]
        fn get_flags(&self) -> Option<Gd<ComputeBuffer>> {
            self.stage.settings().flags.node()
        }

        #[func]
        fn set_flags(&self, flags: Option<Gd<ComputeBuffer>>) {
            self.stage.change(|settings| settings.flags = Link::to(flags));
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
library_node!(ComputeCompact: input, flags, output);

#[derive(Clone, Default)]
struct Properties {
    input: Link,
    flags: Link,
    output: Link,
}

impl Settings for Properties {
    fn resolve(&self, scope: &mut Scope) -> Result<Box<dyn Algorithm>, Fault> {
        let compact = Compact {
            input: self.input.buffer("input", scope)?,
            flags: self.flags.buffer("flags", scope)?,
            output: self.output.buffer("output", scope)?,
        };
        if let (Link(None), Some(output)) = (self.output.counter(), self.output.node()) {
            self.output.set_counter(new_counter(output));
        }
        // If the counter is freed, the next plan makes another.
        self.output
            .counter()
            .buffer("the output's counter", scope)?;
        Ok(Box::new(compact))
    }
}

/// A hidden child of the buffer, which says at first that all of it is alive.
fn new_counter(mut buffer: Gd<ComputeBuffer>) -> Link {
    let mut counter = ComputeBuffer::new_alloc();
    counter.set_name(&format!(
        "{}Counter",
        registry::name(&buffer.clone().upcast())
    ));
    counter.call(
        "set_data",
        vslice![PackedInt64Array::from([i64::from(u32::MAX)])],
    );
    buffer
        .add_child_ex(&counter)
        .internal(InternalMode::BACK)
        .done();
    Link::to(Some(counter))
}
