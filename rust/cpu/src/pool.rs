//! The threads that share a dispatch, and the memory that they reuse.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::RunError;
use crate::machine::{Context, Machine, Scratch};

/// A dispatch that ends sooner would lose by waking other threads.
const WORK_ALONE_FOR: Duration = Duration::from_micros(40);
const MAX_BATCHES_CLAIMED: u64 = 32;

pub struct Pool {
    threads: usize,
    /// Started by the first dispatch of several batches; none if the system refuses threads.
    helpers: OnceLock<Option<ThreadPool>>,
    handles: Mutex<Vec<JoinHandle<()>>>,
    scratch: Mutex<Vec<Scratch>>,
}

impl Pool {
    /// `threads` counts the one that calls [`crate::Program::run`], which works too.
    pub fn new(threads: usize) -> Self {
        Self {
            threads: threads.max(1),
            helpers: OnceLock::new(),
            handles: Mutex::default(),
            scratch: Mutex::default(),
        }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    fn helpers(&self) -> Option<&ThreadPool> {
        let start = || {
            let builder = ThreadPoolBuilder::new()
                .num_threads(self.threads - 1)
                .spawn_handler(|thread| {
                    let named =
                        std::thread::Builder::new().name(format!("compute-cpu-{}", thread.index()));
                    self.handles.lock().push(named.spawn(|| thread.run())?);
                    Ok(())
                });
            builder.build().ok()
        };
        self.helpers.get_or_init(start).as_ref()
    }

    pub(crate) fn run(
        &self,
        context: &Context,
        stop: &(dyn Fn() -> bool + Sync),
    ) -> Result<(), RunError> {
        // On one thread, the first access out of range is always the same one.
        let threads = if context.dispatch.check_bounds {
            1
        } else {
            self.threads
        };
        let cells_per_batch = context.cells_per_batch(threads);
        let batches = context.grid.cells.div_ceil(cells_per_batch);
        let (next, stopped) = (AtomicU64::new(0), AtomicBool::new(false));
        let shared = Shared {
            pool: self,
            context,
            stop,
            threads,
            cells_per_batch,
            batches,
            next,
            stopped,
        };
        let helpers = if threads > 1 && batches > 1 {
            self.helpers()
        } else {
            None
        };
        let Some(helpers) = helpers else {
            return shared.work(&mut || ());
        };
        helpers.in_place_scope(|scope| {
            let mut alone_since = Some(Instant::now());
            shared.work(&mut || {
                if alone_since
                    .take_if(|start| start.elapsed() > WORK_ALONE_FOR)
                    .is_some()
                {
                    let unclaimed = batches.saturating_sub(shared.next.load(Relaxed));
                    for _ in 0..unclaimed.min(threads as u64 - 1) {
                        // A helper can only fail by being stopped, which `stopped` records.
                        scope.spawn(|_| _ = shared.work(&mut || ()));
                    }
                }
            })
        })?;
        if shared.stopped.into_inner() {
            Err(RunError::Stopped)
        } else {
            Ok(())
        }
    }
}

impl Drop for Pool {
    /// Waits for the threads, so that the library can be unloaded.
    fn drop(&mut self) {
        self.helpers.take();
        for handle in self.handles.lock().drain(..) {
            // A helper's panic has already reached the dispatch that it worked on.
            _ = handle.join();
        }
    }
}

/// What the threads of one dispatch share.
struct Shared<'a> {
    pool: &'a Pool,
    context: &'a Context<'a>,
    stop: &'a (dyn Fn() -> bool + Sync),
    threads: usize,
    cells_per_batch: u64,
    batches: u64,
    next: AtomicU64,
    stopped: AtomicBool,
}

impl Shared<'_> {
    /// Runs batches until none is left, calling `now_and_then` whenever it asks whether to stop.
    fn work(&self, now_and_then: &mut dyn FnMut()) -> Result<(), RunError> {
        let mut scratch = self.pool.scratch.lock().pop().unwrap_or_default();
        let outcome = self.run_batches(&mut Machine::new(self.context, &mut scratch), &mut || {
            now_and_then();
            if (self.stop)() {
                self.stopped.store(true, Relaxed);
            }
            self.stopped.load(Relaxed)
        });
        self.pool.scratch.lock().push(scratch);
        outcome
    }

    fn run_batches(
        &self,
        machine: &mut Machine,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<(), RunError> {
        loop {
            // Claims shrink towards the end, so that the threads finish together.
            let left = self.batches.saturating_sub(self.next.load(Relaxed));
            let count = (left / (8 * self.threads as u64)).clamp(1, MAX_BATCHES_CLAIMED);
            let first = self.next.fetch_add(count, Relaxed);
            if first >= self.batches {
                return Ok(());
            }
            if should_stop() {
                return Err(RunError::Stopped);
            }
            for batch in first..self.batches.min(first + count) {
                let cell = batch * self.cells_per_batch;
                let cells = self.cells_per_batch.min(self.context.grid.cells - cell);
                machine.run_batch(cell, cells as usize, should_stop)?;
            }
        }
    }
}
