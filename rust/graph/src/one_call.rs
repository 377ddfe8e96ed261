//! Runs an algorithm that a method asks for, such as an append or a search, as a stage with no node.

use std::sync::Arc;

use compute_nodes_runtime::library::Algorithm;
use compute_nodes_runtime::{Fault, Job, Lane, Part, Reading, ResourceId, Runtime, Workspace};

use crate::{Host, Kind, Library, Links, Request, Runner, Stage};

struct Given<A>(A);

impl<A: Algorithm + Clone + 'static> Library for Given<A> {
    fn algorithm(&self, _: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        Ok(Box::new(self.0.clone()))
    }
}

/// Where a buffer is held, or else the CPU. With no device such work counts as `FRAME` work, which
/// no long job holds up.
pub fn lane_for_data(runtime: &Arc<Runtime>, buffer: ResourceId) -> Lane {
    match runtime.has_device() {
        true => runtime
            .change(|state| state.holding_lane(buffer))
            .unwrap_or(Lane::Cpu),
        false => Lane::Frame,
    }
}

/// The same job then reads these parts. `workspace` keeps the programs and the scratch memory.
pub fn run_algorithm(
    host: &dyn Host,
    (label, lane): (String, Option<Lane>),
    workspace: &Arc<Workspace>,
    algorithm: impl Algorithm + Clone + 'static,
    reads: &[(ResourceId, Part)],
) -> Result<(Arc<Job>, Vec<Reading>), Fault> {
    let stage = Stage::for_one_call(
        label,
        lane,
        Kind::Library(Arc::new(Given(algorithm))),
        workspace.clone(),
    );
    Runner::new(stage).submit_reading(host, Request::Run(0.0), reads)
}
