//! The threads for slow work on the host. They make programs, with glslang, the rewrite and the
//! platform's own compiler, and they do the jobs' continuations.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Compiled, Program, ProgramSource};
use crate::fault::contained;
use crate::{Fault, JobError, Lane, Runtime};

/// With several, one slow shader holds up no other. More would crowd out the game.
const MAX_THREADS: usize = 3;
/// How long a program is compiled alone before the next may start beside it. So quick ones take one
/// core between them and finish in order, and their jobs start in the order of the calls.
const HEAD_START: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct HelperThreads {
    queue: Mutex<Queue>,
    has_work: Condvar,
}

#[derive(Default)]
struct Queue {
    /// A program that everyone has let go of is not compiled.
    pending: VecDeque<Weak<Program>>,
    /// These go first, as frames may be waiting for them.
    chores: VecDeque<Chore>,
    threads: Vec<JoinHandle<()>>,
    idle_threads: usize,
    /// The id of the program that started last, and when, until it is finished.
    newest: Option<(u64, Instant)>,
    is_stopped: bool,
}

type Chore = Box<dyn FnOnce(&Arc<Runtime>) + Send>;

impl HelperThreads {
    /// It may be called with the runtime's state locked.
    pub fn request(&self, runtime: &Arc<Runtime>, program: &Arc<Program>) {
        let mut queue = self.queue.lock();
        queue.pending.push_back(Arc::downgrade(program));
        if let Err(fault) = self.wake(&mut queue, runtime) {
            let _ = program.outcome.set(Err(fault));
            queue.pending.clear();
        }
    }

    /// It may be called with the runtime's state locked.
    pub fn add_chore(&self, runtime: &Arc<Runtime>, chore: Chore) -> Result<(), Fault> {
        let mut queue = self.queue.lock();
        queue.chores.push_back(chore);
        self.wake(&mut queue, runtime)
            .inspect_err(|_| queue.chores.clear())
    }

    fn wake(&self, queue: &mut Queue, runtime: &Arc<Runtime>) -> Result<(), Fault> {
        let has_room = queue.threads.len() < MAX_THREADS && !queue.is_stopped;
        if queue.pending.len() + queue.chores.len() > queue.idle_threads && has_room {
            let runtime = runtime.clone();
            let thread = std::thread::Builder::new().name("Compute Nodes helper".into());
            match thread.spawn(move || runtime.programs.threads.serve(&runtime)) {
                Ok(thread) => queue.threads.push(thread),
                Err(error) if queue.threads.is_empty() => {
                    return Err(JobError::NoThread(error).into());
                }
                Err(_) => {}
            }
        }
        self.has_work.notify_one();
        Ok(())
    }

    /// Waits for the programs that are being compiled, and starts no others.
    pub fn stop(&self) {
        let mut queue = self.queue.lock();
        queue.is_stopped = true;
        let threads = std::mem::take(&mut queue.threads);
        let chores = std::mem::take(&mut queue.chores);
        drop(queue);
        drop(chores);
        self.has_work.notify_all();
        for thread in threads {
            // A panic has been printed already, and nothing is left to fail.
            let _ = thread.join();
        }
    }

    fn serve(&self, runtime: &Arc<Runtime>) {
        let mut queue = self.queue.lock();
        while !queue.is_stopped {
            if let Some(chore) = queue.chores.pop_front() {
                MutexGuard::unlocked(&mut queue, || chore(runtime));
                continue;
            }
            let turn = queue.newest.map(|(_, started)| started + HEAD_START);
            let turn = turn.filter(|turn| *turn > Instant::now());
            if queue.pending.is_empty() || turn.is_some() {
                queue.idle_threads += 1;
                match turn {
                    Some(turn) => _ = self.has_work.wait_until(&mut queue, turn),
                    None => self.has_work.wait(&mut queue),
                }
                queue.idle_threads -= 1;
            } else if let Some(program) = queue.pending.pop_front().and_then(|next| next.upgrade())
            {
                let id = program.id;
                queue.newest = Some((id, Instant::now()));
                MutexGuard::unlocked(&mut queue, move || {
                    let _ = program
                        .outcome
                        .set(contained(|| compile(runtime, &program)));
                    runtime.lock().finish_compiling(&program);
                });
                queue.newest.take_if(|(newest, _)| *newest == id);
            }
        }
    }
}

fn compile(runtime: &Arc<Runtime>, program: &Program) -> Result<Compiled, Fault> {
    let code = program
        .source
        .bytecode(|| runtime.platform.has_subgroups(program.lane))?;
    code.check_limits(runtime.limits(program.lane)?)?;
    // A local device is made by its worker.
    runtime.require_worker(program.lane)?;
    let executable = runtime.platform.compile(program, &code)?;
    if matches!(program.source, ProgramSource::User(_))
        && program.lane != Lane::Cpu
        && let Some(warning) = code.take_warning()
    {
        runtime
            .lock()
            .warnings
            .push(format!("{}: {warning}", program.label));
    }
    Ok(Compiled { code, executable })
}
