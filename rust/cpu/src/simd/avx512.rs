//! AVX-512, where a chunk is one register.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Avx2, Chunk, LANES, LaneBits, Simd};

#[derive(Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let present = Avx2::detect().is_some()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl");
        present.then_some(Self(()))
    }

    /// Safe to call only where the compiler knows that the features are present.
    #[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl,bmi1,bmi2")]
    #[inline]
    pub fn enabled() -> Self {
        Self(())
    }

    /// The even words of `a` and then of `b`, and the odd ones.
    #[inline(always)]
    fn unzip(self, a: __m512i, b: __m512i) -> [__m512i; 2] {
        const EVEN: [u32; LANES] = [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30];
        const ODD: [u32; LANES] = [1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31];
        [self.pick(a, EVEN, b), self.pick(a, ODD, b)]
    }

    /// Undoes [`Self::unzip`].
    #[inline(always)]
    fn zip(self, a: __m512i, b: __m512i) -> [__m512i; 2] {
        const LOW: [u32; LANES] = [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23];
        const HIGH: [u32; LANES] = [8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31];
        [self.pick(a, LOW, b), self.pick(a, HIGH, b)]
    }

    #[inline(always)]
    fn pick(self, a: __m512i, places: [u32; LANES], b: __m512i) -> __m512i {
        // SAFETY: `self` proves that the processor has AVX-512.
        unsafe { _mm512_permutex2var_epi32(a, cast(places), b) }
    }
}

#[target_feature(enable = "avx512f")]
#[inline]
fn pin_vector(mut vector: __m512) -> __m512 {
    // SAFETY: the assembly is empty.
    unsafe {
        std::arch::asm!("/* {0} */", inout(zmm_reg) vector, options(pure, nomem, nostack, preserves_flags))
    };
    vector
}

impl Simd for Avx512 {
    type Vector = __m512;
    type Quad = crate::shared_memory::AvxQuad;
    const FUSES: bool = true;

    #[inline(always)]
    fn pin(self, chunk: Chunk) -> Chunk {
        // SAFETY: `self` proves that the processor has AVX-512.
        Chunk(cast(unsafe { pin_vector(cast(chunk.0)) }))
    }

    #[inline(always)]
    fn truncate(self, floats: &Chunk) -> Chunk {
        // SAFETY: `self` proves that the processor has AVX-512.
        Chunk(cast(unsafe { _mm512_cvttps_epi32(cast(floats.0)) }))
    }

    #[inline(always)]
    fn look_up<const ROWS: usize>(self, table: &[[u32; 8]; ROWS], indices: &Chunk) -> Chunk {
        let low = cast([table[0], table[1 % ROWS]]);
        // SAFETY: `self` proves that the processor has AVX-512.
        Chunk(cast(unsafe {
            if ROWS <= 2 {
                _mm512_permutexvar_epi32(cast(indices.0), low)
            } else {
                let high = cast([table[2 % ROWS], table[3 % ROWS]]);
                _mm512_permutex2var_epi32(low, cast(indices.0), high)
            }
        }))
    }

    #[inline(always)]
    fn choose(self, chosen: LaneBits, a: &Chunk, b: &Chunk) -> Chunk {
        // SAFETY: `self` proves that the processor has AVX-512.
        Chunk(cast(unsafe {
            _mm512_mask_blend_epi32(chosen, cast(b.0), cast(a.0))
        }))
    }

    #[inline(always)]
    fn widen_halves(self, words: &Chunk) -> Chunk {
        // SAFETY: `self` proves that the processor has AVX-512.
        Chunk(cast(unsafe {
            _mm512_cvtph_ps(_mm512_cvtepi32_epi16(cast(words.0)))
        }))
    }

    #[inline(always)]
    fn narrow_to_halves(self, floats: &Chunk) -> Chunk {
        // SAFETY: `self` proves that the processor has AVX-512.
        Chunk(cast(unsafe {
            _mm512_cvtepu16_epi32(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(floats.0)))
        }))
    }

    #[inline(always)]
    fn sets_equal_to(self, sets: &[LaneBits; 64], wanted: LaneBits) -> u64 {
        let [low, high]: [__m512i; 2] = cast(*sets);
        // SAFETY: `self` proves that the processor has AVX-512.
        unsafe {
            let wanted = _mm512_set1_epi16(wanted as i16);
            u64::from(_mm512_cmpeq_epi16_mask(low, wanted))
                | u64::from(_mm512_cmpeq_epi16_mask(high, wanted)) << 32
        }
    }

    #[inline(always)]
    fn true_lanes(self, chunk: &Chunk) -> LaneBits {
        // SAFETY: `self` proves that the processor has AVX-512.
        unsafe { _mm512_movepi32_mask(cast(chunk.0)) }
    }

    #[inline(always)]
    fn pair_columns(self, rows: &[u64; LANES]) -> [Chunk; 2] {
        let [a, b] = cast(*rows);
        let [x, y] = self.unzip(a, b);
        [Chunk(cast(x)), Chunk(cast(y))]
    }

    #[inline(always)]
    fn columns(self, rows: &[[u32; 4]; LANES]) -> [Chunk; 4] {
        let [a, b, c, d] = cast(*rows);
        let ([xz0, yw0], [xz1, yw1]) = (self.unzip(a, b), self.unzip(c, d));
        let ([x, z], [y, w]) = (self.unzip(xz0, xz1), self.unzip(yw0, yw1));
        [
            Chunk(cast(x)),
            Chunk(cast(y)),
            Chunk(cast(z)),
            Chunk(cast(w)),
        ]
    }

    #[inline(always)]
    fn rows(self, [x, y, z, w]: &[Chunk; 4]) -> [[u32; 4]; LANES] {
        let [xz0, xz1] = self.zip(cast(x.0), cast(z.0));
        let [yw0, yw1] = self.zip(cast(y.0), cast(w.0));
        cast([self.zip(xz0, yw0), self.zip(xz1, yw1)])
    }
}
