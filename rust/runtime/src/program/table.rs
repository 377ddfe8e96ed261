//! Every program, each pending, ready or failed. Those who ask for the same one share it.

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{BuiltInForm, Bytecode, HelperThreads, Shader};
use crate::kernels::BuiltIn;
use crate::{Bin, Fault, Garbage, JobError, Lane, Runtime};

/// How long a program outlives a call that has no node to hold it.
const KEEP_TIME: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub enum ProgramSource {
    User(Arc<Bytecode>),
    BuiltIn(BuiltInForm),
    /// It is compiled as it is, and lives as long as its device.
    Helper(Helper),
}

/// The kernels that a GPU's executor runs for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Helper {
    /// Turns a count that only the device knows into the size of a dispatch.
    Count,
    /// Gathers and scatters one field of every element.
    Rows,
}

/// Tells one source from another.
#[derive(Clone, PartialEq, Eq, Hash)]
enum SourceKey {
    /// The bytecode's address, which stays its own while the program holds it.
    User(usize),
    BuiltIn(BuiltInForm),
    Helper(Helper),
}

/// What a lane's executor runs. Only the platform that made it knows its type.
pub type Executable = Arc<dyn Any + Send + Sync>;

pub struct Compiled {
    pub code: Arc<Bytecode>,
    pub executable: Executable,
}

pub struct Program {
    pub source: ProgramSource,
    pub lane: Lane,
    /// Whether it leaves out the invocations past a dispatch's size. That costs a short kernel a
    /// tenth of its time on a GPU, so it is done only once a dispatch has needed it.
    pub has_guard: bool,
    /// Who asked for it first, for GPU captures.
    pub label: Arc<str>,
    pub(crate) id: u64,
    /// For a built-in kernel, the workgroups that have lately filled a slice on its lane.
    pub(crate) slice_groups: AtomicU64,
    pub(super) outcome: OnceLock<Result<Compiled, Fault>>,
    bin: Bin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstanceKey(u64);

/// One stage's use of a program: what a device keeps its uniform sets and parameter blocks under.
pub struct Instance {
    pub key: InstanceKey,
    pub program: Arc<Program>,
}

#[derive(Default)]
pub struct Programs {
    entries: Mutex<Entries>,
    helpers: [[OnceLock<Arc<Program>>; 2]; Lane::COUNT],
    pub(crate) threads: HelperThreads,
}

#[derive(Default)]
struct Entries {
    all: HashMap<(SourceKey, Lane, bool), Weak<Program>>,
    /// By id, with the time of the last use.
    kept: HashMap<u64, (Arc<Program>, Instant)>,
}

pub(super) fn next_number() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed)
}

impl ProgramSource {
    /// Whether it has a form that leaves out invocations; code in which they cooperate has none.
    pub(crate) fn can_guard(&self) -> bool {
        !matches!(self, Self::User(code) if code.interface().cooperates())
    }

    fn key(&self) -> SourceKey {
        match self {
            Self::User(code) => SourceKey::User(Arc::as_ptr(code).addr()),
            Self::BuiltIn(form) => SourceKey::BuiltIn(form.clone()),
            Self::Helper(helper) => SourceKey::Helper(*helper),
        }
    }

    /// `has_subgroups` is asked only for a kernel that can use them.
    pub(super) fn bytecode(
        &self,
        has_subgroups: impl FnOnce() -> bool,
    ) -> Result<Arc<Bytecode>, Fault> {
        match self {
            Self::User(code) => Ok(code.clone()),
            Self::BuiltIn(form) => {
                form.bytecode(form.kernel.can_use_subgroups() && has_subgroups())
            }
            Self::Helper(Helper::Count) => BuiltInForm::plain(BuiltIn::Count).bytecode(false),
            Self::Helper(Helper::Rows) => BuiltInForm::plain(BuiltIn::Rows).bytecode(false),
        }
    }
}

