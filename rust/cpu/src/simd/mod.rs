//! Sixteen lanes at a time. Lane code is plain Rust over arrays, which the compiler vectorises once
//! for each instruction set; [`Simd`] holds the few operations that it would vectorise badly.

#![cfg_attr(
    target_arch = "aarch64",
    allow(
        asm_sub_register,
        reason = "`pin!` names its register only in a comment"
    )
)]

use std::ops::{Index, IndexMut};

use crate::ops::math;
use crate::shared_memory::Piece;

pub const LANES: usize = 16;

/// A bit for each lane of a chunk.
pub type LaneBits = u16;

/// One 32-bit word for each of sixteen invocations: a cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Chunk(pub [u32; LANES]);

/// Builds a [`Chunk`] from an expression for each lane. It is a macro because a closure that is
/// not inlined loses its caller's target features.
macro_rules! lanes {
    ($simd:expr, $lane:ident => $value:expr) => {{
        let mut chunk = $crate::simd::Chunk::ZERO;
        let mut $lane = 0;
        while $lane < $crate::simd::LANES {
            chunk.0[$lane] = $crate::simd::Word::to_word($value);
            $lane += 1;
        }
        $simd.pin(chunk)
    }};
}
pub(crate) use lanes;

impl Chunk {
    pub const ZERO: Self = Self([0; LANES]);

    #[inline(always)]
    pub fn splat(word: u32) -> Self {
        Self([word; LANES])
    }

    #[inline(always)]
    pub fn counting_from<S: Simd>(simd: S, first: u32) -> Self {
        let steps = lanes!(simd, lane => lane as u32);
        lanes!(simd, lane => first.wrapping_add(steps[lane]))
    }

    #[inline(always)]
    pub fn float(&self, lane: usize) -> f32 {
        f32::from_bits(self.0[lane])
    }

    #[inline(always)]
    pub fn int(&self, lane: usize) -> i32 {
        self.0[lane] as i32
    }

    /// `self` in the chosen lanes and `other` in the rest.
    #[inline(always)]
    pub fn or_else<S: Simd>(&self, simd: S, chosen: LaneBits, other: &Self) -> Self {
        simd.choose(chosen, self, other)
    }

    /// `true` in the chosen lanes.
    #[inline(always)]
    pub fn truth_of<S: Simd>(simd: S, chosen: LaneBits) -> Self {
        let bits = lanes!(simd, lane => 1u32 << lane);
        lanes!(simd, lane => u32::from(chosen) & bits[lane] == bits[lane])
    }

    /// `a` where `self` is true, and else `b`.
    #[inline(always)]
    pub fn select<S: Simd>(&self, simd: S, a: Self, b: Self) -> Self {
        let (a, b) = (simd.pin(a), simd.pin(b));
        lanes!(simd, lane => if self.int(lane) < 0 { a[lane] } else { b[lane] })
    }
}

impl Index<usize> for Chunk {
    type Output = u32;

    #[inline(always)]
    fn index(&self, lane: usize) -> &u32 {
        &self.0[lane]
    }
}

impl IndexMut<usize> for Chunk {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut u32 {
        &mut self.0[lane]
    }
}

/// What a lane can hold. `true` is all ones.
pub trait Word: Copy {
    fn from_word(word: u32) -> Self;
    fn to_word(self) -> u32;
}

macro_rules! word {
    ($type:ty, $from:expr, $to:expr) => {
        impl Word for $type {
            #[inline(always)]
            fn from_word(word: u32) -> Self {
                $from(word)
            }

            #[inline(always)]
            fn to_word(self) -> u32 {
                $to(self)
            }
        }
    };
}
word!(u32, u32::from, u32::from);
word!(i32, u32::cast_signed, i32::cast_unsigned);
word!(f32, f32::from_bits, f32::to_bits);
word!(bool, |word| (word as i32) < 0, |truth| u32::from(truth)
    .wrapping_neg());

/// The positions of the set bits, lowest first.
pub struct SetBits(pub u64);

impl Iterator for SetBits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.0 == 0 {
            return None;
        }
        let position = self.0.trailing_zeros() as usize;
        self.0 &= self.0 - 1;
        Some(position)
    }
}

#[inline(always)]
pub fn each_lane(bits: LaneBits) -> SetBits {
    SetBits(bits.into())
}

#[inline(always)]
pub fn first_lane(bits: LaneBits) -> usize {
    bits.trailing_zeros() as usize % LANES
}

/// The vector instructions that a program runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    /// What every processor of the build's target has. It never fuses a multiply with an add.
    Portable,
    /// AVX2 with FMA, on x86-64.
    Avx2,
    /// The same results from wider registers.
    Avx512,
    /// On 64-bit ARM.
    Neon,
}

impl InstructionSet {
    /// The fastest that this processor has.
    pub fn detect() -> Self {
        Self::present().last().unwrap_or(Self::Portable)
    }

    /// Those that this processor has, the slowest first.
    pub fn present() -> impl Iterator<Item = Self> {
        let all = [Self::Portable, Self::Avx2, Self::Avx512, Self::Neon];
        all.into_iter().filter(|set| set.is_present())
    }

