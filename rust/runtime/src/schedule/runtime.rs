//! The lock around the scheduler, and the threads that work for it. `docs/architecture.md` gives the
//! order of all locks.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Devices, Lane, Limits, Placement, Traffic};
use crate::{Bin, Bytecode, Executable, Fault, Program, Programs, Scheduler, State};

/// What the runtime needs from the engine.
pub trait Platform: Send + Sync {
    /// Has the main device's driver take its ready tasks. The state is not locked.
    fn run_frame(&self, flush: Flush);
    /// Starts the thread that serves a lane other than `Frame`.
    fn spawn_worker(&self, lane: Lane, runtime: Arc<Runtime>) -> JoinHandle<()>;
    /// Whether the library's kernels may use subgroups on the lane. Only the compile thread asks.
    fn has_subgroups(&self, _lane: Lane) -> bool {
        false
    }
    /// Makes what the program's lane runs. Only the compile thread calls it.
    fn compile(&self, program: &Program, code: &Bytecode) -> Result<Executable, Fault>;
}

/// How much of its ready work the main device is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    /// All but the large uploads that this frame has no room for.
    Paced,
    All,
    /// All, and the call returns only when it is done.
    Drain,
}

pub struct Runtime {
    state: Mutex<State>,
    /// Signalled when a lane has finished something, a job has ended or a program is ready.
    progressed: Condvar,
    has_work: [Condvar; Lane::COUNT],
    workers: Mutex<[Option<JoinHandle<()>>; Lane::COUNT]>,
    pub(crate) is_stopped: AtomicBool,
    has_broken_barriers: AtomicBool,
    pub(crate) platform: Box<dyn Platform>,
    pub(crate) devices: Arc<Devices>,
    pub programs: Programs,
    pub traffic: Arc<Traffic>,
    pub(crate) bin: Bin,
}

/// The locked state. Unlocking sets the lanes to work on what has become ready.
pub struct Locked<'a> {
    pub(crate) runtime: &'a Arc<Runtime>,
    state: MutexGuard<'a, State>,
}

impl Runtime {
    /// `devices` holds each lane's limits, or why it cannot run.
    pub fn new(
        devices: [Result<Limits, String>; Lane::COUNT],
        platform: Box<dyn Platform>,
    ) -> Arc<Self> {
        let devices = Arc::new(Devices(devices));
        Arc::new_cyclic(|runtime| {
            let state = State::new(Scheduler::new(runtime.clone(), devices.clone()));
            Self {
                traffic: state.traffic.clone(),
                bin: state.bin.clone(),
                state: Mutex::new(state),
                progressed: Condvar::new(),
                has_work: Default::default(),
                workers: Mutex::default(),
                is_stopped: AtomicBool::new(false),
                has_broken_barriers: AtomicBool::new(false),
                platform,
                devices,
                programs: Programs::default(),
            }
        })
    }

    /// The state, for reading.
    #[inline]
    pub fn look(&self) -> impl Deref<Target = State> {
        self.state.lock()
    }

    /// Changes the state. Then, with the lock released, it submits what the main device must have
    /// before the call returns, which may wait for a compile and calls the engine.
    #[inline]
    pub fn change<R>(self: &Arc<Self>, change: impl FnOnce(&mut Locked) -> R) -> R {
        let mut state = self.lock();
        let result = change(&mut state);
        if state.handover.is_due {
            let flush = state.prepare_handover();
            let is_stopped = state.is_stopped;
            drop(state);
            if !is_stopped {
                self.platform.run_frame(flush);
            }
        }
        result
    }

