//! The loop of a lane that has a thread of its own. It runs the most urgent ready task, and looks
//! again after each slice.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::driver::{Driver, Owner};
use super::pace::{Pace, first_slice};
use super::pieces::{STRIPES, Stripes};
use super::{BlockingExecutor, NoExecutor};
use crate::data::Region;
use crate::fault::contained;
use crate::schedule::TaskId;
use crate::{
    Bytes, Command, Count, Dispatch, Fault, HostCommand, HostFuture, InstanceKey, Job, Lane, Piece,
    Place, ProgramSource, Runtime, Slice, StorageId, Transfer, volume,
};

/// Jobs end at a submission, so a flood of small ones is not held back for long.
const COMMANDS_PER_SUBMISSION: usize = 512;

struct Worker<E> {
    driver: Driver<E>,
    /// The tasks that have been started, each as far as it has got.
    started: HashMap<TaskId, Cursor>,
    paces: BTreeMap<(TaskId, InstanceKey), Pace>,
    submission: Submission,
}

struct Cursor {
    owner: Owner,
    commands: Vec<Command>,
    next: usize,
    /// What is left of the next command, if that is a dispatch which has begun.
    rest: Option<Rest>,
    /// Likewise for work on the host.
    host_work: Option<(HostFuture, Slice)>,
}

struct Rest {
    stripes: Stripes,
    can_slice: bool,
    work_per_group: f64,
}

/// What has been recorded since the last sync.
#[derive(Default)]
struct Submission {
    commands: usize,
    /// That of the last task to have been recorded in full.
    ticket: u64,
    /// When the first dispatch was.
    started: Option<Instant>,
    /// The share of a slice's time that the dispatches are expected to take.
    load: f64,
    groups: BTreeMap<(TaskId, InstanceKey), u64>,
    progress: Vec<(Arc<Job>, u64)>,
    downloads: Vec<Transfer>,
    /// The tasks whose paces have only this submission left to learn from.
    finished: Vec<TaskId>,
}

/// Runs a lane's tasks until the runtime stops, and gives the executor back, idle. If there is
/// none to be had, the lane's dispatches fail with the reason.
pub fn serve<E: BlockingExecutor>(
    runtime: &Arc<Runtime>,
    lane: Lane,
    create: impl FnOnce() -> Result<E, Fault>,
) -> Option<E> {
    match contained(create) {
        Ok(executor) => Some(Worker::new(runtime, lane, executor).run()),
        Err(fault) => {
            Worker::new(runtime, lane, NoExecutor(fault)).run();
            None
        }
    }
}

impl<E: BlockingExecutor> Worker<E> {
    fn new(runtime: &Arc<Runtime>, lane: Lane, executor: E) -> Self {
        Self {
            driver: Driver::new(runtime.clone(), lane, executor),
            started: HashMap::new(),
            paces: BTreeMap::new(),
            submission: Submission::default(),
        }
    }

    fn run(mut self) -> E {
        let (runtime, lane) = (self.driver.runtime.clone(), self.driver.lane);
        // The task that was worked on last, with its number of commands if it is finished.
        let mut last: Option<(TaskId, Option<usize>)> = None;
        loop {
            let mut state = runtime.lock();
            if let Some((task, Some(commands))) = last.take_if(|(_, finished)| finished.is_some()) {
                self.submission.ticket = state.retire(task, commands);
            }
            let has_recorded =
                self.submission.commands > 0 || self.submission.ticket > 0 || self.is_full();
            if !has_recorded && !state.wait_for_work(lane) {
                return self.driver.executor;
            }
            let next = state.tasks.ready(lane).next();
            // What has overtaken a long task must not wait for another slice of it.
            let resumes = next
                .is_some_and(|task| self.started.contains_key(&task) && last != Some((task, None)));
            let Some(task) = next.filter(|_| !(has_recorded && (resumes || self.is_full()))) else {
                drop(state);
                self.sync();
                continue;
            };
            let mut cursor = self.started.remove(&task).unwrap_or_else(|| {
                let started = state.start(task);
                Cursor {
                    owner: Owner::new(started.job),
                    commands: started.commands,
                    next: 0,
                    rest: None,
                    host_work: None,
                }
            });
            drop(state);
            self.advance(task, &mut cursor);
            let is_finished = cursor.next == cursor.commands.len();
            last = Some((task, is_finished.then_some(cursor.commands.len())));
            if is_finished {
                self.submission.finished.push(task);
            } else {
                self.started.insert(task, cursor);
            }
        }
    }

    fn is_full(&self) -> bool {
        self.submission.load >= 1.0 || self.submission.commands >= COMMANDS_PER_SUBMISSION
    }

