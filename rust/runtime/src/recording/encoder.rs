//! Turns operations into the tasks of one job.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Operation;
use crate::data::Region;
use crate::resource::Sharing;
use crate::schedule::{Access, Expected, Fetch, Rank, TaskId, TaskKind};
use crate::{
    Bytes, Command, Continuation, Fault, Helper, Job, Lane, LiveRange, Milestone, Part, Place,
    Placement, Program, Progress, ReadPlan, Reading, ResourceId, Stamp, State, StorageId,
};

/// The main device gets its dispatches early after this many, while they are still in cache.
const FRAME_BATCH: u32 = 256;

#[derive(Clone, Copy, Default)]
pub struct JobOptions {
    /// A job with none shows 0 and passes nothing on, so that reading the result of a job of low
    /// priority leaves that job in its place.
    pub priority: Option<i32>,
    /// About how many commands it takes.
    pub commands: u64,
    /// Whether it must run at this very place in the frame that is being drawn. It then reads what
    /// the main device holds, even if newer contents are on their way there.
    pub is_immediate: bool,
}

/// A job that more of the same dispatches can be added to, for as long as nothing else happens.
pub struct OpenJob {
    job: Arc<Job>,
    task: TaskId,
    /// The runtime's count of calls and of commands when it was last added to.
    moment: (u64, u64),
}

pub struct Encoder<'a> {
    pub(crate) state: &'a mut State,
    pub(super) job: Arc<Job>,
    pub(super) options: JobOptions,
    /// The kind of the tasks that its dispatches go into.
    pub(super) kind: TaskKind,
    /// The task that dispatches are being added to. It is held.
    open: Option<(TaskId, Placement)>,
    /// The resources that others reach on the main device.
    shared: SmallVec<[ResourceId; 2]>,
    continuations: u32,
}

impl State {
    #[inline]
    pub fn begin(&mut self, options: JobOptions) -> Result<Encoder<'_>, Fault> {
        self.admit_job(options.commands)?;
        Ok(Encoder {
            job: self.new_job(options),
            state: self,
            options,
            kind: TaskKind::Dispatches,
            open: None,
            shared: SmallVec::new(),
            continuations: 0,
        })
    }

    /// Whether the job is still the last thing that happened, and none of it has started.
    #[inline]
    pub fn can_resume(&self, open: &OpenJob, options: JobOptions) -> bool {
        open.moment == (self.calls, self.commands_issued)
            && self.tasks.is_newest(open.task)
            && !self.tasks[open.task].commands.is_empty()
            && !open.job.is_done()
            && Some(open.job.priority()) == options.priority
    }

    /// Goes on with a job that [`Self::can_resume`].
    #[inline]
    pub fn resume(
        &mut self,
        open: OpenJob,
        placement: Placement,
        options: JobOptions,
    ) -> Result<Encoder<'_>, Fault> {
        self.admit(options.commands)?;
        self.tasks.hold(open.task);
        self.jobs[open.job.id].unfinished += 1;
        Ok(Encoder {
            state: self,
            job: open.job,
            options,
            kind: TaskKind::Dispatches,
            open: Some((open.task, placement)),
            shared: SmallVec::new(),
            continuations: 0,
        })
    }
}

