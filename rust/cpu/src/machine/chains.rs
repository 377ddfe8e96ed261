//! Runs arithmetic with its intermediate result in the processor's registers.
//!
//! A chain is a list of links. Each link is a function that takes eight vectors, the *held* value
//! of a tile of chunks, changes them and jumps to the next link. An operation so costs one vector
//! instruction and no store, which is near what generated code would cost.

use std::marker::PhantomData;

use super::Machine;
use crate::code::{Register, Step};
use crate::ops::LaneOp;
use crate::simd::{Baseline, Chunk, LaneBits, Simd, lanes};

/// The most chunks that a tile has. A varying register has room for whole tiles.
pub const MAX_TILE: usize = 8;

/// Where an operand is. These are numbers because a generic parameter cannot be an enum.
pub const HELD: u8 = 0;
pub const VARYING: u8 = 1;
pub const UNIFORM: u8 = 2;

/// One instruction set's function for an [`Action`], with its type erased.
pub type LinkRoutine = unsafe fn();

/// Invariant: the links of a chain are all of one instruction set, the last one is that set's
/// `end`, and each register is of the kind that its routine takes.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    routine: LinkRoutine,
    /// In bytes.
    offsets: [u32; 3],
}

impl Link {
    pub(super) fn new(routine: LinkRoutine, registers: [Register; 3]) -> Self {
        let offsets = registers.map(|register| (register.offset() * size_of::<Chunk>()) as u32);
        Self { routine, offsets }
    }
}

/// What a link sees of one chunk.
#[derive(Clone, Copy)]
pub struct Place {
    offsets: [u32; 3],
    uniform: *mut Chunk,
    varying: *mut Chunk,
    active: *const LaneBits,
    chosen: *mut LaneBits,
}

impl Place {
    #[inline(always)]
    fn register(self, operand: usize, form: u8) -> *mut Chunk {
        let first = match form {
            VARYING => self.varying,
            _ => self.uniform,
        };
        first.wrapping_byte_add(self.offsets[operand] as usize)
    }

    /// # Safety
    /// As for [`Action::apply`].
    #[inline(always)]
    unsafe fn operand(self, operand: usize, form: u8, held: Chunk) -> Chunk {
        match form {
            HELD => held,
            // SAFETY: the caller vouches for the register.
            _ => unsafe { *self.register(operand, form) },
        }
    }
}

pub trait Action {
    /// Gives what is held afterwards.
    ///
    /// # Safety
    /// The place must name registers and masks of a machine, which no reference is being used for.
    unsafe fn apply<S: Simd>(simd: S, place: Place, held: Chunk) -> Chunk;
}

pub struct Take<const FORM: u8>;

impl<const FORM: u8> Action for Take<FORM> {
    #[inline(always)]
    unsafe fn apply<S: Simd>(_: S, place: Place, held: Chunk) -> Chunk {
        // SAFETY: the caller vouches for the place.
        unsafe { place.operand(0, FORM, held) }
    }
}

pub struct Compute<O, const A: u8, const B: u8, const C: u8>(PhantomData<O>);

impl<O: LaneOp, const A: u8, const B: u8, const C: u8> Action for Compute<O, A, B, C> {
    #[inline(always)]
    unsafe fn apply<S: Simd>(simd: S, place: Place, held: Chunk) -> Chunk {
        // SAFETY: the caller vouches for the place.
        let (a, b, c) = unsafe {
            (
                place.operand(0, A, held),
                place.operand(1, B, held),
                place.operand(2, C, held),
            )
        };
        lanes!(simd, lane => O::apply::<S>([a[lane], b[lane], c[lane]]))
    }
}

/// Writes every lane of a register.
pub struct Keep;

impl Action for Keep {
    #[inline(always)]
    unsafe fn apply<S: Simd>(_: S, place: Place, held: Chunk) -> Chunk {
        // SAFETY: the caller vouches for the place.
        unsafe { *place.register(0, VARYING) = held };
        held
    }
}

/// Writes the active lanes of a register.
pub struct Merge;

impl Action for Merge {
    #[inline(always)]
    unsafe fn apply<S: Simd>(simd: S, place: Place, held: Chunk) -> Chunk {
        let target = place.register(0, VARYING);
        // SAFETY: the caller vouches for the place.
        unsafe { *target = simd.choose(*place.active, &held, &*target) };
        held
    }
}

/// Notes the lanes that hold `true`, for the block's branch.
pub struct Choose;

impl Action for Choose {
    #[inline(always)]
    unsafe fn apply<S: Simd>(simd: S, place: Place, held: Chunk) -> Chunk {
        // SAFETY: the caller vouches for the place.
        unsafe { *place.chosen = simd.true_lanes(&held) };
        held
    }
}