    /// Records a task's commands until they end or the submission is full.
    fn advance(&mut self, task: TaskId, cursor: &mut Cursor) {
        while cursor.next < cursor.commands.len() && !self.is_full() {
            let is_finished = contained(|| Ok(self.step(task, cursor))).unwrap_or_else(|fault| {
                match &cursor.commands[cursor.next] {
                    Command::Dispatch(dispatch) => {
                        self.driver.fail(&mut cursor.owner, dispatch, fault)
                    }
                    Command::Host(_) => self.fail(&cursor.owner, fault),
                    Command::Download { into, .. } => into.fill(Err(fault)),
                    _ => {}
                }
                true
            });
            if is_finished {
                (cursor.next, cursor.rest, cursor.host_work) = (cursor.next + 1, None, None);
            }
        }
    }

    /// Records the next command or a slice of it, and says whether it is finished.
    fn step(&mut self, task: TaskId, cursor: &mut Cursor) -> bool {
        let commands = &cursor.commands[cursor.next..];
        match &commands[0] {
            Command::Dispatch(dispatch) => {
                let has_run = self.slice(task, &mut cursor.owner, dispatch, &mut cursor.rest);
                has_run
                    .inspect(|has_run| {
                        self.driver
                            .end_dispatch(&mut cursor.owner, dispatch, *has_run)
                    })
                    .is_some()
            }
            Command::Host(_) if cursor.owner.has_stopped(&self.driver.runtime) => true,
            Command::Host(command) => match self.resume(command, &mut cursor.host_work) {
                Ok(false) => false,
                Ok(true) => {
                    cursor
                        .owner
                        .job
                        .iter()
                        .for_each(|job| job.count_dispatch(self.driver.lane));
                    true
                }
                Err(fault) => {
                    self.fail(&cursor.owner, fault);
                    true
                }
            },
            Command::Download { from, live, into } => {
                let mut from = *from;
                let alive = live
                    .filter(|_| into.is_pending())
                    .map(|live| (self.look(live.counter, 0), live.first));
                match alive {
                    Some((Ok([alive]), first)) => {
                        from.region.count = from
                            .region
                            .count
                            .min((alive as usize).saturating_sub(first));
                    }
                    Some((Err(fault), _)) => into.fill(Err(fault)),
                    None => {}
                }
                self.submission.commands += 1;
                self.submission.downloads.push(into.clone());
                self.driver.download(from, None, into);
                true
            }
            _ => {
                self.submission.commands += 1;
                self.driver.execute(&mut cursor.owner, commands);
                true
            }
        }
    }

    fn fail(&self, owner: &Owner, fault: Fault) {
        if let Some(job) = &owner.job {
            self.driver.runtime.lock().abort(job, fault);
        }
    }

    /// Does a slice of some work on the host, and says whether that has finished it.
    fn resume(
        &mut self,
        command: &HostCommand,
        begun: &mut Option<(HostFuture, Slice)>,
    ) -> Result<bool, Fault> {
        let (work, slice) = match begun {
            Some(begun) => begun,
            None => {
                let inputs = command.inputs.iter().map(|input| self.fetch(*input));
                let (inputs, slice) = (inputs.collect::<Result<_, _>>()?, Slice::default());
                begun.insert(((command.work)(inputs, slice.clone()), slice))
            }
        };
        slice.0.set(Some(
            Instant::now() + Duration::from_secs_f64(self.driver.executor.slice_seconds()),
        ));
        self.submission.commands += 1;
        let Poll::Ready(outputs) = work.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        else {
            self.submission.load = 1.0;
            return Ok(false);
        };
        for (place, bytes) in command.outputs.iter().zip(outputs?) {
            self.driver.replace(*place, &bytes);
        }
        Ok(true)
    }

    /// Waits for the work so far and reads some `uint`s.
    fn look<const N: usize>(&mut self, storage: StorageId, offset: u32) -> Result<[u32; N], Fault> {
        let region = Region::range(offset as usize, N * 4);
        let bytes = self.fetch(Place { storage, region })?;
        Ok(std::array::from_fn(|i| {
            bytemuck::pod_read_unaligned(&bytes[i * 4..][..4])
        }))
    }

    fn fetch(&mut self, from: Place) -> Result<Bytes, Fault> {
        // The engine makes an invalid barrier when one submission uploads a buffer, reads it in a
        // shader and downloads it, which is the life of a counter that came from another lane.
        if self.submission.started.is_some() {
            self.sync();
        }
        let transfer = Transfer::default();
        self.driver.download(from, None, &transfer);
        self.submission.commands += 1;
        self.submission.downloads.push(transfer.clone());
        self.sync();
        transfer.outcome().expect("a sync delivers").clone()
    }

    /// The whole dispatch, with its count looked up where slicing needs it or it costs nothing.
    fn whole(&mut self, dispatch: &Dispatch, local_size: [u32; 3]) -> Result<Piece, Fault> {
        let (whole, launch) = (dispatch.whole(), &dispatch.launch);
        let is_small = volume(whole.groups) <= first_slice(local_size);
        match dispatch.count {
            Count::Indirect(storage, offset) => {
                Ok(whole.with_groups(launch, self.look(storage, offset)?))
            }
            Count::Live(counter) if self.driver.lane == Lane::Cpu || !is_small => {
                whole.with_live_count(launch, self.look::<1>(counter, 0)?[0])
            }
            _ => Ok(whole),
        }
    }

