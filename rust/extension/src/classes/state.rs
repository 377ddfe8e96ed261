use std::sync::Arc;

use compute_nodes_graph::{NodeId, Restored};
use compute_nodes_runtime::{Fault, Job};
use godot::prelude::*;

use super::job::Decoder;
use super::pipeline::ComputePipeline;
use super::stage_node::StageNode;
use super::{initial, watch};
use crate::convert::describe;
use crate::device::runtime;
use crate::engine::Tree;
use crate::registry;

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

fn start_again(resource: NodeId) {
    watch::forget_the_past(resource);
    initial::restore(resource);
}

/// As `reset_state`, for one resource node.
pub fn reset_resource(node: NodeId) -> Result<(), Fault> {
    if let Some(id) = registry::find_resource(node).and_then(|resource| resource.id()) {
        runtime().lock().reset(id)?;
        start_again(node);
    }
    Ok(())
}

impl StageNode {
    pub(super) fn start_save(&self) -> Result<(Arc<Job>, Decoder), Fault> {
        self.check_thread()?;
        let label = self.label(&Tree);
        let saving = self
            .save_state(&Tree, &watch::drain_now())
            .map_err(|fault| fault.at(&label))?;
        let job = saving.job.clone();
        let decode = move || {
            let data = saving.finish().map_err(|fault| fault.at(label))?.into();
            Ok(Gd::from_object(ComputeState { data }).to_variant())
        };
        Ok((job, Box::new(decode)))
    }

    pub(super) fn load(&self, state: &Variant) -> Result<(), Fault> {
        self.check_thread()?;
        let wrong = |_| {
            Fault::invalid(format!(
                "expected a ComputeState, but got {}",
                describe(state)
            ))
        };
        let data = state
            .try_to::<Gd<ComputeState>>()
            .map_err(wrong)
            .map(|state| state.bind().data.clone());
        let loaded = data.and_then(|data| self.load_state(&Tree, data.as_slice()));
        let restored = loaded.map_err(|fault| self.at(fault.at("load_state")))?;
        restored
            .resources
            .into_iter()
            .for_each(watch::forget_the_past);
        Ok(())
    }

    pub(super) fn reset(&self) -> Result<(), Fault> {
        self.check_thread()?;
        let Restored {
            resources,
            pipelines,
        } = self.reset_state(&Tree).map_err(|fault| self.at(fault))?;
        resources.into_iter().for_each(start_again);
        for mut pipeline in pipelines
            .into_iter()
            .filter_map(registry::object::<ComputePipeline>)
        {
            // Setting the mode lets `RUN_ONCE` run again.
            let mode = pipeline.get("run_mode");
            pipeline.set("run_mode", &mode);
        }
        Ok(())
    }
}