/// Makes a module with one instruction set's routines. They have a C calling convention because
/// Rust's own passes vectors through memory.
macro_rules! linkage {
    ($name:ident, $abi:literal, $vector:ty, $simd:expr $(, $features:literal)?) => {
        #[allow(improper_ctypes_definitions, reason = "only Rust calls these")]
        pub mod $name {
            use std::mem::transmute;

            use super::*;

            type V = $vector;
            const TILE: usize = size_of::<[V; 8]>() / size_of::<Chunk>();
            type Routine = unsafe extern $abi fn(
                *const Link, *mut Chunk, *mut Chunk, *const LaneBits, *mut LaneBits,
                V, V, V, V, V, V, V, V,
            );

            pub fn routine<A: Action>() -> LinkRoutine {
                // SAFETY: it is called only as a `Routine` again.
                unsafe { transmute::<Routine, LinkRoutine>(link::<A>) }
            }

            pub fn last_routine() -> LinkRoutine {
                // SAFETY: as above.
                unsafe { transmute::<Routine, LinkRoutine>(end) }
            }

            $(#[target_feature(enable = $features)])?
            unsafe extern $abi fn link<A: Action>(
                link: *const Link, uniform: *mut Chunk, varying: *mut Chunk,
                active: *const LaneBits, chosen: *mut LaneBits,
                a: V, b: V, c: V, d: V, e: V, f: V, g: V, h: V,
            ) {
                let simd = $simd;
                // SAFETY: `run` gives a tile of a machine, and by the invariant of `Link` another
                // link of this instruction set follows.
                unsafe {
                    let offsets = (*link).offsets;
                    let mut held = transmute::<[V; 8], [Chunk; TILE]>([a, b, c, d, e, f, g, h]);
                    unrolled!(n < TILE => {
                        let (varying, active, chosen) = (varying.add(n), active.add(n), chosen.add(n));
                        let place = Place { offsets, uniform, varying, active, chosen };
                        held[n] = A::apply(simd, place, held[n]);
                    });
                    let [a, b, c, d, e, f, g, h] = transmute::<[Chunk; TILE], [V; 8]>(held);
                    let link = link.add(1);
                    let next = transmute::<LinkRoutine, Routine>((*link).routine);
                    next(link, uniform, varying, active, chosen, a, b, c, d, e, f, g, h)
                }
            }

            $(#[target_feature(enable = $features)])?
            unsafe extern $abi fn end(
                _: *const Link, _: *mut Chunk, _: *mut Chunk, _: *const LaneBits, _: *mut LaneBits,
                _: V, _: V, _: V, _: V, _: V, _: V, _: V, _: V,
            ) {
            }

            /// Runs the step's chain for each tile that has an active lane.
            ///
            /// # Safety
            /// The step must belong to the code that the machine was made for.
            $(#[target_feature(enable = $features)])?
            pub unsafe fn run(machine: &mut Machine, step: &Step) {
                let (links, registers) = (step.links.as_ptr(), machine.registers.as_mut_ptr());
                let (active, chosen) = (machine.active.as_ptr(), machine.chosen.as_mut_ptr());
                let zero: V = bytemuck::cast([0u32; size_of::<V>() / 4]);
                let mut chunks = machine.active.chunks;
                while chunks != 0 {
                    let tile = chunks.trailing_zeros() as usize / TILE * TILE;
                    chunks &= !(((1 << TILE) - 1) << tile);
                    // SAFETY: by the invariants of `Link`, `Register` and `Machine::active`, the
                    // routines are this set's and the whole tile lies within each register.
                    unsafe {
                        transmute::<LinkRoutine, Routine>((*links).routine)(
                            links, registers, registers.add(tile), active.add(tile), chosen.add(tile),
                            zero, zero, zero, zero, zero, zero, zero, zero,
                        );
                    }
                }
            }
        }
    };
}

/// A loop that the compiler chose to keep would put the held value in memory.
macro_rules! unrolled {
    ($n:ident < $count:expr => $body:block) => {
        unrolled!($n < $count => $body, 0 1 2 3 4 5 6 7)
    };
    ($n:ident < $count:expr => $body:block, $($each:literal)*) => {$(
        if const { $each < $count } {
            let $n = $each % $count;
            $body
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m128, __m256, __m512};

#[cfg(target_arch = "x86_64")]
linkage!(portable, "sysv64", __m128, Baseline::<false>);
#[cfg(target_arch = "x86_64")]
linkage!(
    avx2,
    "sysv64",
    __m256,
    crate::simd::Avx2::enabled(),
    "avx2,fma,f16c,bmi1,bmi2"
);
#[cfg(target_arch = "x86_64")]
linkage!(
    avx512,
    "sysv64",
    __m512,
    crate::simd::Avx512::enabled(),
    "avx512f,avx512dq,avx512bw,avx512vl,bmi1,bmi2"
);

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::uint32x4_t;

#[cfg(target_arch = "aarch64")]
linkage!(portable, "C", uint32x4_t, Baseline::<false>);
#[cfg(target_arch = "aarch64")]
linkage!(neon, "C", uint32x4_t, Baseline::<true>);

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
linkage!(portable, "C", [u32; 4], Baseline::<false>);