    fn begin(&mut self, task: TaskId, dispatch: &Dispatch) -> Result<Rest, Fault> {
        let launch = &dispatch.launch;
        let local_size = launch.compiled()?.code.interface().local_size;
        let whole = self.whole(dispatch, local_size)?;
        self.driver.check_splittable(dispatch, &whole)?;
        let (groups, first) = (volume(whole.groups), first_slice(local_size));
        let pace = self.paces.entry((task, launch.instance.key));
        let pace = pace.or_insert_with(|| Pace::new(self.driver.executor.slice_seconds(), first));
        pace.begin(dispatch, groups, first);
        // The pieces of a count that stays on the device must follow each other closely.
        let can_slice = whole.count == Count::Fixed && self.driver.executor.can_slice(dispatch);
        let is_even = !matches!(launch.instance.program.source, ProgramSource::User(_));
        let stripes = if can_slice && !is_even && groups > pace.budget(groups) {
            STRIPES
        } else {
            1
        };
        Ok(Rest {
            stripes: Stripes::new(whole, launch.max_groups, stripes),
            can_slice,
            work_per_group: launch.geometry.work() as f64 / groups as f64,
        })
    }

    /// Records as much of a dispatch as fits. Once none is left, says whether all of it has run.
    fn slice(
        &mut self,
        task: TaskId,
        owner: &mut Owner,
        dispatch: &Dispatch,
        rest: &mut Option<Rest>,
    ) -> Option<bool> {
        if owner.has_stopped(&self.driver.runtime) {
            return Some(false);
        }
        let rest = match rest {
            Some(rest) => rest,
            None => match self.begin(task, dispatch) {
                Ok(begun) => rest.insert(begun),
                Err(fault) => {
                    self.driver.fail(owner, dispatch, fault);
                    return Some(false);
                }
            },
        };
        let key = (task, dispatch.launch.instance.key);
        let (budget, places) = (
            self.paces[&key].budget(rest.stripes.left),
            self.paces[&key].places(),
        );
        let mut wanted = if rest.can_slice {
            budget.min(rest.stripes.left)
        } else {
            rest.stripes.left
        };
        let load = wanted as f64 / budget as f64;
        if self.submission.load > 0.0 && self.submission.load + load > 1.0 {
            self.submission.load = 1.0;
            return None;
        }
        let is_last = wanted == rest.stripes.left;
        let share = if is_last {
            wanted
        } else {
            wanted.div_ceil(places.min(rest.stripes.count()))
        };
        let (started, mut groups) = (Instant::now(), 0);
        // What is left of the budget after the pieces is not worth another small one.
        while wanted > if is_last { 0 } else { share / 4 }
            && let Some(piece) = rest.stripes.next(share.min(wanted))
        {
            self.submission.commands += 1;
            self.submission.started.get_or_insert(started);
            if !self.driver.run_piece(owner, dispatch, &piece) {
                return Some(false);
            }
            wanted -= volume(piece.groups);
            groups += volume(piece.groups);
        }
        let submission = &mut self.submission;
        submission.load += if is_last { load } else { 1.0 };
        *submission.groups.entry(key).or_default() += groups;
        let work = (groups as f64 * rest.work_per_group) as u64;
        submission
            .progress
            .extend(owner.job.clone().map(|job| (job, work)));
        is_last.then_some(true)
    }

    fn sync(&mut self) {
        let submission = std::mem::take(&mut self.submission);
        let executor = &mut self.driver.executor;
        let synced = contained(|| {
            if submission.commands > 0 {
                executor.sync();
            }
            Ok(submission
                .started
                .map(|started| executor.work_seconds(started.elapsed().as_secs_f64())))
        });
        if let Ok(Some(seconds)) = synced {
            for (key, groups) in submission
                .groups
                .into_iter()
                .filter(|(_, groups)| *groups > 0)
            {
                if let Some(pace) = self.paces.get_mut(&key) {
                    pace.aim_at(executor.slice_seconds());
                    pace.observe(groups, seconds);
                }
            }
        }
        self.paces
            .retain(|(task, _), _| !submission.finished.contains(task));
        let mut state = self.driver.runtime.lock();
        if let Err(fault) = synced {
            submission
                .progress
                .iter()
                .for_each(|(job, _)| state.abort(job, fault.clone()));
            submission
                .downloads
                .iter()
                .for_each(|download| download.fill(Err(fault.clone())));
        }
        submission
            .progress
            .iter()
            .for_each(|(job, work)| job.advance(*work));
        state.complete(self.driver.lane, submission.ticket);
    }
}