    pub fn is_present(self) -> bool {
        match self {
            Self::Portable => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Avx2::detect().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => Avx512::detect().is_some(),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => std::arch::is_aarch64_feature_detected!("neon"),
            _ => false,
        }
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! pin {
    ($chunk:expr, $class:ident, $vector:ty, $($part:ident)*) => {
        // SAFETY: a chunk and its vectors are the same 64 plain bytes, and the assembly is empty.
        unsafe {
            let [$(mut $part),*] = std::mem::transmute::<Chunk, [$vector; _]>($chunk);
            $(std::arch::asm!("/* {0} */", inout($class) $part, options(pure, nomem, nostack, preserves_flags));)*
            std::mem::transmute::<[$vector; _], Chunk>([$($part),*])
        }
    };
}

/// An instruction set. Holding one proves that the processor has it.
pub trait Simd: Copy {
    /// The most that one instruction moves, and four words.
    type Vector: Piece;
    type Quad: Piece;
    /// Whether `mul_add` is one instruction.
    const FUSES: bool;

    #[inline(always)]
    fn mul_add(a: f32, b: f32, c: f32) -> f32 {
        if Self::FUSES {
            a.mul_add(b, c)
        } else {
            a * b + c
        }
    }

    /// Gives the chunk back, in vector registers and with its origin hidden. Otherwise the compiler
    /// simplifies single lanes across expressions, and then fails to put the vectors together again.
    #[inline(always)]
    fn pin(self, chunk: Chunk) -> Chunk {
        #[cfg(target_arch = "x86_64")]
        return pin!(chunk, xmm_reg, std::arch::x86_64::__m128i, a b c d);
        #[cfg(target_arch = "aarch64")]
        return pin!(chunk, vreg, std::arch::aarch64::uint32x4_t, a b c d);
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        return chunk;
    }

    /// Floats as ints, towards zero. What one that is out of range gives depends on the instruction set.
    #[inline(always)]
    fn truncate(self, floats: &Chunk) -> Chunk {
        lanes!(self, lane => floats.float(lane) as i32)
    }

    /// The entries of a table of 8, 16 or 32 words. Higher bits of an index do not count.
    #[inline(always)]
    fn look_up<const ROWS: usize>(self, table: &[[u32; 8]; ROWS], indices: &Chunk) -> Chunk {
        lanes!(self, lane => table.as_flattened()[indices[lane] as usize % (ROWS * 8)])
    }

    /// `a` in the chosen lanes and `b` in the rest.
    #[inline(always)]
    fn choose(self, chosen: LaneBits, a: &Chunk, b: &Chunk) -> Chunk {
        Chunk::truth_of(self, chosen).select(self, *a, *b)
    }

    /// Reads the low sixteen bits of each lane as a half.
    #[inline(always)]
    fn widen_halves(self, halves: &Chunk) -> Chunk {
        lanes!(self, lane => math::from_half(halves[lane]))
    }

    #[inline(always)]
    fn narrow_to_halves(self, floats: &Chunk) -> Chunk {
        lanes!(self, lane => math::to_half(floats.float(lane)))
    }

    /// A bit for each of the sets that is equal to `wanted`.
    #[inline(always)]
    fn sets_equal_to(self, sets: &[LaneBits; 64], wanted: LaneBits) -> u64 {
        let mut bits = 0;
        for (quarter, sets) in sets.chunks_exact(LANES).enumerate() {
            bits |= u64::from(self.true_lanes(&lanes!(self, lane => sets[lane] == wanted)))
                << (quarter * LANES);
        }
        bits
    }

    /// The lanes that hold `true`.
    #[inline(always)]
    fn true_lanes(self, chunk: &Chunk) -> LaneBits {
        let mut bits = 0;
        for lane in 0..LANES {
            bits |= (chunk.int(lane) >> 31) as u32 & (1 << lane);
        }
        bits as LaneBits
    }

    #[inline(always)]
    fn pair_columns(self, rows: &[u64; LANES]) -> [Chunk; 2] {
        let words: [[u32; 2]; LANES] = bytemuck::cast(*rows);
        [
            lanes!(self, lane => words[lane][0]),
            lanes!(self, lane => words[lane][1]),
        ]
    }

    #[inline(always)]
    fn columns(self, rows: &[[u32; 4]; LANES]) -> [Chunk; 4] {
        [
            lanes!(self, lane => rows[lane][0]),
            lanes!(self, lane => rows[lane][1]),
            lanes!(self, lane => rows[lane][2]),
            lanes!(self, lane => rows[lane][3]),
        ]
    }

    #[inline(always)]
    fn rows(self, columns: &[Chunk; 4]) -> [[u32; 4]; LANES] {
        let [x, y, z, w] = columns;
        let mut rows = [[0; 4]; LANES];
        for (lane, row) in rows.iter_mut().enumerate() {
            *row = [x[lane], y[lane], z[lane], w[lane]];
        }
        rows
    }
}

/// The build target's own instructions. On 64-bit ARM they include NEON and a fused multiply-add.
#[derive(Clone, Copy)]
pub struct Baseline<const FUSES: bool>;

impl<const FUSES: bool> Simd for Baseline<FUSES> {
    type Vector = crate::shared_memory::Quad;
    type Quad = crate::shared_memory::Quad;
    const FUSES: bool = FUSES;
}

#[cfg(target_arch = "x86_64")]
pub use self::{avx2::Avx2, avx512::Avx512};
pub use numbers::{Floats, Ints};

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod numbers;
