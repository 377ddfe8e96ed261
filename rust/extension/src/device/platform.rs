//! The process's one runtime, and what it needs from the engine.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread::JoinHandle;

use compute_nodes_cpu::CpuExecutor;
use compute_nodes_runtime::{
    Bytecode, Executable, Fault, Flush, Job, Lane, Platform, Program, Runtime, serve,
};
use godot::init::is_main_thread;

use super::autorelease::with_pool;
use super::{background, frame, limits, main_device, programs, trials};
use crate::log;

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
    fn run_frame(&self, flush: Flush) {
        frame::run(flush);
    }

    fn spawn_worker(&self, lane: Lane, runtime: Arc<Runtime>) -> JoinHandle<()> {
        let thread = std::thread::Builder::new().name("Compute Nodes".into());
        let work = move || match lane {
            Lane::Cpu => drop(serve(&runtime, lane, || Ok(CpuExecutor::new(cpu_threads)))),
            _ => with_pool(|| background::serve(&runtime)),
        };
        thread.spawn(work).expect("the system can start a thread")
    }

    fn has_subgroups(&self, lane: Lane) -> bool {
        with_pool(|| trials::has_subgroups(lane))
    }

    fn compile(&self, program: &Program, code: &Bytecode) -> Result<Executable, Fault> {
        let is_unfit = || code.interface().uses_barriers && with_pool(trials::are_barriers_broken);
        let mut rd = match program.lane {
            Lane::Cpu => return compute_nodes_cpu::compile(program, code),
            _ if is_unfit() => return compute_nodes_cpu::compile(program, code),
            Lane::Background => background::device()?,
            Lane::Frame => main_device().expect("the lane has limits"),
        };
        with_pool(|| programs::compile(&mut rd, program, code))
    }
}

/// Made on first use, since the renderer is out of reach while extensions load.
#[inline]
pub fn runtime() -> &'static Arc<Runtime> {
    RUNTIME.get_or_init(|| {
        let gpu = limits();
        Runtime::new(
            [gpu.clone(), gpu, Ok(compute_nodes_cpu::LIMITS)],
            Box::new(Godot),
        )
    })
}

pub fn started_runtime() -> Option<&'static Arc<Runtime>> {
    RUNTIME.get()
}

/// The engine fires pending read callbacks after extensions are gone, so none may be left.
pub fn shut_down() {
    if let Some(runtime) = started_runtime() {
        runtime.stop();
        frame::shut_down();
    }
}

pub fn wait(job: &Job) -> Result<(), Fault> {
    if !job.is_done() {
        runtime().change(|state| state.collect_garbage());
        runtime().wait(job, is_main_thread() && !frame::is_running_here())?;
    }
    log_compile_warnings();
    Ok(())
}

pub fn log_compile_warnings() {
    let warnings = started_runtime().map(|runtime| runtime.change(|state| state.take_warnings()));
    warnings
        .iter()
        .flatten()
        .for_each(|warning| log::warn(warning));
}
