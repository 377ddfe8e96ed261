//! Compiles a stage's programs ahead of its first run.

use std::sync::Arc;

use compute_nodes_runtime::{Fault, Job, ProgramSource};

use super::Runner;
use crate::{Description, Host, Plan};

impl Runner {
    /// Starts a job that ends when all that a run needs has been compiled. A kernel needs only its
    /// shader for that, as its resources and its size often come later.
    pub fn warm_up(&self, host: &dyn Host) -> Result<Arc<Job>, Fault> {
        let (runtime, description) = (host.runtime(), Description::of(host, &self.stage));
        let plan = Plan::new(&description, runtime, runtime.devices(), None);
        let (mut programs, mut counted_lanes, mut refusal) = (Vec::new(), Vec::new(), None);
        description.root.visit(&mut |described| {
            let own = plan
                .findings
                .get(&described.index)
                .and_then(|finding| finding.problem.as_ref());
            let own = own.filter(|problem| problem.stage == described.stage.node);
            match described
                .kernel()
                .map(|kernel| (&kernel.code, kernel.settings.bounds_guard))
            {
                // With a guard, which serves a dispatch of any size.
                Some((Ok(code), has_guard)) => {
                    let (source, place) = (
                        ProgramSource::User(code.clone()),
                        (&described.label, described.placement.lane),
                    );
                    programs.push(
                        described
                            .stage
                            .workspace
                            .instance(runtime, &source, place, has_guard)
                            .program
                            .clone(),
                    );
                }
                Some((Err(fault), _)) => {
                    _ = refusal.get_or_insert(fault.clone().at(&described.label))
                }
                None => refusal = refusal.take().or(own.cloned().map(Fault::from)),
            }
        });
        refusal.map_or(Ok(()), Err)?;
        if let Some(mut root) = plan.root {
            root.try_each_call(&mut |stage, call| {
                stage.workspace.link(runtime, call)?;
                programs.extend(call.program().cloned());
                counted_lanes.extend(call.is_counted().then_some(call.placement.lane));
                Ok(())
            })?;
        }
        runtime.change(|state| {
            let mut encoder = state
                .begin(self.options(0))
                .map_err(|fault| fault.at(&description.root.label))?;
            programs
                .iter()
                .for_each(|program| encoder.await_program(program));
            counted_lanes
                .into_iter()
                .for_each(|lane| encoder.await_count_helper(lane));
            let failed = programs
                .iter()
                .find_map(|program| Some(program.fault()?.clone().at(&program.label)));
            Ok(encoder.finish(failed.map_or(Ok(()), Err)))
        })
    }
}
