//! Everything behind the runtime's lock, and the life of a job within it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use slotmap::{SecondaryMap, SlotMap};

use super::cancel::Lineage;
use super::lane::Queue;
use super::residency::Storage;
use super::{Draft, Job, Lane, Limits, Stamp, Traffic};
use crate::resource::{BufferShape, Ring, TextureState};
use crate::{Code, Command, Fault, ProgramId, ResourceId, StorageId};

pub const MAX_JOBS: usize = 1 << 18;
pub const MAX_COMMANDS: u64 = 1 << 20;
pub const MAX_QUEUED_BYTES: u64 = 1 << 31;

#[derive(Debug, thiserror::Error)]
enum BusyError {
    #[error("{MAX_JOBS} jobs are unfinished, which is the limit; wait for some of them first")]
    Jobs,
    #[error(
        "{0} commands would be unfinished, past the limit of {MAX_COMMANDS}; wait for some jobs, or use fewer iterations"
    )]
    Commands(u64),
    #[error(
        "{0} bytes are on their way to or from a device, past the limit of {MAX_QUEUED_BYTES}; wait for some jobs first"
    )]
    Bytes(u64),
}
crate::fault::into_fault!(BusyError => Busy);

/// What a dropped handle leaves to be released. Handles are dropped on any thread, also while
/// the state is locked, so they only note it here.
pub(crate) enum Garbage {
    Resource(ResourceId),
    Program(ProgramId, [bool; Lane::COUNT]),
}
pub(crate) type Bin = Arc<Mutex<Vec<Garbage>>>;

pub struct State {
    /// Each lane's limits, or why it cannot run.
    devices: [Result<Limits, String>; Lane::COUNT],
    pub(crate) queues: [Queue; Lane::COUNT],
    pub(crate) storages: SlotMap<StorageId, Storage>,
    pub(crate) rings: SlotMap<ResourceId, Ring>,
    pub(crate) buffers: SecondaryMap<ResourceId, BufferShape>,
    pub(crate) textures: SecondaryMap<ResourceId, TextureState>,
    /// Jobs that every lane has passed, but whose downloads are still coming in.
    pub(crate) downloading: Vec<Draft>,
    pub(crate) lineage: Vec<(u64, Lineage)>,
    pub(crate) last_job: u64,
    pub(crate) jobs_in_flight: usize,
    /// Rises when any resource's size, type, history or counter changes.
    pub(crate) shapes: u64,
    /// Whether the main device must get its commands before the current call returns.
    pub(crate) urgent: bool,
    pub(crate) stopped: bool,
    pub(crate) traffic: Arc<Traffic>,
    pub(crate) bin: Bin,
}

impl State {
    pub(crate) fn new(devices: [Result<Limits, String>; Lane::COUNT]) -> Self {
        Self {
            devices,
            queues: Default::default(),
            storages: SlotMap::default(),
            rings: SlotMap::default(),
            buffers: SecondaryMap::new(),
            textures: SecondaryMap::new(),
            downloading: Vec::new(),
            lineage: Vec::new(),
            last_job: 0,
            jobs_in_flight: 0,
            shapes: 0,
            urgent: false,
            stopped: false,
            traffic: Arc::default(),
            bin: Bin::default(),
        }
    }

    pub fn limits(&self, lane: Lane) -> Result<&Limits, Fault> {
        let device = self.devices[lane as usize].as_ref();
        device.map_err(|reason| Fault::new(Code::Unavailable, reason))
    }

    /// Rises whenever any lane is given something to do.
    pub fn commands_issued(&self) -> u64 {
        self.queues.iter().map(|queue| queue.issued).sum()
    }

    pub fn jobs_in_flight(&self) -> usize {
        self.jobs_in_flight
    }

    pub fn traffic(&self) -> &Traffic {
        &self.traffic
    }

    /// Rises whenever work that was checked against resources has to be checked again.
    pub fn shapes(&self) -> u64 {
        self.shapes
    }

    /// Refuses `commands` more if the queues are full.
    pub(crate) fn admit(&self, commands: u64) -> Result<(), Fault> {
        if self.stopped {
            return Err(Fault::new(Code::Unavailable, "the engine is quitting"));
        }
        let unfinished: u64 = self.queues.iter().map(Queue::unfinished).sum();
        let commands = unfinished.saturating_add(commands);
        if commands > MAX_COMMANDS {
            return Err(BusyError::Commands(commands).into());
        }
        match self.traffic.queued.load(Relaxed) {
            bytes if bytes > MAX_QUEUED_BYTES => Err(BusyError::Bytes(bytes).into()),
            _ => Ok(()),
        }
    }

    /// Starts a job of about this many commands. Hand it to [`Self::submit`] before unlocking.
    pub fn begin(&mut self, commands: u64) -> Result<Draft, Fault> {
        if self.jobs_in_flight >= MAX_JOBS {
            return Err(BusyError::Jobs.into());
        }
        self.admit(commands)?;
        self.last_job += 1;
        Ok(Draft::new(self.last_job))
    }

