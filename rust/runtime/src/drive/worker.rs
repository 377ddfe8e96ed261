//! The loop of a lane that has a thread of its own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::pace::Pace;
use super::pieces::Pieces;
use super::{BlockingExecutor, Driver};
use crate::data::Region;
use crate::{
    Command, Count, Dispatch, Fault, Job, Lane, Piece, Place, ProgramId, Runtime, StorageId,
    Transfer, volume,
};

/// Jobs end at a submission, so a flood of small ones is not held back for long.
const COMMANDS_PER_SUBMISSION: u64 = 512;

struct Worker<E> {
    driver: Driver<E>,
    lane: Lane,
    paces: BTreeMap<ProgramId, Pace>,
    /// The last command that the executor has had in full, and the last reported as done.
    recorded: u64,
    reported: u64,
    submission: Submission,
}

/// The dispatches since the last sync.
#[derive(Default)]
struct Submission {
    started: Option<Instant>,
    /// The share of a submission's time that they are expected to take.
    load: f64,
    groups: BTreeMap<ProgramId, u64>,
    progress: Vec<(Arc<Job>, u64)>,
}

/// Runs a lane's commands until the runtime stops, and gives the executor back, idle.
pub fn serve<E: BlockingExecutor>(runtime: &Arc<Runtime>, lane: Lane, executor: E) -> E {
    let mut worker = Worker {
        driver: Driver::new(runtime.clone(), executor),
        lane,
        paces: BTreeMap::new(),
        recorded: 0,
        reported: 0,
        submission: Submission::default(),
    };
    let mut batch = Vec::new();
    while runtime.wait_for_work(lane) {
        runtime.take(lane, &mut batch);
        for command in batch.drain(..) {
            worker.execute(command);
            worker.recorded += 1;
            if worker.submission.load >= 1.0
                || worker.recorded - worker.reported >= COMMANDS_PER_SUBMISSION
            {
                worker.sync();
            }
        }
        worker.sync();
    }
    worker.driver.executor
}

/// Serves a lane whose device could not be made, failing all that comes.
pub fn serve_nothing(runtime: &Arc<Runtime>, lane: Lane, fault: Fault) {
    let mut batch = Vec::new();
    while runtime.wait_for_work(lane) {
        let ticket = runtime.take(lane, &mut batch) + batch.len() as u64;
        for command in batch.drain(..) {
            match command {
                Command::Dispatch(dispatch) => {
                    runtime.abort(&dispatch.job, fault.clone().at(&dispatch.launch.label))
                }
                Command::Download { into, .. } => into.fill(Err(fault.clone())),
                Command::Timestamp(stamp) => stamp.set(None),
                _ => {}
            }
        }
        runtime.complete(lane, ticket);
    }
}

impl<E: BlockingExecutor> Worker<E> {
    fn execute(&mut self, command: Command) {
        match command {
            Command::Dispatch(dispatch) => self.dispatch(&dispatch),
            Command::Download {
                mut from,
                live: Some(live),
                into,
            } => match self.look(live.counter, 0) {
                Ok([alive]) => {
                    let rows = (alive as usize).saturating_sub(live.first);
                    from.region.count = from.region.count.min(rows);
                    self.driver.download(from, &into);
                }
                Err(fault) => into.fill(Err(fault)),
            },
            Command::ReleaseProgram(program) => {
                self.paces.remove(&program);
                self.driver.execute(&command);
            }
            _ => self.driver.execute(&command),
        }
    }

    /// Waits for the work so far and reads some `uint`s.
    fn look<const N: usize>(&mut self, storage: StorageId, offset: u32) -> Result<[u32; N], Fault> {
        // The engine makes an invalid barrier when one submission uploads a buffer, reads it in a
        // shader and downloads it, which is the life of a counter that came from another lane.
        if self.submission.started.is_some() {
            self.sync();
        }
        let transfer = Transfer::new((self.lane, self.recorded), None);
        let region = Region::range(offset as usize, N * 4);
        self.driver.download(Place { storage, region }, &transfer);
        self.sync();
        let bytes = transfer.outcome().expect("a sync delivers").clone()?;
        Ok(std::array::from_fn(|i| {
            bytemuck::pod_read_unaligned(&bytes[i * 4..][..4])
        }))
    }

    /// The whole dispatch, with its count looked up where slicing needs it or it costs nothing.
    fn whole(&mut self, dispatch: &Dispatch) -> Result<Piece, Fault> {
        let (mut whole, launch) = (dispatch.whole(), &dispatch.launch);
        match dispatch.count {
            Count::Indirect(storage, offset) if !dispatch.job.is_done() => {
                let groups: [u32; 3] = self.look(storage, offset)?;
                whole.groups =
                    std::array::from_fn(|axis| groups[axis].min(launch.max_groups[axis]));
            }
            Count::Live(counter) if self.lane == Lane::Cpu => {
                let alive = self.look::<1>(counter, 0)?[0].min(launch.capacity);
                whole.groups[0] = alive.div_ceil(launch.program.code.interface().local_size[0]);
                if whole.guard[0] != u32::MAX {
                    whole.guard[0] = alive;
                }
            }
            _ => return Ok(whole),
        }
        Ok(Piece {
            total: whole.groups,
            count: Count::Fixed,
            ..whole
        })
    }

    fn dispatch(&mut self, dispatch: &Dispatch) {
        let whole = self.whole(dispatch).unwrap_or_else(|fault| {
            self.driver.runtime.abort(&dispatch.job, fault);
            dispatch.whole()
        });
        let program = dispatch.launch.program.id;
        let can_slice = self.driver.executor.can_slice(dispatch);
        let work_per_group = dispatch.launch.work() as f64 / volume(whole.groups) as f64;
        let mut pieces = Pieces::new(whole, dispatch.launch.max_groups);
        self.paces.entry(program).or_default().begin(dispatch);
        loop {
            let budget = self.paces[&program].budget(dispatch, whole.total);
            let Some(piece) = pieces.next(if can_slice { budget } else { u64::MAX }) else {
                return self.paces.entry(program).or_default().finish();
            };
            let groups = volume(piece.groups);
            let load = groups as f64 / budget as f64;
            if self.submission.load > 0.0 && self.submission.load + load > 1.0 {
                self.sync();
            }
            let started = Instant::now();
            if !self.driver.run_piece(dispatch, &piece) {
                return;
            }
            let submission = &mut self.submission;
            submission.started.get_or_insert(started);
            submission.load += load;
            *submission.groups.entry(program).or_default() += groups;
            submission.progress.push((
                dispatch.job.clone(),
                (groups as f64 * work_per_group) as u64,
            ));
            if submission.load > 0.5 && !pieces.is_done() {
                self.sync();
            }
        }
    }

    fn sync(&mut self) {
        self.driver.executor.sync();
        let submission = std::mem::take(&mut self.submission);
        let seconds = submission
            .started
            .map_or(0.0, |started| started.elapsed().as_secs_f64());
        for (program, groups) in submission.groups {
            if let Some(pace) = self.paces.get_mut(&program) {
                pace.observe(groups, seconds);
            }
        }
        for (job, work) in submission.progress {
            job.advance(work);
        }
        if self.recorded > self.reported {
            self.reported = self.recorded;
            self.driver.runtime.complete(self.lane, self.recorded);
        }
    }
}
