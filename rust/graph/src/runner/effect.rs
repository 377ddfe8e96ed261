//! A compositor effect's kernel, which the main thread plans and the render thread dispatches.

use std::sync::Arc;

use compute_nodes_runtime::{Fault, Job, JobOptions, KernelCall, Runtime};

use super::runnable::Runnable;
use super::{Cache, Runner};
use crate::{Clock, Host, Plan, Size};

impl Runner {
    /// Plans a kernel and has its program compiled, for [`Self::dispatch_now`].
    pub fn prepare(&self, host: &dyn Host) -> Result<(), Fault> {
        // Its real size comes with the frame. With this one it gets a guard, which serves any.
        let size = Some(Size::Invocations([1; 3]));
        let description = self.current_description();
        let mut cache = self.cache.lock();
        let plan = cache.plan.as_mut();
        let is_planned = plan.is_some_and(|plan| plan.is_current(&host.runtime().look()));
        drop(cache);
        if let Some(description) = description.as_ref().filter(|_| is_planned) {
            return description.update();
        }
        self.plan_anew(host, description, size)?;
        let mut cache = self.cache.lock();
        cache
            .plan
            .as_mut()
            .map_or(Ok(()), |plan| plan.ready(host.runtime(), size).map(drop))
    }

    /// Dispatches a kernel that has been prepared, for the frame that is being drawn. It looks at
    /// no node, so the render thread can call it. `adjust` gives the call what comes with the frame.
    pub fn dispatch_now(
        &self,
        runtime: &Arc<Runtime>,
        (size, clock): (Size, Clock),
        adjust: impl FnOnce(&mut KernelCall) -> Result<(), Fault>,
    ) -> Result<Option<Arc<Job>>, Fault> {
        let mut cache = self.cache.lock();
        let Cache {
            description: Some(description),
            plan: Some(plan),
        } = &mut *cache
        else {
            return Ok(None);
        };
        if !plan.is_current(&runtime.look()) {
            // The main thread has resized something since it prepared this frame.
            match Plan::new(description, runtime, runtime.devices(), Some(size)) {
                Plan {
                    root: Some(root),
                    stamps,
                    preparations,
                    ..
                } if preparations.is_empty() => *plan = Runnable::new(root, stamps),
                _ => return Ok(None),
            }
        }
        plan.ready(runtime, Some(size))?;
        let at_stage = |fault: Fault| fault.at(&description.root.label);
        let Some(call) = plan
            .root
            .kernel_call()
            .filter(|call| call.program().is_some_and(|program| !program.is_pending()))
        else {
            return Ok(None);
        };
        adjust(call).map_err(at_stage)?;
        runtime.change(|state| {
            if !plan.is_current(state) {
                return Ok(None);
            }
            let options = JobOptions {
                is_immediate: true,
                ..self.options(plan.commands)
            };
            let mut encoder = state.begin(options).map_err(at_stage)?;
            let encoded = plan.root.encode(&mut encoder, clock);
            Ok(Some(encoder.finish(encoded)))
        })
    }
}
