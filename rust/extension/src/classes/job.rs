use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use compute_nodes_runtime::{Fault, Job};
use godot::global::Error;
use godot::init::is_main_thread;
use godot::prelude::*;
use parking_lot::Mutex;

use super::pump::{self, Listener};
use crate::classes::error::CallError;
use crate::convert::to_priority;
use crate::device::{runtime, wait};
use crate::log::{error_of, outcome, report, report_failure};

/// Turns what a job has read into its result.
pub type Decoder = Box<dyn FnOnce() -> Result<Variant, Fault> + Send>;

enum Outcome {
    /// The job reads nothing.
    Success,
    Encoded(Decoder),
    /// It fails if there is no memory for the result.
    Decoded(Result<Variant, Fault>),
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
    /// The job's place among the work that is ready; see [member ComputeKernel.priority]. It
    /// starts as its stage's, or else at 0, and can be changed while the job is queued or running.
    #[var(get, set)]
    priority: PhantomVar<i64>,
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
            report(&Fault::from(CallError::AsyncOnThread).at("ComputeJob"));
            return Variant::nil();
        }
        match self.has_emitted.load(Relaxed) {
            true => self.get_result(),
            false => Signal::from_object_signal(&self.to_gd(), "completed").to_variant(),
        }
    }

    /// Blocks until the job has ended and returns [member result]. On other threads than the
    /// main one it refuses a job of [constant ComputeServer.BACKEND_FRAME], and gives up on one
    /// that is queued behind such work once the main thread has stood still for a second.
    #[func(gd_self)]
    fn wait(this: Gd<Self>) -> Variant {
        // Holding `this` keeps the object alive when it is called through a Callable, which does not.
        let this = this.bind();
        if let Err(fault) = wait(&this.job) {
            report(&fault.at("ComputeJob"));
        }
        super::printing::print_arrived();
        this.get_result()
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
    /// [constant ERR_SKIP], and so does queued work that reads what it has not written yet.
    #[func]
    fn cancel(&self) {
        runtime().change(|state| state.cancel(&self.job));
    }

    #[func]
    fn get_error(&self) -> Error {
        self.fault().as_ref().map_or(Error::OK, error_of)
    }

    #[func]
    fn get_error_message(&self) -> GString {
        self.fault()
            .map(|fault| fault.to_string().as_str().into())
            .unwrap_or_default()
    }

    #[func]
    fn get_result(&self) -> Variant {
        self.decoded().and_then(Result::ok).unwrap_or_default()
    }

    #[func]
    fn get_priority(&self) -> i64 {
        self.job.priority().into()
    }

    #[func]
    fn set_priority(&self, priority: i64) {
        let set = to_priority(priority)
            .map(|priority| runtime().change(|state| state.set_priority(&self.job, priority)));
        outcome(set, || "ComputeJob".into());
    }
}

impl ComputeJob {
    fn fault(&self) -> Option<Fault> {
        self.job.fault().cloned().or_else(|| self.decoded()?.err())
    }

    /// The result of a job that has succeeded, which is made when it is first asked for.
    fn decoded(&self) -> Option<Result<Variant, Fault>> {
        if !self.job.is_done() || self.job.fault().is_some() {
            return None;
        }
        let mut outcome = self.outcome.lock();
        let (decoded, is_new) = match std::mem::replace(&mut *outcome, Outcome::Success) {
            Outcome::Success => return Some(Ok(true.to_variant())),
            Outcome::Encoded(decode) => (decode(), true),
            Outcome::Decoded(result) => (result, false),
        };
        *outcome = Outcome::Decoded(decoded.clone());
        drop(outcome);
        decoded.as_ref().err().filter(|_| is_new).map(report);
        Some(decoded)
    }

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
        job.is_handed_out.store(true, Relaxed);
        let object = Gd::from_init_fn(|base| Self {
            error: PhantomVar::default(),
            error_message: PhantomVar::default(),
            result: PhantomVar::default(),
            priority: PhantomVar::default(),
            job: job.clone(),
            outcome: Mutex::new(outcome),
            has_emitted: AtomicBool::new(false),
            base,
        });
        // An awaited signal does not keep its object alive.
        pump::listen(job, Listener::Job(JobObject(object.clone())));
        object
    }
}

/// The pump's hold on a job's object.
pub struct JobObject(Gd<ComputeJob>);

// SAFETY: the engine counts references atomically, and godot-rust's thread-safe cell guards the rest.
unsafe impl Send for JobObject {}

static COMPLETED: LazyLock<StringName> = LazyLock::new(|| "completed".into());

impl JobObject {
    /// Whether only the pump holds the object, and nothing is connected to it.
    pub fn is_unheard(&self) -> bool {
        self.0.get_reference_count() == 1 && !self.0.has_connections(&*COMPLETED)
    }

    pub fn announce(mut self, job: &Job) {
        report_failure(job);
        if self.is_unheard() {
            return;
        }
        let is_heard = self.0.has_connections(&*COMPLETED);
        let this = self.0.bind();
        this.has_emitted.store(true, Relaxed);
        let result = is_heard.then(|| this.get_result());
        drop(this);
        if let Some(result) = result {
            self.0.emit_signal(&*COMPLETED, &[result]);
        }
    }
}
