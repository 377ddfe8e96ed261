use std::sync::Arc;

use compute_nodes_graph::Links;
use compute_nodes_runtime::library::{Algorithm, INDEX_OFFER, Index, Offer};
use compute_nodes_runtime::{Fault, Handle, ResourceId};
use godot::prelude::*;

use super::class::{Link, Recipe, library_class};
use crate::classes::ComputeBuffer;
use crate::device::runtime;

library_class!(
    /// Lets the kernels after it find an agent by its id, wherever sorts and compactions have moved it.
    ///
    /// A shader's `INDEX` port takes the ComputeIndex that is bound to it, or the one of its name, or
    /// else the last one before the kernel.
    /// ```text
    /// #include "res://addons/compute_nodes/include/index.glslinc"
    /// INDEX(4, roster);
    /// ...
    /// int target = INDEX_OF(roster, unit.target_id); // -1 once it is gone
    /// ```
    /// [b]Note:[/b] It holds the indices as they were when it last ran. Of several agents with one
    /// id, it gives the first.
    pub struct ComputeIndex {
        /// Structs with an id, or plain ids. Only live agents are found.
        #[export]
        agents: Option<Gd<ComputeBuffer>> as Link,
        /// The `int` or `uint` member that holds the id, or empty for plain ids. Any value will do.
        #[export]
        id_field: GString as String,
    }

    private {
        ports: Arc<[Handle; 2]> = Arc::new(runtime().change(|state| Index::new_ports(state))),
    }
);

impl Recipe for Settings {
    fn fields(&self) -> (&'static [&'static str], Link) {
        (&["id_field"], self.agents)
    }

    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        Ok(Box::new(Index {
            agents: links.buffer("agents", self.agents.0)?,
            id_field: self.id_field.clone(),
            ports: self.ports.each_ref().map(Handle::id),
        }))
    }

    fn offer(&self) -> Option<(&'static Offer, Vec<ResourceId>)> {
        Some((&INDEX_OFFER, self.ports.iter().map(Handle::id).collect()))
    }
}
