//! The lock around the scheduler, and the threads that wait on it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::state::Bin;
use super::{Job, Lane, Limits, State, Traffic};
use crate::{Code, Command, Fault};

/// The main device gets its commands early when this many wait, while they are still in cache.
const FRAME_BATCH: u64 = 256;
/// How long the main device may stand still before a thread that cannot drain it stops waiting.
const PATIENCE: Duration = Duration::from_secs(1);

/// What the runtime needs from the engine. It is never called with the state locked.
pub trait Platform: Send + Sync {
    /// Has the main device's driver take its commands; with `drain`, returns only when
    /// they are done.
    fn run_frame(&self, drain: bool);
    /// Starts the thread that serves a lane other than `Frame`.
    fn spawn_worker(&self, lane: Lane, runtime: Arc<Runtime>) -> JoinHandle<()>;
}

pub struct Runtime {
    state: Mutex<State>,
    /// Signalled when a lane has finished something or a job has ended.
    progressed: Condvar,
    /// Signalled when a worker may have something to do.
    has_work: Condvar,
    workers: Mutex<[Option<JoinHandle<()>>; Lane::COUNT]>,
    platform: Box<dyn Platform>,
    pub(crate) traffic: Arc<Traffic>,
    pub(crate) bin: Bin,
}

/// The locked state. Unlocking sets the lanes to work on what was queued.
pub struct Locked<'a> {
    runtime: &'a Arc<Runtime>,
    state: Option<MutexGuard<'a, State>>,
    issued: [u64; Lane::COUNT],
}

impl Runtime {
    /// `devices` holds each lane's limits, or why it cannot run.
    pub fn new(
        devices: [Result<Limits, String>; Lane::COUNT],
        platform: Box<dyn Platform>,
    ) -> Arc<Self> {
        let state = State::new(devices);
        Arc::new(Self {
            traffic: state.traffic.clone(),
            bin: state.bin.clone(),
            state: Mutex::new(state),
            progressed: Condvar::new(),
            has_work: Condvar::new(),
            workers: Mutex::default(),
            platform,
        })
    }

    #[inline]
    pub fn lock(self: &Arc<Self>) -> Locked<'_> {
        let state = self.state.lock();
        Locked {
            runtime: self,
            issued: state.queues.each_ref().map(|queue| queue.issued),
            state: Some(state),
        }
    }

    /// Releases what dropped handles have left, and says whether the main device has work.
    pub fn tidy(self: &Arc<Self>) -> bool {
        let mut state = self.lock();
        state.collect_garbage();
        state.frame_is_busy()
    }

    pub fn cancel(&self, job: &Arc<Job>) {
        self.abort(job, Fault::new(Code::Skipped, "cancelled"));
    }

    pub(crate) fn abort(&self, job: &Arc<Job>, fault: Fault) {
        self.state.lock().abort(job, fault);
        self.progressed.notify_all();
    }

    /// Blocks until the job has ended. Only a thread that `may_drain` the main device can wait
    /// for work on it; any other could deadlock with the thread that can. Such a thread does
    /// wait for a job that is merely queued behind that device, for as long as the device moves.
    pub fn wait(&self, job: &Arc<Job>, may_drain: bool) -> Result<(), Fault> {
        let mut state = self.state.lock();
        let completed = |state: &State| state.queues[Lane::Frame as usize].completed;
        let mut last_move = None;
        while !job.is_done() && state.needs_frame(job) {
            if !may_drain {
                last_move.take_if(|(ticket, _)| *ticket != completed(&state));
                let (_, since) = *last_move.get_or_insert((completed(&state), Instant::now()));
                if since.elapsed() < PATIENCE && !runs_on_frame(&state, job) {
                    self.progressed.wait_until(&mut state, since + PATIENCE);
                    continue;
                }
                let message = "wait() cannot finish a job that depends on BACKEND_FRAME from here, \
                    only from the main thread; connect to the job's \"completed\" signal instead";
                return Err(Fault::new(Code::Unavailable, message));
            }
            if !state.frame_is_busy() {
                // It waits for another lane, or for a download that comes in parts.
                self.progressed
                    .wait_for(&mut state, Duration::from_millis(2));
            }
            MutexGuard::unlocked(&mut state, || self.platform.run_frame(true));
        }
        self.progressed.wait_while(&mut state, |_| !job.is_done());
        Ok(())
    }

    /// Cancels every job, refuses new ones and joins the workers.
    pub fn stop(&self) {
        self.state.lock().stop();
        self.progressed.notify_all();
        self.has_work.notify_all();
        let workers = std::mem::take(&mut *self.workers.lock());
        for worker in workers.into_iter().flatten() {
            // A worker's panic has been printed already, and nothing is left to fail.
            let _ = worker.join();
        }
    }

    /// Moves a lane's runnable commands to `batch`, and gives the ticket before the first.
    pub(crate) fn take(&self, lane: Lane, batch: &mut Vec<Command>) -> u64 {
        let queue = &mut self.state.lock().queues[lane as usize];
        let before = queue.taken;
        queue.take(batch);
        before
    }

    /// Blocks until a lane has runnable commands; false once the runtime has stopped.
    pub(crate) fn wait_for_work(&self, lane: Lane) -> bool {
        let mut state = self.state.lock();
        self.has_work.wait_while(&mut state, |state| {
            !state.stopped && state.queues[lane as usize].runnable() == 0
        });
        !state.stopped
    }

    /// Reports that a lane has finished its commands up to `ticket`, or part of a download.
    pub fn complete(&self, lane: Lane, ticket: u64) {
        self.state.lock().complete(lane, ticket);
        self.progressed.notify_all();
        self.has_work.notify_all();
    }
}

fn runs_on_frame(state: &State, job: &Arc<Job>) -> bool {
    let mut drafts = state.unfinished_jobs();
    drafts.any(|draft| Arc::ptr_eq(&draft.job, job) && draft.tickets[Lane::Frame as usize] > 0)
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state.as_ref().expect("locked until dropped")
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.state.as_mut().expect("locked until dropped")
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let Some(mut state) = self.state.take().filter(|state| !state.stopped) else {
            return;
        };
        let before = self.issued;
        let grew = Lane::ALL.map(|lane| state.queues[lane as usize].issued > before[lane as usize]);
        let frame = &state.queues[Lane::Frame as usize];
        let is_full = frame.issued / FRAME_BATCH > before[Lane::Frame as usize] / FRAME_BATCH;
        let run_frame = std::mem::take(&mut state.urgent) || is_full;
        drop(state);

        let runtime = self.runtime;
        for lane in [Lane::Background, Lane::Cpu] {
            if grew[lane as usize] {
                let worker = &mut runtime.workers.lock()[lane as usize];
                worker.get_or_insert_with(|| runtime.platform.spawn_worker(lane, runtime.clone()));
                runtime.has_work.notify_all();
            }
        }
        if run_frame {
            runtime.platform.run_frame(false);
        }
    }
}
