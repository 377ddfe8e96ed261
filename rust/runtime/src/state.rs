//! Everything behind the runtime's lock: the resources, on top of the scheduler.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::Mutex;
use slotmap::SlotMap;

use crate::resource::ResourceState;
use crate::schedule::{Rank, TaskId, TaskKind};
use crate::{Command, Drain, Executable, InstanceKey, Lane, ResourceId, Scheduler};

/// What a dropped handle leaves to be released. Handles are dropped on any thread, also while
/// the state is locked, so they only note it here.
pub(crate) enum Garbage {
    Resource(ResourceId),
    Instance(Lane, InstanceKey),
    Program(Lane, Executable),
}
pub(crate) type Bin = Arc<Mutex<VecDeque<Garbage>>>;

/// What the main device must be given before the current call returns.
#[derive(Default)]
pub(crate) struct Handover {
    /// Whether what is ready must be recorded.
    pub is_due: bool,
    /// The tasks whose results a script can reach through a RID straight after the call. It waits
    /// for their programs, or it would see the past.
    pub tasks: Vec<TaskId>,
}

pub struct State {
    pub(crate) scheduler: Scheduler,
    pub(crate) resources: SlotMap<ResourceId, ResourceState>,
    pub(crate) shapes: u64,
    pub(crate) handover: Handover,
    /// The dispatches that have been queued for the main device since it last took any.
    pub(crate) frame_dispatches: u32,
    pub(crate) warnings: Vec<String>,
    pub(crate) drains: Vec<Drain>,
    pub(crate) bin: Bin,
}

impl Deref for State {
    type Target = Scheduler;

    #[inline]
    fn deref(&self) -> &Scheduler {
        &self.scheduler
    }
}

impl DerefMut for State {
    #[inline]
    fn deref_mut(&mut self) -> &mut Scheduler {
        &mut self.scheduler
    }
}

impl State {
    pub(crate) fn new(scheduler: Scheduler) -> Self {
        Self {
            scheduler,
            resources: SlotMap::default(),
            shapes: 0,
            handover: Handover::default(),
            frame_dispatches: 0,
            warnings: Vec::new(),
            drains: Vec::new(),
            bin: Bin::default(),
        }
    }

    /// Rises whenever any resource's shape changes.
    pub fn shapes(&self) -> u64 {
        self.shapes
    }

    /// What the compile thread has to tell the user.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// Queues the release of what dropped handles have left.
    pub fn collect_garbage(&mut self) {
        // A resource that goes may drop the handles of others.
        let next = |bin: &Bin| bin.lock().pop_front();
        while let Some(item) = next(&self.bin) {
            // Dispatches hold their instances and programs, so all that used these have run.
            let (lane, command) = match item {
                Garbage::Instance(lane, key) => (lane, Command::ReleaseInstance(key)),
                Garbage::Program(lane, program) => (lane, Command::ReleaseProgram(program)),
                Garbage::Resource(resource) => {
                    self.remove_resource(resource);
                    continue;
                }
            };
            let task = self.tasks.add(TaskKind::Brief, lane, Rank::LOWEST, None);
            self.push(task, command);
            self.tasks.release(task);
        }
    }
}