impl Encoder<'_> {
    pub fn job(&self) -> &Arc<Job> {
        &self.job
    }

    pub fn state(&self) -> &State {
        self.state
    }

    pub fn upload(&mut self, buffer: ResourceId, contents: &Bytes) {
        self.state.set_table(buffer, contents);
    }

    /// Lets its dispatches go ahead of others, as a transfer does.
    pub(crate) fn make_brief(&mut self) {
        self.kind = TaskKind::Brief;
    }

    /// Queues a recording, whose calls have been linked.
    #[inline]
    pub fn encode(&mut self, operations: &[Operation]) -> Result<(), Fault> {
        for (index, operation) in operations.iter().enumerate() {
            match operation {
                Operation::Call(call) => self.dispatch(call),
                Operation::Reshape(resource, fit) => self.state.fit(*resource, fit)?,
                Operation::Upload(buffer, table) => self.state.set_table(*buffer, table),
                Operation::Overwrite(resource) => self
                    .state
                    .scheduler
                    .forget_lineage(self.state.newest(*resource)),
                Operation::ReviveAll(buffer) => self
                    .state
                    .lead_count(*buffer, self.state.buffer(*buffer).count)?,
                Operation::MarkNoise(texture, range) => self.state.mark_noise(*texture, *range),
                Operation::CopyCount(counter, copy, placement) => {
                    self.copy_start(*placement, *counter, (*copy, Region::range(0, 4)))
                }
                Operation::Host(pass, placement) => pass.encode(self, *placement)?,
                Operation::Continuation(source) => source(self.state)
                    .map_or((), |continuation| self.add_continuation(continuation)),
                Operation::ReadLog(buffer, label, log) => {
                    let plan = ReadPlan::new(&*self.state, *buffer, Part::BYTES)?;
                    let (gate, mut readings) = self.read_before_gate(vec![plan]);
                    let expected = Expected {
                        job: self.job.clone(),
                        reading: readings.remove(0),
                        label: label.clone(),
                        log: log.clone(),
                        order: self.state.commands_issued,
                    };
                    self.state.logs.expected.insert(gate, expected);
                    self.state.tasks.release(gate);
                }
                Operation::Atomic => self.begin_atomic(&operations[index + 1..]),
            }
        }
        Ok(())
    }

    #[inline]
    pub fn progress(&self) -> Progress {
        Progress {
            dispatches: self.state.jobs[self.job.id].lanes.map(|lane| lane.1),
            continuations: self.continuations,
        }
    }

    /// What has been queued since then.
    pub fn milestone(&self, start: Progress) -> Milestone {
        Milestone {
            job: self.job.clone(),
            start,
            end: self.progress(),
        }
    }

    /// Queues whatever `encode` does, and has these resources hold what they hold now afterwards.
    pub fn preserving(
        &mut self,
        resources: &[ResourceId],
        encode: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let kept = resources.iter().map(|id| self.state.copy_ages(*id));
        let kept = kept.collect::<Result<Vec<_>, _>>()?;
        let mut encoded = encode(self);
        for (id, ages) in resources.iter().zip(kept) {
            encoded = encoded.and(self.state.put_ages_back(*id, ages));
        }
        encoded
    }

    /// Has the job end only after the continuation.
    pub(crate) fn add_continuation(&mut self, Continuation { reads, work }: Continuation) {
        self.continuations += 1;
        let (gate, readings) = self.read_before_gate(reads);
        self.state
            .await_gate(gate, self.job.clone(), readings, work);
        self.state.tasks.release(gate);
    }

    /// Gives a gate that passes when the reads have arrived. It is held.
    fn read_before_gate(&mut self, reads: Vec<ReadPlan>) -> (TaskId, Vec<Reading>) {
        let known = self.state.jobs[self.job.id].transfers.len();
        let readings = reads.into_iter().map(|plan| self.read(plan)).collect();
        let gate = self.add_gate(Lane::Cpu);
        let state = &mut *self.state;
        for transfer in &state.scheduler.jobs[self.job.id].transfers[known..] {
            state.scheduler.tasks.follow(gate, transfer.gate());
        }
        (gate, readings)
    }

    /// Empties a buffer at this place in the job: with a counter, only its live count.
    pub fn clear(&mut self, buffer: ResourceId) -> Result<(), Fault> {
        self.state.clear_for_run(buffer)
    }

    /// Stands in for work on these outputs that another job has been given: this job ends after that,
    /// or is skipped with it.
    pub fn await_milestone(
        &mut self,
        work: &Milestone,
        outputs: impl IntoIterator<Item = ResourceId>,
        lane: Lane,
    ) {
        if work.job.is_done() || Arc::ptr_eq(&work.job, &self.job) {
            return;
        }
        for id in outputs {
            let storage = self.state.newest(id);
            self.state.note_read(self.job.id, storage);
            let writer = self.state.pending_writer(storage, lane);
            self.await_task(writer.unwrap_or_default(), lane);
        }
    }

    /// Has the job end no sooner than one that only reads.
    pub fn await_read(&mut self, read: &Job) {
        let tasks = self
            .state
            .jobs
            .get(read.id)
            .map(|queued| queued.tasks.clone());
        tasks
            .into_iter()
            .flatten()
            .for_each(|task| self.await_task(task, Lane::Cpu));
    }

    /// Has the job wait for a program to be compiled.
    pub fn await_program(&mut self, program: &Arc<Program>) {
        let gate = self.state.gate_of(program);
        self.await_task(gate, Lane::Cpu);
    }

    /// Has the job wait for what the lane's executor needs to size a dispatch on the device.
    pub fn await_count_helper(&mut self, lane: Lane) {
        let gate = self.state.helper_gate(lane, Helper::Count);
        self.await_task(gate, Lane::Cpu);
    }

    pub fn timestamp(&mut self, placement: Placement) -> Stamp {
        let (stamp, task) = (Stamp::default(), self.task_for(placement));
        self.state.push(task, Command::Timestamp(stamp.clone()));
        stamp
    }

    /// Lets the job end when its tasks have run, or at once with the fault that stopped it.
    #[inline]
    pub fn finish(mut self, encoded: Result<(), Fault>) -> Arc<Job> {
        self.close(encoded);
        self.job
    }

    /// As [`Self::finish`], for a job that only this encoder's caller knows of.
    #[inline]
    pub fn suspend(mut self) -> OpenJob {
        let task = self.open.map(|(task, _)| task).unwrap_or_default();
        self.close(Ok(()));
        OpenJob {
            moment: (self.state.calls, self.state.commands_issued),
            job: self.job,
            task,
        }
    }

    #[inline]
    fn close(&mut self, encoded: Result<(), Fault>) {
        if let Some((task, _)) = self.open.take() {
            self.state.tasks.release(task);
        }
        for resource in std::mem::take(&mut self.shared) {
            let issued = self.state.commands_issued;
            self.state.keep_on_main_device(resource);
            if self.state.commands_issued > issued {
                self.await_upload(resource);
            }
        }
        let state = &mut *self.state;
        if state.frame_dispatches >= FRAME_BATCH {
            (state.frame_dispatches, state.handover.is_due) = (0, true);
        }
        if self.options.is_immediate {
            // The caller flushes, and does not wait for a program in the middle of a frame.
            state.handover = Default::default();
        }
        if let Err(fault) = encoded {
            state.abort(&self.job, fault);
        }
        state.pass_gates();
        state.finish_part(self.job.id);
    }

    /// Has the job end only once the main device has a shared resource's new contents.
    fn await_upload(&mut self, resource: ResourceId) {
        let task = self.add_task(TaskKind::Brief, Lane::Frame.into());
        self.state
            .scheduler
            .access(task, self.state.newest(resource), Access::Read);
        self.state.tasks.release(task);
    }

    /// A task that the job waits for. It is held.
    #[inline]
    fn add_task(&mut self, kind: TaskKind, placement: Placement) -> TaskId {
        let (state, rank) = (
            &mut *self.state,
            Rank::new(placement, self.options.priority.unwrap_or(i32::MIN)),
        );
        let task = state
            .tasks
            .add(kind, placement.lane, rank, Some(self.job.id));
        let queued = &mut state.scheduler.jobs[self.job.id];
        queued.tasks.push(task);
        queued.unfinished += 1;
        queued.uses_frame |= placement.lane == Lane::Frame;
        task
    }

    fn add_gate(&mut self, lane: Lane) -> TaskId {
        // As if it were asked for in the background, so that it passes on only its priority.
        let asked = Lane::Background;
        self.add_task(TaskKind::Gate, Placement { lane, asked })
    }

    fn await_task(&mut self, earlier: TaskId, lane: Lane) {
        if self.state.tasks.is_queued(earlier) {
            let gate = self.add_gate(lane);
            self.state.tasks.follow(gate, earlier);
            self.state.tasks.release(gate);
        }
    }

    /// The task for the job's next command on this lane.
    #[inline]
    pub(super) fn task_for(&mut self, placement: Placement) -> TaskId {
        match self.open {
            Some((task, open)) if open == placement && self.state.tasks.is_newest(task) => {
                return task;
            }
            Some((task, _)) => self.state.tasks.release(task),
            None => {}
        }
        let task = self.add_task(self.kind, placement);
        let state = &mut *self.state;
        // A job's dispatches keep their order on each lane, so one number tells how far it has got.
        let last = &mut state.scheduler.jobs[self.job.id].lanes[placement.lane as usize].0;
        state
            .scheduler
            .tasks
            .follow(task, std::mem::replace(last, task));
        if state.jobs[self.job.id].tasks.len() == 1 {
            state.tasks[task]
                .commands
                .reserve_exact(self.options.commands.min(1 << 12) as usize);
        }
        self.open = Some((task, placement));
        task
    }

    #[inline]
    pub(super) fn note_shared(&mut self, id: ResourceId) {
        if self.state.resources[id].sharing != Sharing::Private && !self.shared.contains(&id) {
            self.shared.push(id);
        }
    }

    /// The storage that a read of the resource asks for.
    pub(crate) fn read_newest(&mut self, id: ResourceId) -> StorageId {
        self.read_age(id, 0)
    }

    pub(crate) fn read_age(&mut self, id: ResourceId, age: usize) -> StorageId {
        let storage = self.state.resources[id].ages[age];
        self.note_shared(id);
        self.state.note_read(self.job.id, storage);
        storage
    }

    pub(crate) fn fetch(&mut self, from: Place, live: Option<LiveRange>) -> Fetch {
        let fetch = self.state.fetch(from, live);
        if let Fetch::Arriving(transfer, _) = &fetch {
            self.state.jobs[self.job.id]
                .transfers
                .push(transfer.clone());
            if let Some(lane) = self.state.tasks.get(transfer.gate()).map(|gate| gate.lane) {
                self.await_task(transfer.gate(), lane);
            }
        }
        fetch
    }
}

impl OpenJob {
    pub fn job(&self) -> &Arc<Job> {
        &self.job
    }
}
