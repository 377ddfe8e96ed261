//! AVX-512, where a chunk is one register.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Avx2, Chunk, Simd};

#[derive(Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let present = Avx2::detect().is_some()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512dq");
        present.then_some(Self(()))
    }

    /// Safe to call only where the compiler knows that the features are present.
    #[target_feature(enable = "avx512f,avx512dq")]
    #[inline]
    pub fn enabled() -> Self {
        Self(())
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
}
