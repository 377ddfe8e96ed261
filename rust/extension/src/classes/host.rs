//! What a run asks of the engine.

use std::sync::Arc;

use compute_nodes_graph::{EngineObject, Host, NodeId};
use compute_nodes_runtime::{Fault, Job, ResourceId};

use super::{ComputeBuffer, pump};
use crate::classes::error::CallError;
use crate::engine::Tree;
use crate::{log, registry};

impl Host for Tree {
    fn warn(&self, message: &str) {
        log::warn(message);
    }

    fn add_counter(&self, buffer: ResourceId, alive: usize) -> Result<(), Fault> {
        let owner = registry::node_of(buffer).and_then(registry::object::<ComputeBuffer>);
        let mut owner = owner.ok_or_else(|| Fault::from(CallError::OutputFreed))?;
        owner.bind_mut().give_counter(Some(alive))
    }

    fn restart(&self, node: NodeId) {
        super::state::restart(node);
    }

    fn keep_until_done(&self, job: &Arc<Job>, objects: Vec<Arc<dyn EngineObject>>) {
        pump::after(job.clone(), move |_| drop(objects));
    }
}
