//! The process's one runtime, and how its faults reach the user.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread::JoinHandle;

use compute_nodes_cpu::CpuExecutor;
use compute_nodes_runtime::{Code, Fault, Job, Lane, Platform, Runtime, serve};
use godot::global::Error;
use godot::init::is_main_thread;
use godot::prelude::*;

use crate::{device, pump};

static RUNTIME: OnceLock<Arc<Runtime>> = OnceLock::new();

/// Zero is one for each core.
pub static CPU_THREADS: AtomicUsize = AtomicUsize::new(0);

fn cpu_threads() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    match CPU_THREADS.load(Relaxed) {
        0 => *CORES,
        threads => threads,
    }
}

struct Godot;

impl Platform for Godot {
    fn run_frame(&self, drain: bool) {
        device::frame::run(drain);
    }

    fn spawn_worker(&self, lane: Lane, runtime: Arc<Runtime>) -> JoinHandle<()> {
        let thread = std::thread::Builder::new().name("Compute Nodes".into());
        let work = move || match lane {
            Lane::Cpu => drop(serve(&runtime, lane, CpuExecutor::new(cpu_threads))),
            _ => device::background::serve(&runtime),
        };
        thread.spawn(work).expect("the system can start a thread")
    }
}

/// Made on first use, since the renderer is out of reach while extensions load.
pub fn runtime() -> &'static Arc<Runtime> {
    RUNTIME.get_or_init(|| {
        let gpu = device::limits();
        let cpu = Ok(compute_nodes_cpu::LIMITS);
        Runtime::new([gpu.clone(), gpu, cpu], Box::new(Godot))
    })
}

pub fn started_runtime() -> Option<&'static Arc<Runtime>> {
    RUNTIME.get()
}

/// The engine fires pending read callbacks after extensions are gone, so none may be left.
pub fn shut_down() {
    pump::stop();
    if let Some(runtime) = started_runtime() {
        runtime.stop();
        device::frame::shut_down();
    }
}

pub const BACKEND_AUTO: i32 = 0;
pub const BACKEND_FRAME: i32 = 1;
pub const BACKEND_BACKGROUND: i32 = 2;
pub const BACKEND_CPU: i32 = 3;

/// The lane that a `BACKEND_*` constant names; `None` for `BACKEND_AUTO`.
pub fn backend_lane(backend: i64) -> Result<Option<Lane>, Fault> {
    match i32::try_from(backend) {
        Ok(BACKEND_AUTO) => Ok(None),
        Ok(BACKEND_FRAME) => Ok(Some(Lane::Frame)),
        Ok(BACKEND_BACKGROUND) => Ok(Some(Lane::Background)),
        Ok(BACKEND_CPU) => Ok(Some(Lane::Cpu)),
        _ => Err(Fault::invalid(format!(
            "backend must be one of ComputeServer.BACKEND_*, but got {backend}"
        ))),
    }
}

pub fn has_device() -> bool {
    static HAS_DEVICE: LazyLock<bool> = LazyLock::new(|| device::limits().is_ok());
    *HAS_DEVICE
}

/// The lane that work runs on when this one was asked for.
pub fn effective_lane(asked: Option<Lane>) -> Lane {
    if has_device() {
        asked.unwrap_or(Lane::Frame)
    } else {
        Lane::Cpu
    }
}

pub fn wait(job: &Arc<Job>) -> Result<(), Fault> {
    if job.is_done() {
        return Ok(());
    }
    runtime().lock().collect_garbage();
    runtime().wait(job, is_main_thread() && !device::frame::is_running_here())
}

pub fn error_of(fault: &Fault) -> Error {
    match fault.code {
        Code::InvalidParameter => Error::ERR_INVALID_PARAMETER,
        Code::InvalidData => Error::ERR_INVALID_DATA,
        Code::Unconfigured => Error::ERR_UNCONFIGURED,
        Code::Unavailable => Error::ERR_UNAVAILABLE,
        Code::Busy => Error::ERR_BUSY,
        Code::Skipped => Error::ERR_SKIP,
        Code::OutOfMemory => Error::ERR_OUT_OF_MEMORY,
        Code::CantCreate => Error::ERR_CANT_CREATE,
        Code::CyclicLink => Error::ERR_CYCLIC_LINK,
    }
}

/// Logs a fault. No lock may be held: a script's logger can call back in.
pub fn report(fault: &Fault) -> Error {
    godot_error!("{fault}.");
    error_of(fault)
}

/// Logs the fault, if there is one, as having happened at `place`.
pub fn outcome(result: Result<(), Fault>, place: impl FnOnce() -> String) -> Error {
    result.map_or_else(|fault| report(&fault.at(place())), |()| Error::OK)
}

/// Lets an engine value live in state that threads share.
#[derive(Clone, Default)]
pub struct Shared<T>(pub T);

// SAFETY: the engine counts references atomically. Each use is behind a lock, and either never
// mutates the value or hands it to the one thread that the engine allows to.
unsafe impl<T> Send for Shared<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