    /// Lets the job end when its commands have run, or at once with the fault that stopped
    /// its recording.
    pub fn submit(&mut self, mut draft: Draft, recorded: Result<(), Fault>) -> Arc<Job> {
        let job = draft.job.clone();
        self.jobs_in_flight += 1;
        draft.publish_work();
        for resource in std::mem::take(&mut draft.shared) {
            let issued = self.queues[Lane::Frame as usize].issued;
            self.keep_on_main_device(resource);
            if self.queues[Lane::Frame as usize].issued > issued {
                draft.wait_for(Lane::Frame, self.queues[Lane::Frame as usize].issued);
            }
        }
        match recorded {
            Ok(()) => self.file(draft),
            Err(fault) => self.end(&job, Some(fault)),
        }
        job
    }

    #[inline]
    pub(crate) fn push(&mut self, lane: Lane, command: Command) -> u64 {
        self.queues[lane as usize].push(command)
    }

    pub fn timestamp(&mut self, draft: &mut Draft, lane: Lane) -> Stamp {
        let stamp = Stamp::default();
        let ticket = self.push(lane, Command::Timestamp(stamp.clone()));
        draft.wait_for(lane, ticket);
        stamp
    }

    pub(crate) fn end(&mut self, job: &Job, fault: Option<Fault>) {
        if job.end(fault) {
            self.jobs_in_flight -= 1;
        }
    }

    /// Puts a job where it waits next, or ends it.
    fn file(&mut self, draft: Draft) {
        let mut lanes = self.queues.iter_mut().zip(draft.tickets).enumerate();
        if let Some((lane, (queue, ticket))) = lanes.find(|(_, (q, ticket))| *ticket > q.completed)
        {
            let waiting = &mut queue.waiting;
            if waiting
                .back()
                .is_none_or(|last| last.tickets[lane] <= ticket)
            {
                waiting.push_back(draft);
            } else {
                let index = waiting.partition_point(|other| other.tickets[lane] <= ticket);
                waiting.insert(index, draft);
            }
        } else if draft.transfers.iter().any(|transfer| transfer.is_pending()) {
            self.downloading.push(draft);
        } else {
            let mut outcomes = draft.transfers.iter().filter_map(|t| t.outcome());
            let fault = outcomes.find_map(|outcome| outcome.as_ref().err()).cloned();
            self.end(&draft.job, fault);
        }
    }

    /// Notes that a lane has finished its commands up to `ticket`.
    pub(crate) fn complete(&mut self, lane: Lane, ticket: u64) {
        let lane = lane as usize;
        let completed = &mut self.queues[lane].completed;
        *completed = ticket.max(*completed);
        for draft in std::mem::take(&mut self.downloading) {
            self.file(draft);
        }
        let is_passed = |draft: &mut Draft| draft.tickets[lane] <= ticket;
        while let Some(draft) = self.queues[lane].waiting.pop_front_if(is_passed) {
            self.file(draft);
        }
    }

    pub(crate) fn unfinished_jobs(&self) -> impl Iterator<Item = &Draft> {
        let waiting = self.queues.iter().flat_map(|queue| &queue.waiting);
        waiting.chain(&self.downloading)
    }

    /// Whether the job cannot end unless the main device makes progress.
    pub(crate) fn needs_frame(&self, job: &Arc<Job>) -> bool {
        let mut drafts = self.unfinished_jobs();
        let Some(draft) = drafts.find(|draft| Arc::ptr_eq(&draft.job, job)) else {
            return false;
        };
        let pending = draft
            .transfers
            .iter()
            .filter(|transfer| transfer.is_pending());
        let mut needed: Vec<(Lane, u64)> = pending.map(|transfer| transfer.origin()).collect();
        needed.extend(
            Lane::ALL
                .into_iter()
                .zip(draft.tickets)
                .filter(|&(lane, ticket)| ticket > self.queues[lane as usize].completed),
        );
        let mut followed = [0; Lane::COUNT];
        while let Some((lane, ticket)) = needed.pop() {
            if lane == Lane::Frame {
                return true;
            }
            if ticket > followed[lane as usize] {
                followed[lane as usize] = ticket;
                let imports = self.queues[lane as usize].imports.iter();
                let ahead = imports.take_while(|(at, _)| *at <= ticket).map(|(_, t)| t);
                needed.extend(ahead.filter(|t| t.is_pending()).map(|t| t.origin()));
            }
        }
        false
    }

    /// Whether the main device's queue waits for another lane.
    pub fn is_frame_blocked(&mut self) -> bool {
        let queue = &mut self.queues[Lane::Frame as usize];
        queue.taken + queue.runnable() as u64 != queue.issued
    }

    /// Whether the main device holds work, or could be given some.
    pub(crate) fn frame_is_busy(&mut self) -> bool {
        let queue = &mut self.queues[Lane::Frame as usize];
        queue.runnable() > 0 || queue.taken > queue.completed
    }

    /// Queues the release of what dropped handles have left.
    pub fn collect_garbage(&mut self) {
        let garbage = std::mem::take(&mut *self.bin.lock());
        for item in garbage {
            match item {
                Garbage::Resource(resource) => self.remove_resource(resource),
                Garbage::Program(program, used) => {
                    for lane in Lane::ALL.into_iter().filter(|&lane| used[lane as usize]) {
                        self.push(lane, Command::ReleaseProgram(program));
                    }
                }
            }
        }
    }
}