    /// For the scheduler's own bookkeeping, which never has anything to submit.
    #[inline]
    pub(crate) fn lock(self: &Arc<Self>) -> Locked<'_> {
        Locked {
            runtime: self,
            state: self.state.lock(),
        }
    }

    pub fn limits(&self, lane: Lane) -> Result<&Limits, Fault> {
        self.devices.limits(lane)
    }

    pub fn devices(&self) -> &Devices {
        &self.devices
    }

    pub fn has_device(&self) -> bool {
        self.devices.0[Lane::Frame as usize].is_ok()
    }

    /// Where work runs that was asked to run on this lane, or on none in particular.
    pub fn place(&self, asked: Option<Lane>) -> Placement {
        let asked = asked.unwrap_or(Lane::Frame);
        let lane = if self.has_device() { asked } else { Lane::Cpu };
        Placement { lane, asked }
    }

    /// From now on work with barriers is to be planned for the CPU.
    pub fn give_up_barriers(self: &Arc<Self>, warning: String) {
        self.has_broken_barriers.store(true, Relaxed);
        self.lock().warnings.push(warning);
    }

    pub fn has_broken_barriers(&self) -> bool {
        self.has_broken_barriers.load(Relaxed)
    }

    /// Releases what dropped handles have left, and says whether the main device has work.
    pub fn tidy(self: &Arc<Self>) -> bool {
        self.programs.expire();
        self.change(|state| {
            state.collect_garbage();
            state.is_frame_busy()
        })
    }

    /// Reports that a lane has finished its tasks up to `ticket`, or that a download has arrived.
    pub fn complete(self: &Arc<Self>, lane: Lane, ticket: u64) {
        self.lock().complete(lane, ticket);
    }

    pub(crate) fn start_worker(self: &Arc<Self>, lane: Lane) {
        let worker = &mut self.workers.lock()[lane as usize];
        if worker.is_none() && lane != Lane::Frame && !self.is_stopped.load(Relaxed) {
            *worker = Some(self.platform.spawn_worker(lane, self.clone()));
        }
    }

    /// Starts a lane's worker for the compile thread, which must not wait for one that never comes.
    pub(crate) fn require_worker(self: &Arc<Self>, lane: Lane) -> Result<(), Fault> {
        self.start_worker(lane);
        self.lock().check_running()
    }

    /// Cancels every job, refuses new ones and joins the threads.
    pub fn stop(self: &Arc<Self>) {
        self.lock().stop();
        self.is_stopped.store(true, Relaxed);
        // First, since a worker takes its device with it.
        self.programs.threads.stop();
        let continuations = std::mem::take(&mut self.lock().continuations);
        drop(continuations);
        self.lock().is_closed = true;
        self.has_work
            .iter()
            .for_each(|signal| _ = signal.notify_all());
        let workers = std::mem::take(&mut *self.workers.lock());
        for worker in workers.into_iter().flatten() {
            // A worker's panic has been printed already, and nothing is left to fail.
            let _ = worker.join();
        }
        self.programs.release_kept();
    }
}

impl Locked<'_> {
    /// Does something slow with the lock released. Anything may have changed afterwards.
    pub(crate) fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        // Another thread that unlocks meanwhile must not take on this call's duty.
        let handover = std::mem::take(&mut self.handover);
        self.wake_others();
        let result = MutexGuard::unlocked_fair(&mut self.state, work);
        self.handover = handover;
        result
    }

    /// Sleeps until something has progressed, or for at most `timeout`.
    pub(super) fn wait_for_progress(&mut self, timeout: std::time::Duration) {
        self.wake_others();
        let runtime = self.runtime;
        runtime.progressed.wait_for(&mut self.state, timeout);
    }

    /// Sleeps until a lane has a ready task; false once the runtime has closed.
    pub(crate) fn wait_for_work(&mut self, lane: Lane) -> bool {
        self.wake_others();
        let runtime = self.runtime;
        runtime.has_work[lane as usize].wait_while(&mut self.state, |state| {
            !state.is_closed && state.tasks.ready(lane).next().is_none()
        });
        !self.is_closed
    }

    #[inline]
    fn wake_others(&mut self) {
        let runtime = self.runtime;
        if std::mem::take(&mut self.has_progressed) {
            runtime.progressed.notify_all();
        }
        for lane in [Lane::Background, Lane::Cpu] {
            if std::mem::take(&mut self.tasks.woken[lane as usize])
                && !runtime.has_work[lane as usize].notify_one()
            {
                runtime.start_worker(lane);
            }
        }
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        self.wake_others();
        debug_assert!(
            !self.handover.is_due || std::thread::panicking(),
            "use Runtime::change"
        );
    }
}
