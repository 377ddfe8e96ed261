//! What a kernel's call needs for printing, for assertions and for `check_values`.

use std::sync::Arc;

use compute_nodes_runtime::{
    Fault, Fit, Input, KernelCall, Operation, Preview, ResourceId, Shapes, Slot,
};
use compute_nodes_shader::DebugLog;

use crate::Resource;
use crate::bound::BoundKernel;

/// The name of the log's buffer among a stage's own.
pub(crate) const LOG: &str = "log";

fn slot(input: Input, stores: bool) -> Slot {
    Slot {
        input,
        loads: true,
        stores,
        overwrites: false,
        samples: false,
    }
}

/// Binds the log, and gives the size that its buffer still needs, what must come before the call
/// and what after it.
pub(crate) fn bind_log(
    preview: &mut Preview,
    call: &mut KernelCall,
    log: &Arc<DebugLog>,
    buffer: ResourceId,
) -> Result<(Option<Fit>, Vec<Operation>, Operation), Fault> {
    let bytes = log.words() as usize * 4;
    let fit = (preview.shape(buffer)?.byte_size != bytes).then_some(Fit::Untyped(bytes, 0));
    fit.iter().try_for_each(|fit| preview.fit(buffer, fit))?;
    // Overwritten, as a failed job must not skip the next dispatch, which has the same log.
    let before = vec![
        Operation::Overwrite(buffer),
        Operation::Table(buffer, Arc::new(vec![0; bytes])),
    ];
    call.slots.push(slot(Input::Buffer(buffer, 0), true));
    call.port_bytes = call
        .port_bytes
        .iter()
        .copied()
        .chain([bytes as u32])
        .collect();
    Ok((
        fit,
        before,
        Operation::ReadLog(buffer, call.label.clone(), log.clone()),
    ))
}

/// Binds the counter of each port that has one, after all other slots.
pub(crate) fn bind_counters(shapes: &impl Shapes, call: &mut KernelCall, kernel: &BoundKernel) {
    for (port, bound) in kernel.ports.iter().enumerate() {
        if let Some(Resource::Buffer(buffer)) = bound.map(|bound| &bound.resource)
            && let Ok(Some(counter)) = shapes.checked_counter(*buffer)
        {
            // The count belongs to the state that the dispatch reads.
            let age = usize::from(call.rotating.contains(&counter));
            call.slots.push(slot(Input::Buffer(counter, age), false));
            call.counted_ports.push(port);
        }
    }
}
