//! What one stage keeps from plan to plan, so that a new setting compiles and allocates nothing.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::KernelCall;
use crate::{Fault, Handle, Instance, Lane, Launch, Program, ProgramSource, ResourceId, Runtime};

/// How many programs a stage can switch between without compiling again.
const KEPT_INSTANCES: usize = 16;

#[derive(Default)]
pub struct Workspace {
    /// The last used is the first.
    instances: Mutex<Vec<Arc<Instance>>>,
    scratch: Mutex<HashMap<String, Handle>>,
    /// Whether it serves one call that has no node.
    is_temporary: bool,
}

impl Workspace {
    /// Its programs outlive it for a while, for the next call of the same kind.
    pub fn temporary() -> Self {
        Self {
            is_temporary: true,
            ..Self::default()
        }
    }

    pub fn scratch(&self, name: &str) -> Option<ResourceId> {
        self.scratch.lock().get(name).map(Handle::id)
    }

    pub fn owns(&self, buffer: ResourceId) -> bool {
        self.scratch.lock().values().any(|own| own.id() == buffer)
    }

    /// Makes an empty buffer of that name, unless there is one.
    pub fn add_scratch(&self, runtime: &Arc<Runtime>, name: String, label: &str) {
        let mut state = runtime.lock();
        let buffer = state.new_buffer(label);
        if self.is_temporary {
            state.mark_temporary(buffer.id());
        }
        drop(state);
        self.scratch.lock().entry(name).or_insert(buffer);
    }

    pub(crate) fn is_compiling(&self) -> bool {
        self.instances
            .lock()
            .iter()
            .any(|instance| instance.program.is_pending())
    }

    pub fn forget_programs(&self) {
        self.instances.lock().clear();
    }

    /// A program, which stays compiled for as long as this workspace uses it now and then.
    pub fn instance(
        &self,
        runtime: &Arc<Runtime>,
        source: &ProgramSource,
        (label, lane): (&Arc<str>, Lane),
        has_surplus: bool,
    ) -> Arc<Instance> {
        let program = runtime.program(source, lane, has_surplus && source.can_guard(), label);
        if self.is_temporary {
            runtime.programs.keep(&program);
        }
        let mut instances = self.instances.lock();
        let instance = match instances
            .iter()
            .position(|known| Arc::ptr_eq(&known.program, &program))
        {
            Some(index) => instances.remove(index),
            None => Instance::new(program),
        };
        instances.insert(0, instance.clone());
        instances.truncate(KEPT_INSTANCES);
        instance
    }

    /// Gives a call its program, which the compile thread is set to make if it is new. A program
    /// that is known to have failed refuses the call.
    #[inline]
    pub fn link(&self, runtime: &Arc<Runtime>, call: &mut KernelCall) -> Result<(), Fault> {
        if call.launch.is_none() && !call.geometry.groups.contains(&0) {
            call.launch = Some(Arc::new(Launch {
                instance: self.instance(
                    runtime,
                    &call.source,
                    (&call.label, call.placement.lane),
                    call.geometry.has_surplus,
                ),
                label: call.label.clone(),
                geometry: call.geometry,
                counted_ports: call.counted_ports.clone(),
                port_bytes: call.port_bytes.clone(),
                max_groups: runtime.limits(call.placement.lane)?.max_groups,
            }));
        }
        match call.program().and_then(|program| program.fault()) {
            Some(fault) => Err(fault.clone().at(&call.label)),
            None => Ok(()),
        }
    }
}

impl KernelCall {
    /// Its program, once it has been linked. A call with no workgroups has none.
    #[inline]
    pub fn program(&self) -> Option<&Arc<Program>> {
        Some(&self.launch.as_ref()?.instance.program)
    }
}
