//! Runs algorithms that a node's method asks for, such as an append or a search.

use std::sync::Arc;

use compute_nodes_runtime::library::Algorithm;
use compute_nodes_runtime::{Fault, Job, Lane, Part, Reading, ResourceId};
use parking_lot::Mutex;

use crate::{Host, Kind, Library, Links, NodeId, Request, Runner, Stage};

/// It keeps its programs and its scratch memory for as long as its node lives.
pub struct Errands {
    runner: Runner,
    next: Arc<Next>,
}

type Maker = Box<dyn Fn() -> Box<dyn Algorithm> + Send + Sync>;

#[derive(Default)]
struct Next(Mutex<Option<Maker>>);

impl Library for Next {
    fn algorithm(&self, _: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        let made = self.0.lock().as_ref().map(|make| make());
        made.ok_or_else(|| Fault::invalid("another thread is using it"))
    }
}

impl Errands {
    /// Messages name `node`.
    pub fn new(node: NodeId) -> Self {
        let next = Arc::<Next>::default();
        let runner = Runner::new(Stage::new(node, Kind::Library(next.clone())));
        Self { runner, next }
    }

    /// Runs the algorithm where the data is held, or else on the CPU, and then reads these
    /// buffers' bytes in the same job.
    pub fn run(
        &self,
        host: &dyn Host,
        holder: Option<Lane>,
        algorithm: impl Algorithm + Clone + 'static,
        reads: &[ResourceId],
    ) -> Result<(Arc<Job>, Vec<Reading>), Fault> {
        // With no device it counts as `FRAME` work, which no long job holds up.
        let lane = match host.runtime().has_device() {
            true => holder.unwrap_or(Lane::Cpu),
            false => Lane::Frame,
        };
        self.runner
            .stage
            .change_options(|options| options.lane = Some(lane));
        *self.next.0.lock() = Some(Box::new(move || Box::new(algorithm.clone())));
        let reads: Vec<_> = reads.iter().map(|id| (*id, Part::BYTES)).collect();
        let submitted = self.runner.submit_reading(host, Request::Run(0.0), &reads);
        *self.next.0.lock() = None;
        self.runner.forget();
        submitted
    }
}
