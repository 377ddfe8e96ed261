//! One kernel's use of a shader: what a device keeps its uniform sets and parameter blocks under.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::{Bytecode, Shader, Specialization};
use crate::schedule::{Bin, Garbage};
use crate::{Fault, Lane, Runtime};

/// How many specializations a kernel can switch between without compiling again.
const KEPT_PROGRAMS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProgramId(pub u64);

pub struct Program {
    pub id: ProgramId,
    pub code: Arc<Bytecode>,
    used_on: [AtomicBool; Lane::COUNT],
    bin: Bin,
}

impl Program {
    pub(crate) fn use_on(&self, lane: Lane) {
        self.used_on[lane as usize].store(true, Relaxed);
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let used = self.used_on.each_ref().map(|used| used.load(Relaxed));
        self.bin.lock().push(Garbage::Program(self.id, used));
    }
}

/// The programs that one owner used last, newest first.
#[derive(Default)]
pub struct Programs(Vec<Arc<Program>>);

impl Programs {
    pub fn get(
        &mut self,
        runtime: &Runtime,
        shader: &Arc<Shader>,
        specialization: &Specialization,
    ) -> Result<Arc<Program>, Fault> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let known = self.0.iter().position(|program| {
            Arc::ptr_eq(&program.code.shader, shader)
                && program.code.specialization == *specialization
        });
        let program = match known {
            Some(index) => self.0.remove(index),
            None => Arc::new(Program {
                id: ProgramId(NEXT_ID.fetch_add(1, Relaxed)),
                code: shader.specialize(specialization)?,
                used_on: Default::default(),
                bin: runtime.bin.clone(),
            }),
        };
        self.0.insert(0, program.clone());
        self.0.truncate(KEPT_PROGRAMS);
        Ok(program)
    }
}
