use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use compute_nodes_runtime::{Code, Fault, Job};
use godot::global::Error;
use godot::init::is_main_thread;
use godot::prelude::*;
use parking_lot::Mutex;

use crate::context::{Shared, error_of, report, runtime, wait};
use crate::pump::{self, Listener};

/// Turns what a job has read into its result.
pub type Decoder = Box<dyn FnOnce() -> Result<Variant, Fault> + Send>;

enum Outcome {
    /// The job reads nothing.
    Success,
    Encoded(Decoder),
    Decoded(Variant),
}

/// Work that has been queued: a dispatch, a pipeline's run or a read.
///
/// Every job ends exactly once: done, failed or cancelled. It keeps running if you drop it.
/// ```gdscript
/// var numbers = await $Numbers.read().wait_async()
/// ```
#[derive(GodotClass)]
#[class(tool, no_init, base = RefCounted)]
pub struct ComputeJob {
    /// [constant OK] unless the job has failed, or was cancelled ([constant ERR_SKIP]).
    #[var(get, no_set)]
    error: PhantomVar<Error>,
    /// Why the job failed; empty otherwise.
    #[var(get, no_set)]
    error_message: PhantomVar<GString>,
    /// The data that was read, or `true` for a job that reads none. It is
    /// `null` until the job is done, and for a failed one.
    #[var(get, no_set)]
    result: PhantomVar<Variant>,
    job: Arc<Job>,
    outcome: Mutex<Outcome>,
    has_emitted: AtomicBool,
    base: Base<RefCounted>,
}

#[godot_api]
impl ComputeJob {
    /// Emitted once on the main thread when the job has ended, never inside the call that made
    /// it. The [param result] of a failed job is `null`.
    #[signal]
    fn completed(result: Variant);

    /// Use with `await` to get [member result] without blocking, whether or not the
    /// job has ended. Only for the main thread.
    #[func]
    fn wait_async(&self) -> Variant {
        if !is_main_thread() {
            report(&Fault::invalid(
                "ComputeJob: wait_async() works only on the main thread; use wait() here",
            ));
            return Variant::nil();
        }
        match self.has_emitted.load(Relaxed) {
            true => self.get_result(),
            false => Signal::from_object_signal(&self.to_gd(), "completed").to_variant(),
        }
    }

    /// Blocks until the job has ended and returns [member result]. On other threads than the
    /// main one it refuses a job that depends on [constant ComputeServer.BACKEND_FRAME].
    #[func]
    fn wait(&self) -> Variant {
        if let Err(fault) = wait(&self.job) {
            report(&fault.at("ComputeJob"));
        }
        self.get_result()
    }

    /// Whether the job has ended, in whatever way.
    #[func]
    fn is_done(&self) -> bool {
        self.job.is_done()
    }

    /// The share of the job's workgroups that have run, from 0 to 1. On
    /// [constant ComputeServer.BACKEND_FRAME] it goes from 0 straight to 1.
    #[func]
    fn get_progress(&self) -> f64 {
        self.job.progress()
    }

    /// Drops the work that has not started, and rolls nothing back. The job ends at once with
    /// [constant ERR_SKIP], and so does queued work that reads what it writes.
    #[func]
    fn cancel(&self) {
        runtime().cancel(&self.job);
    }

    #[func]
    fn get_error(&self) -> Error {
        self.job.fault().map_or(Error::OK, error_of)
    }

    #[func]
    fn get_error_message(&self) -> GString {
        self.job
            .fault()
            .map(|fault| fault.message.as_str().into())
            .unwrap_or_default()
    }

    #[func]
    fn get_result(&self) -> Variant {
        if !self.job.is_done() || self.job.fault().is_some() {
            return Variant::nil();
        }
        let mut outcome = self.outcome.lock();
        let decoded = match std::mem::replace(&mut *outcome, Outcome::Success) {
            Outcome::Success => return true.to_variant(),
            Outcome::Encoded(decode) => decode(),
            Outcome::Decoded(result) => Ok(result),
        };
        *outcome = Outcome::Decoded(decoded.clone().unwrap_or_default());
        drop(outcome);
        decoded
            .inspect_err(|fault| _ = report(fault))
            .unwrap_or_default()
    }
}

impl ComputeJob {
    /// The object for a job that reads nothing. A refusal is logged and becomes a failed job.
    #[inline]
    pub fn of(submitted: Result<Arc<Job>, Fault>) -> Gd<Self> {
        Self::new(submitted.map(|job| (job, Outcome::Success)))
    }

    pub fn reading(submitted: Result<(Arc<Job>, Decoder), Fault>) -> Gd<Self> {
        Self::new(submitted.map(|(job, decoder)| (job, Outcome::Encoded(decoder))))
    }

    #[inline]
    fn new(submitted: Result<(Arc<Job>, Outcome), Fault>) -> Gd<Self> {
        let (job, outcome) = submitted.unwrap_or_else(|fault| {
            let job = Job::refused(fault);
            report_failure(&job);
            (job, Outcome::Success)
        });
        let object = Gd::from_init_fn(|base| Self {
            error: PhantomVar::default(),
            error_message: PhantomVar::default(),
            result: PhantomVar::default(),
            job: job.clone(),
            outcome: Mutex::new(outcome),
            has_emitted: AtomicBool::new(false),
            base,
        });
        // An awaited signal does not keep its object alive.
        pump::listen(job, Listener::Job(Shared(object.clone())));
        object
    }

    /// Whether only the pump holds the object, and nothing is connected to it.
    pub fn is_unheard(object: &Gd<Self>) -> bool {
        object.get_reference_count() == 1 && !object.has_connections(&*COMPLETED)
    }

    pub fn announce(mut object: Gd<Self>, job: &Job) {
        report_failure(job);
        if Self::is_unheard(&object) {
            return;
        }
        let is_heard = object.has_connections(&*COMPLETED);
        let this = object.bind();
        this.has_emitted.store(true, Relaxed);
        let result = is_heard.then(|| this.get_result());
        drop(this);
        if let Some(result) = result {
            object.emit_signal(&*COMPLETED, &[result]);
        }
    }
}

static COMPLETED: std::sync::LazyLock<StringName> = std::sync::LazyLock::new(|| "completed".into());

/// Logs why a job failed, once. A cancellation is no error.
pub fn report_failure(job: &Job) {
    if let Some(fault) = job.take_news().filter(|fault| fault.code != Code::Skipped) {
        report(fault);
    }
}
