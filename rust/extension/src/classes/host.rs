//! What a run asks of the engine.

use std::sync::Arc;

use compute_nodes_graph::{EngineObject, Host, Scene};
use compute_nodes_runtime::{Code, Fault, Job, ResourceId};
use godot::classes::node::InternalMode;
use godot::prelude::*;

use super::{ComputeBuffer, pump};
use crate::engine::Tree;
use crate::{log, registry};

impl Host for Tree {
    fn warn(&self, message: &str) {
        log::warn(message);
    }

    /// The counter is a hidden child of the buffer.
    fn add_counter(&self, buffer: ResourceId) -> Result<(), Fault> {
        let owner = registry::node_of(buffer).and_then(|id| Some((id, registry::node(id)?)));
        let (id, mut owner) =
            owner.ok_or_else(|| Fault::new(Code::Unconfigured, "its output has been freed"))?;
        let counter = ComputeBuffer::new_counter(&format!("{}Counter", self.title(id)), u32::MAX);
        // First, as a script that hears of the new node may run the same stage.
        owner.set("counter", &counter.to_variant());
        owner
            .add_child_ex(&counter)
            .internal(InternalMode::BACK)
            .done();
        Ok(())
    }

    fn keep_until_done(&self, job: &Arc<Job>, objects: Vec<Arc<dyn EngineObject>>) {
        pump::after(job.clone(), move |_| drop(objects));
    }
}
