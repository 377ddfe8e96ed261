//! Picks the routine for each instruction, compiled for the processor's instruction set.

use super::Machine;
use super::arithmetic::{Arithmetic, Doubles, Octaves, Split, SplitByIndex};
use super::atomics::{Fence, ImageAtomics, MemoryAtomics};
use super::images::{ImageLoad, ImageSize, ImageStore};
use super::inputs::{CheckIndex, Inputs};
use super::memory::{ArrayLength, Load, LoadUniform, Store};
use super::private::{LoadPrivate, StorePrivate};
use super::sampling::Sample;
use super::shared::{LoadShared, LoadSharedRun, StoreShared, StoreSharedRun};
use super::subgroups::{Ballot, Scan, Shuffle};
use crate::InstructionSet;
use crate::code::Step;
use crate::error::{Result, feature};
use crate::ir::{Instruction, Memory, Op};
use crate::ops::{Alu, AluVisitor, LaneOp};
use crate::simd::{Baseline, Simd};

/// Runs one step for a batch. Implementations are always inlined, into each instruction set's copy.
pub trait Routine {
    /// Whether a copy for AVX-512 is worth its size.
    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(dead_code, reason = "only x86-64 has such copies")
    )]
    const GAINS_FROM_WIDTH: bool = false;

    /// # Safety
    /// The step must belong to the code that the machine was made for.
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step);
}

/// Invariant: this processor can run the function.
#[derive(Clone, Copy, Debug)]
pub struct Kernel(pub(super) unsafe fn(&mut Machine, &Step));

impl Kernel {
    /// # Safety
    /// As for [`Routine::run`].
    #[inline(always)]
    pub unsafe fn run(self, machine: &mut Machine, step: &Step) {
        // SAFETY: each is made for the instruction set of a `Kernels`, which found that present.
        // The caller vouches for the step.
        unsafe { self.0(machine, step) }
    }
}

unsafe fn baseline<R: Routine, const FUSES: bool>(machine: &mut Machine, step: &Step) {
    // SAFETY: the caller vouches for the step.
    unsafe { R::run(Baseline::<FUSES>, machine, step) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2")]
unsafe fn avx2<R: Routine>(machine: &mut Machine, step: &Step) {
    // SAFETY: the caller vouches for the step.
    unsafe { R::run(crate::simd::Avx2::enabled(), machine, step) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl,bmi1,bmi2")]
unsafe fn avx512<R: Routine>(machine: &mut Machine, step: &Step) {
    // SAFETY: the caller vouches for the step.
    unsafe { R::run(crate::simd::Avx512::enabled(), machine, step) }
}

#[derive(Clone, Copy)]
pub struct Kernels(InstructionSet);

impl Kernels {
    pub fn new(set: InstructionSet) -> Result<Self> {
        if !set.is_present() {
            return Err(feature(format!("{set:?} on this processor")));
        }
        Ok(Self(set))
    }

    fn get<R: Routine>(self) -> Kernel {
        Kernel(match self.0 {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 if R::GAINS_FROM_WIDTH => avx512::<R>,
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 | InstructionSet::Avx512 => avx2::<R>,
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => baseline::<R, true>,
            _ => baseline::<R, false>,
        })
    }

    pub(super) fn set(self) -> InstructionSet {
        self.0
    }

    pub fn split(self) -> Kernel {
        self.get::<Split>()
    }

    /// For a test between the local index and a uniform value, if it has a routine of its own.
    pub fn split_by_index(self, test: Alu) -> Option<Kernel> {
        SplitByIndex::takes(test).then(|| self.get::<SplitByIndex>())
    }

    /// None if the instruction has nothing to do at run time. `varies` is about its results, and
    /// `counts` says that its first argument is the local index plus something uniform.
    pub fn of(self, instruction: &Instruction, varies: bool, counts: bool) -> Option<Kernel> {
        macro_rules! sized {
            ($routine:ident, $words:expr) => {
                match $words {
                    1 => self.get::<$routine<u32>>(),
                    2 => self.get::<$routine<u64>>(),
                    3 => self.get::<$routine<[u32; 3]>>(),
                    _ => self.get::<$routine<[u32; 4]>>(),
                }
            };
        }
        Some(match instruction.op {
            Op::Alu(alu) => alu.visit(self),
            Op::Double(_) => self.get::<Doubles>(),
            Op::Octave(_) => self.get::<Octaves>(),
            Op::Input(_) => self.get::<Inputs>(),
            Op::ArrayLength { .. } => self.get::<ArrayLength>(),
            Op::Load(access) if access.memory == Memory::Private => self.get::<LoadPrivate>(),
            Op::Store(access) if access.memory == Memory::Private => {
                sized!(StorePrivate, instruction.args.len() - 2)
            }
            Op::Load(access) if access.memory == Memory::Shared && counts => {
                sized!(LoadSharedRun, instruction.results.len())
            }
            Op::Store(access) if access.memory == Memory::Shared && counts => {
                sized!(StoreSharedRun, instruction.args.len() - 2)
            }
            Op::Load(access) if access.memory == Memory::Shared && varies => {
                sized!(LoadShared, instruction.results.len())
            }
            Op::Store(access) if access.memory == Memory::Shared => {
                sized!(StoreShared, instruction.args.len() - 2)
            }
            Op::Load(_) if varies => sized!(Load, instruction.results.len()),
            Op::Load(_) => sized!(LoadUniform, instruction.results.len()),
            Op::Store(_) => sized!(Store, instruction.args.len() - 2),
            Op::Atomic(..) => self.get::<MemoryAtomics>(),
            Op::Check(_) => self.get::<CheckIndex>(),
            Op::Barrier {
                across_workgroups: true,
            } => self.get::<Fence>(),
            Op::Barrier {
                across_workgroups: false,
            } => return None,
            Op::ImageSize(_) => self.get::<ImageSize>(),
            Op::ImageLoad(_) => self.get::<ImageLoad>(),
            Op::ImageStore => self.get::<ImageStore>(),
            Op::ImageAtomic(_) => self.get::<ImageAtomics>(),
            Op::Sample { .. } => self.get::<Sample>(),
            Op::Ballot => self.get::<Ballot>(),
            Op::Shuffle => self.get::<Shuffle>(),
            Op::Scan(_) => self.get::<Scan>(),
        })
    }
}

impl AluVisitor for Kernels {
    type Output = Kernel;

    fn visit<O: LaneOp>(self) -> Kernel {
        self.get::<Arithmetic<O>>()
    }
}
