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
    link: Arc<Link>,
    outcome: Mutex<Outcome>,
    base: Base<RefCounted>,
}

/// What the pump shares with the object, so that it need not borrow it.
struct Link {
    job: Mutex<Arc<Job>>,
    has_emitted: AtomicBool,
    /// Whether a script may hold a Signal or a Callable of the object. Neither counts as a reference.
    is_named: AtomicBool,
}

/// The pump's hold on a ComputeJob. An awaited signal does not keep its object alive.
pub struct Announcer {
    object: Shared<Gd<ComputeJob>>,
    link: Arc<Link>,
    /// The kernel whose dispatch this is.
    kernel: Option<InstanceId>,
}

#[godot_api]
impl IRefCounted for ComputeJob {
    fn on_get(&self, _member: StringName) -> Option<Variant> {
        self.link.is_named.store(true, Relaxed);
        None
    }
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
        self.link.is_named.store(true, Relaxed);
        match self.link.has_emitted.load(Relaxed) {
            true => self.get_result(),
            false => Signal::from_object_signal(&self.to_gd(), "completed").to_variant(),
        }
    }

    /// Blocks until the job has ended and returns [member result]. On other threads than the
    /// main one it refuses a job that depends on [constant ComputeServer.BACKEND_FRAME].
    #[func]
    fn wait(&self) -> Variant {
        if let Err(fault) = wait(&self.job()) {
            report(&fault.at("ComputeJob"));
        }
        self.get_result()
    }

    /// Whether the job has ended, in whatever way.
    #[func]
    fn is_done(&self) -> bool {
        self.job().is_done()
    }

    /// The share of the job's workgroups that have run, from 0 to 1. On
    /// [constant ComputeServer.BACKEND_FRAME] it goes from 0 straight to 1.
    #[func]
    fn get_progress(&self) -> f64 {
        self.job().progress()
    }

    /// Drops the work that has not started, and rolls nothing back. The job ends at once with
    /// [constant ERR_SKIP], and so does queued work that reads what it writes.
    #[func]
    fn cancel(&self) {
        runtime().cancel(&self.job());
    }

    #[func]
    fn get_error(&self) -> Error {
        self.job().fault().map_or(Error::OK, error_of)
    }

    #[func]
    fn get_error_message(&self) -> GString {
        self.job()
            .fault()
            .map(|fault| fault.message.as_str().into())
            .unwrap_or_default()
    }

    #[func]
    fn get_result(&self) -> Variant {
        if !self.job().is_done() || self.job().fault().is_some() {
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
    fn job(&self) -> Arc<Job> {
        self.link.job.lock().clone()
    }

    /// The object for a job that reads nothing. A refusal is logged and becomes a failed job.
    pub fn of(submitted: Result<Arc<Job>, Fault>) -> Gd<Self> {
        Self::new(submitted.map(|job| (job, Outcome::Success)), None)
    }

    /// An engine object costs more than the rest of a dispatch, so in a row of one kernel's
    /// dispatches an object that the script has dropped untouched serves again.
    #[inline]
    pub fn of_dispatch(kernel: InstanceId, submitted: Result<Arc<Job>, Fault>) -> Gd<Self> {
        let Ok(job) = submitted else {
            return Self::of(submitted);
        };
        let reused = pump::pass_on(&job, |announcer| {
            (announcer.kernel == Some(kernel) && announcer.is_forgotten()).then(|| {
                *announcer.link.job.lock() = job.clone();
                announcer.object.0.clone()
            })
        });
        reused.unwrap_or_else(|| Self::new(Ok((job, Outcome::Success)), Some(kernel)))
    }

    pub fn reading(submitted: Result<(Arc<Job>, Decoder), Fault>) -> Gd<Self> {
        Self::new(
            submitted.map(|(job, decoder)| (job, Outcome::Encoded(decoder))),
            None,
        )
    }

    fn new(submitted: Result<(Arc<Job>, Outcome), Fault>, kernel: Option<InstanceId>) -> Gd<Self> {
        let (job, outcome) = submitted.unwrap_or_else(|fault| {
            let job = Job::refused(fault);
            report_failure(&job);
            (job, Outcome::Success)
        });
        let link = Arc::new(Link {
            job: Mutex::new(job.clone()),
            has_emitted: AtomicBool::new(false),
            is_named: AtomicBool::new(false),
        });
        let object = Gd::from_init_fn(|base| Self {
            error: PhantomVar::default(),
            error_message: PhantomVar::default(),
            result: PhantomVar::default(),
            link: link.clone(),
            outcome: Mutex::new(outcome),
            base,
        });
        let announcer = Announcer {
            object: Shared(object.clone()),
            link,
            kernel,
        };
        pump::listen(job, Listener::Job(announcer));
        object
    }
}

impl Announcer {
    /// Whether no script can reach the object or hear from it.
    pub fn is_forgotten(&self) -> bool {
        !self.link.is_named.load(Relaxed)
            && self.object.get_reference_count() == 1
            && !self.object.has_connections(&*COMPLETED)
    }

    pub fn announce(mut self, job: &Job) {
        report_failure(job);
        self.link.has_emitted.store(true, Relaxed);
        if self.object.has_connections(&*COMPLETED) {
            let result = self.object.bind().get_result();
            self.object.emit_signal(&*COMPLETED, &[result]);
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
