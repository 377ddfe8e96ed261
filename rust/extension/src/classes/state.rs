use std::sync::{Arc, OnceLock};

use compute_nodes_graph::{NodeId, Restarted, Saved};
use compute_nodes_runtime::{Fault, Job};
use godot::prelude::*;

use super::job::Decoder;
use super::pipeline::ComputePipeline;
use super::stage_node::StageNode;
use super::{initial, watch};
use crate::convert::{describe, new_packed};
use crate::device::runtime;
use crate::engine::Tree;
use crate::registry;
use crate::shared::SharedValue;

/// The buffers, textures and clock of a [ComputePipeline] at one moment.
///
/// Get one from [method ComputePipeline.save_state], and give it to [method ComputePipeline.load_state].
/// ```gdscript
/// var state: ComputeState = await $Horde.save_state().wait_async()
/// FileAccess.open("user://horde.sav", FileAccess.WRITE).store_buffer(state.data)
/// ```
/// [b]Note:[/b] It also saves with [ResourceSaver], but a resource file can hold scripts that run when it is
/// loaded. For files that players may share or edit, store [member data] alone.
#[derive(GodotClass)]
#[class(tool, init, base = Resource)]
pub struct ComputeState {
    /// The whole state, with its format's version and a checksum. Loading checks all of it.
    #[var(usage_flags = [STORAGE])]
    data: PackedByteArray,
}

/// For a resource node that has been zeroed.
pub(super) fn restart(resource: NodeId) {
    watch::forget_the_past(resource);
    initial::restore(resource);
}

/// As `reset_state`, for one resource node.
pub fn reset_resource(node: NodeId) -> Result<(), Fault> {
    if let Some(id) = registry::find_resource(node).and_then(|resource| resource.id()) {
        runtime().change(|state| state.reset(id))?;
        restart(node);
    }
    Ok(())
}

impl StageNode {
    pub(super) fn start_save(&self) -> Result<(Arc<Job>, Decoder), Fault> {
        self.check_thread()?;
        let saved = Arc::new(OnceLock::new());
        let slot = saved.clone();
        let encode = move |state: &Saved| {
            let mut data = new_packed::<u8>(state.size()?)?;
            state.encode(data.as_mut_slice())?;
            slot.get_or_init(|| SharedValue::new(data.to_variant()));
            Ok(())
        };
        let job = self
            .save_state(&Tree, &watch::drain_now(), encode)
            .map_err(|fault| self.at(fault))?;
        let decode = move || {
            Ok(saved
                .get()
                .map(|data| Gd::from_object(ComputeState { data: data.to() }))
                .to_variant())
        };
        Ok((job, Box::new(decode)))
    }

    pub(super) fn load(&self, state: &Variant) -> Result<(), Fault> {
        self.check_thread()?;
        let wrong = |_| Fault::expected("a ComputeState", describe(state));
        let data = state
            .try_to::<Gd<ComputeState>>()
            .map_err(wrong)
            .map(|state| state.bind().data.clone());
        let loaded = data.and_then(|data| self.load_state(&Tree, data.as_slice()));
        loaded
            .map(start_again)
            .map_err(|fault| self.at(fault.at("load_state")))
    }

    pub(super) fn reset(&self) -> Result<(), Fault> {
        self.check_thread()?;
        self.reset_state(&Tree)
            .map(start_again)
            .map_err(|fault| self.at(fault))
    }
}

fn start_again(pipelines: Restarted) {
    for (node, loaded) in pipelines {
        if let Some(mut pipeline) = registry::object::<ComputePipeline>(node) {
            pipeline.bind_mut().start_again(loaded);
        }
    }
}
