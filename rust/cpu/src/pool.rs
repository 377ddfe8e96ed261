//! The threads that share a dispatch, and the memory that they reuse.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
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
        let threads = if context.program.checks.any() {
            1
        } else {
            self.threads
        };
        let cells_per_batch = context.cells_per_batch(threads);
        let batches = context.grid.cells.div_ceil(cells_per_batch);
        self.share(threads, batches, stop, &|claims| {
            let mut scratch = self.scratch.lock().pop().unwrap_or_default();
            let mut machine = Machine::new(context, &mut scratch);
            let outcome = claims.for_each(|batch, should_stop| {
                let cell = batch * cells_per_batch;
                let cells = cells_per_batch.min(context.grid.cells - cell);
                machine.run_batch(cell, cells as usize, should_stop)
            });
            self.scratch.lock().push(scratch);
            outcome
        })
    }

    /// Calls `work` with each number under `batches`, from any thread.
    pub(crate) fn for_each(
        &self,
        batches: u64,
        stop: &(dyn Fn() -> bool + Sync),
        work: &(dyn Fn(u64) + Sync),
    ) -> Result<(), RunError> {
        self.share(self.threads, batches, stop, &|claims| {
            claims.for_each(|batch, _| {
                work(batch);
                Ok(())
            })
        })
    }

    /// Calls `work` once on each thread that takes part.
    fn share(
        &self,
        threads: usize,
        batches: u64,
        stop: &(dyn Fn() -> bool + Sync),
        work: &(dyn Fn(Claims) -> Result<(), RunError> + Sync),
    ) -> Result<(), RunError> {
        let (next, stopped) = (AtomicU64::new(0), AtomicBool::new(false));
        let work = |now_and_then: &mut dyn FnMut()| {
            work(Claims {
                threads,
                batches,
                next: &next,
                should_stop: &mut || {
                    now_and_then();
                    if stop() {
                        stopped.store(true, Relaxed);
                    }
                    stopped.load(Relaxed)
                },
            })
        };
        let helpers = if threads > 1 && batches > 1 {
            self.helpers()
        } else {
            None
        };
        let Some(helpers) = helpers else {
            return work(&mut || ());
        };
        helpers.in_place_scope(|scope| {
            let mut alone_since = Some(Instant::now());
            work(&mut || {
                if alone_since
                    .take_if(|start| start.elapsed() > WORK_ALONE_FOR)
                    .is_some()
                {
                    let unclaimed = batches.saturating_sub(next.load(Relaxed));
                    for _ in 0..unclaimed.min(threads as u64 - 1) {
                        // A helper can only fail by being stopped, which `stopped` records.
                        scope.spawn(|_| _ = work(&mut || ()));
                    }
                }
            })
        })?;
        if stopped.into_inner() {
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

/// One thread's way to the batches of a dispatch.
struct Claims<'a> {
    threads: usize,
    batches: u64,
    next: &'a AtomicU64,
    should_stop: &'a mut dyn FnMut() -> bool,
}

impl Claims<'_> {
    /// Runs batches until none is left.
    fn for_each(
        self,
        mut run: impl FnMut(u64, &mut dyn FnMut() -> bool) -> Result<(), RunError>,
    ) -> Result<(), RunError> {
        loop {
            // Claims shrink towards the end, so that the threads finish together.
            let left = self.batches.saturating_sub(self.next.load(Relaxed));
            let count = (left / (8 * self.threads as u64)).clamp(1, MAX_BATCHES_CLAIMED);
            let first = self.next.fetch_add(count, Relaxed);
            if first >= self.batches {
                return Ok(());
            }
            if (self.should_stop)() {
                return Err(RunError::Stopped);
            }
            for batch in first..self.batches.min(first + count) {
                run(batch, self.should_stop)?;
            }
        }
    }
}