impl Program {
    #[inline]
    pub fn is_pending(&self) -> bool {
        self.outcome.get().is_none()
    }

    /// Why it could not be compiled.
    #[inline]
    pub fn fault(&self) -> Option<&Fault> {
        self.outcome.get()?.as_ref().err()
    }

    #[inline]
    pub fn compiled(&self) -> Result<&Compiled, Fault> {
        match self.outcome.get() {
            Some(outcome) => outcome.as_ref().map_err(Fault::clone),
            None => Err(JobError::Compiling.into()),
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if let Some(Ok(compiled)) = self.outcome.take() {
            self.bin
                .lock()
                .push_back(Garbage::Program(self.lane, compiled.executable));
        }
    }
}

impl Instance {
    pub(crate) fn new(program: Arc<Program>) -> Arc<Self> {
        let key = InstanceKey(next_number());
        Arc::new(Self { key, program })
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let Program { lane, bin, .. } = &*self.program;
        bin.lock().push_back(Garbage::Instance(*lane, self.key));
    }
}

impl Programs {
    /// Lets a program outlive its users for a while, so that a stream of calls compiles it once.
    pub(crate) fn keep(&self, program: &Arc<Program>) {
        let entry = (program.clone(), Instant::now());
        self.entries.lock().kept.insert(program.id, entry);
    }

    /// Lets go of the kept programs that have not been used lately.
    pub(crate) fn expire(&self) {
        self.release_unless(|used| used.elapsed() < KEEP_TIME);
    }

    /// Lets go of all kept programs.
    pub fn release_kept(&self) {
        self.release_unless(|_| false);
    }

    fn release_unless(&self, is_wanted: impl Fn(&Instant) -> bool) {
        self.entries
            .lock()
            .kept
            .retain(|_, (_, used)| is_wanted(used));
    }

    /// Whether some form of the shader is ready to run on the lane.
    pub fn has_compiled(&self, shader: &Arc<Shader>, lane: Lane) -> bool {
        let entries = self.entries.lock();
        let mut programs = entries.all.values().filter_map(Weak::upgrade);
        programs.any(|program| {
            matches!(&program.source, ProgramSource::User(code) if Arc::ptr_eq(&code.shader, shader))
                && program.lane == lane
                && !program.is_pending()
        })
    }
}

impl Runtime {
    /// The program for this source, which the compile thread is set to make if it is new. One
    /// with a guard also serves those who need none.
    pub(crate) fn program(
        self: &Arc<Self>,
        source: &ProgramSource,
        lane: Lane,
        needs_guard: bool,
        label: &Arc<str>,
    ) -> Arc<Program> {
        // The CPU's machine masks surplus invocations itself.
        let has_guard = needs_guard && lane != Lane::Cpu;
        let (key, mut entries) = (source.key(), self.programs.entries.lock());
        let find = |guard| entries.all.get(&(key.clone(), lane, guard))?.upgrade();
        if let Some(known) = find(has_guard).or_else(|| find(true)) {
            return known;
        }
        let program = Arc::new(Program {
            source: source.clone(),
            lane,
            has_guard,
            label: label.clone(),
            id: next_number(),
            slice_groups: AtomicU64::new(0),
            outcome: OnceLock::new(),
            bin: self.bin.clone(),
        });
        if entries.all.len() == entries.all.capacity() {
            entries.all.retain(|_, other| other.strong_count() > 0);
        }
        entries
            .all
            .insert((key, lane, has_guard), Arc::downgrade(&program));
        drop(entries);
        self.programs.threads.request(self, &program);
        program
    }

    pub fn helper(self: &Arc<Self>, lane: Lane, helper: Helper) -> &Arc<Program> {
        self.programs.helpers[lane as usize][helper as usize].get_or_init(|| {
            let label = format!("Compute Nodes {helper:?}").into();
            self.program(&ProgramSource::Helper(helper), lane, false, &label)
        })
    }
}
