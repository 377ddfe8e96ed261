//! Makes a plan ready to run: gives its resources their types and sizes, and its calls their programs.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::library::Missing;
use compute_nodes_runtime::{Cause, Fault, Lane, OpenJob, ResourceId, Runtime, State};

use super::MAX_ATTEMPTS;
use crate::plan::Preparation;
use crate::port::{adopt, at_port};
use crate::step::{Resized, Step};
use crate::{Description, Host, Plan, Severity, Size};

/// A plan with no problem, whose resources have their types and sizes.
pub(super) struct Runnable {
    pub root: Step,
    pub commands: u64,
    stamps: Vec<(ResourceId, Option<u64>)>,
    /// The runtime's count of changed shapes when the stamps were last compared.
    shapes: Option<u64>,
    /// Whether every call has a program that is ready.
    pub is_compiled: bool,
    /// Whether all of it runs on the main device.
    pub is_on_main_device: bool,
    /// The job that `queue_dispatch` last added to.
    pub open: Option<OpenJob>,
}

impl Runnable {
    pub fn new(mut root: Step, stamps: Vec<(ResourceId, Option<u64>)>) -> Box<Self> {
        let mut is_on_main_device = true;
        let _ = root.try_each_call(&mut |_, call| {
            is_on_main_device &= call.placement.lane == Lane::Frame;
            Ok(())
        });
        is_on_main_device &= !root.has_host_work();
        let commands = root.commands();
        Box::new(Self {
            root,
            commands,
            stamps,
            shapes: None,
            is_compiled: false,
            is_on_main_device,
            open: None,
        })
    }

    /// Says whether the plan can run at this size, and gives its calls their programs.
    #[inline]
    pub fn ready(&mut self, runtime: &Arc<Runtime>, size: Option<Size>) -> Result<bool, Fault> {
        match self.root.resize(size)? {
            Resized::NeedsNewPlan => return Ok(false),
            Resized::Same if self.is_compiled => return Ok(true),
            _ => self.is_compiled = false,
        }
        let mut is_compiled = true;
        self.root.try_each_call(&mut |stage, call| {
            stage.workspace.link(runtime, call)?;
            is_compiled &= call
                .program()
                .is_none_or(|program| program.compiled().is_ok());
            Ok(())
        })?;
        self.is_compiled = is_compiled;
        Ok(true)
    }

    #[inline]
    pub fn is_current(&mut self, state: &State) -> bool {
        let is_current = self.shapes == Some(state.shapes()) || state.are_unchanged(&self.stamps);
        self.shapes = is_current.then_some(state.shapes());
        is_current
    }
}

pub(super) fn prepared_plan(
    host: &dyn Host,
    description: &Description,
    size: Option<Size>,
) -> Result<Box<Runnable>, Fault> {
    let runtime = host.runtime();
    let at_root = |fault: Fault| fault.at(&description.root.label);
    for _ in 0..MAX_ATTEMPTS {
        let mut plan = Plan::new(description, runtime, runtime.devices(), size);
        let Some(root) = plan.root.filter(|_| plan.problems.is_empty()) else {
            return Err(plan.problems.swap_remove(0).into());
        };
        if plan.preparations.is_empty() {
            if !description.has_warned.swap(true, Relaxed) {
                description.root.visit(&mut |stage| {
                    let finding = plan.findings.get(&stage.index);
                    let diagnostics = finding.iter().flat_map(|finding| &finding.diagnostics);
                    for warning in diagnostics.filter(|it| it.severity == Severity::Warning) {
                        host.warn(&format!("{}: {}", stage.label, warning.message));
                    }
                });
            }
            return Ok(Runnable::new(root, plan.stamps));
        }
        runtime.look().admit_job(root.commands()).map_err(at_root)?;
        for (label, preparation) in plan.preparations {
            prepare(host, &label, preparation).map_err(|fault| fault.at(label))?;
        }
        description.is_refreshed.store(true, Relaxed);
    }
    Err(at_root(Fault::from(Cause::ChangedMeanwhile)))
}

fn prepare(host: &dyn Host, label: &str, preparation: Preparation) -> Result<(), Fault> {
    let runtime = host.runtime();
    match preparation {
        Preparation::Adopt {
            code,
            port,
            item,
            claim,
        } => {
            let port = &code.signature.ports[port];
            runtime
                .change(|state| adopt(state, port, &item, &claim))
                .map_err(|fault| at_port(port, fault))
        }
        Preparation::Reshape(resource, fit) => runtime.change(|state| state.fit(resource, &fit)),
        Preparation::Refresh(write) => write(),
        Preparation::Create(_, Missing::Counter(buffer, alive)) => host.add_counter(buffer, alive),
        Preparation::Create(stage, Missing::Scratch(name)) => {
            stage
                .workspace
                .add_scratch(runtime, name.clone(), &format!("{label} {name}"));
            Ok(())
        }
    }
}
