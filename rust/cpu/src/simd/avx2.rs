//! AVX2, with the extensions that came with it.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Chunk, LANES, LaneBits, Simd};

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2");
        present.then_some(Self(()))
    }

    /// Safe to call only where the compiler knows that the features are present.
    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2")]
    #[inline]
    pub fn enabled() -> Self {
        Self(())
    }

    /// Transposes the 4 x 4 words in the low halves, and those in the high halves.
    #[inline(always)]
    fn transpose(self, [a, b, c, d]: [__m256; 4]) -> [__m256; 4] {
        // SAFETY: `self` proves that the processor has AVX2.
        unsafe {
            let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
            [
                _mm256_shuffle_ps::<0x44>(ab_low, cd_low),
                _mm256_shuffle_ps::<0xee>(ab_low, cd_low),
                _mm256_shuffle_ps::<0x44>(ab_high, cd_high),
                _mm256_shuffle_ps::<0xee>(ab_high, cd_high),
            ]
        }
    }

    #[inline(always)]
    fn unzip(self, a: __m256, b: __m256) -> [__m256i; 2] {
        // SAFETY: `self` proves that the processor has AVX2.
        unsafe {
            let (even, odd) = (
                _mm256_shuffle_ps::<0x88>(a, b),
                _mm256_shuffle_ps::<0xdd>(a, b),
            );
            [
                _mm256_permute4x64_epi64::<0xd8>(cast(even)),
                _mm256_permute4x64_epi64::<0xd8>(cast(odd)),
            ]
        }
    }

    #[inline(always)]
    fn look_up_half<const ROWS: usize>(self, table: &[[u32; 8]; ROWS], indices: __m256i) -> __m256 {
        // SAFETY: `self` proves that the processor has AVX2.
        unsafe {
            let mut rows = [_mm256_setzero_ps(); 4];
            for (row, words) in rows.iter_mut().zip(table) {
                *row = _mm256_permutevar8x32_ps(cast(*words), indices);
            }
            let is_odd = cast(_mm256_slli_epi32::<28>(indices));
            let low = _mm256_blendv_ps(rows[0], rows[1], is_odd);
            let high = _mm256_blendv_ps(rows[2], rows[3], is_odd);
            match ROWS {
                1 => rows[0],
                2 => low,
                _ => _mm256_blendv_ps(low, high, cast(_mm256_slli_epi32::<27>(indices))),
            }
        }
    }

    /// Unpinned, the compiler takes the rows apart word by word.
    #[inline(always)]
    fn join(self, low: [u32; 4], high: [u32; 4]) -> __m256 {
        // SAFETY: `self` proves that the processor has AVX2.
        unsafe { pin_vector(_mm256_set_m128(cast(high), cast(low))) }
    }
}

#[inline(always)]
fn halves(chunk: &Chunk) -> [__m256; 2] {
    cast(chunk.0)
}

#[target_feature(enable = "avx")]
#[inline]
fn pin_vector(mut vector: __m256) -> __m256 {
    // SAFETY: the assembly is empty.
    unsafe {
        std::arch::asm!("/* {0} */", inout(ymm_reg) vector, options(pure, nomem, nostack, preserves_flags))
    };
    vector
}

impl Simd for Avx2 {
    type Vector = __m256;
    type Quad = crate::shared_memory::AvxQuad;
    const FUSES: bool = true;

    #[inline(always)]
    fn pin(self, chunk: Chunk) -> Chunk {
        let [low, high] = halves(&chunk);
        // SAFETY: `self` proves that the processor has AVX.
        Chunk(cast(unsafe { [pin_vector(low), pin_vector(high)] }))
    }

    #[inline(always)]
    fn truncate(self, floats: &Chunk) -> Chunk {
        let [low, high] = halves(floats);
        // SAFETY: `self` proves that the processor has AVX2.
        Chunk(cast(unsafe {
            [_mm256_cvttps_epi32(low), _mm256_cvttps_epi32(high)]
        }))
    }

    #[inline(always)]
    fn look_up<const ROWS: usize>(self, table: &[[u32; 8]; ROWS], indices: &Chunk) -> Chunk {
        let [low, high] = cast(indices.0);
        Chunk(cast([
            self.look_up_half(table, low),
            self.look_up_half(table, high),
        ]))
    }

    #[inline(always)]
    fn widen_halves(self, words: &Chunk) -> Chunk {
        let [low, high]: [__m256i; 2] = cast(lanes!(self, lane => words[lane] & 0xffff).0);
        // SAFETY: `self` proves that the processor has AVX2 and F16C.
        unsafe {
            let [low, high]: [__m128i; 2] = cast(_mm256_permute4x64_epi64::<0xd8>(
                _mm256_packus_epi32(low, high),
            ));
            Chunk(cast([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)]))
        }
    }

    #[inline(always)]
    fn narrow_to_halves(self, floats: &Chunk) -> Chunk {
        let [low, high] = halves(floats);
        // SAFETY: `self` proves that the processor has AVX2 and F16C.
        unsafe {
            let low = _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(low));
            let high = _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(high));
            Chunk(cast([low, high]))
        }
    }

    #[inline(always)]
    fn pair_columns(self, rows: &[u64; LANES]) -> [Chunk; 2] {
        let [a, b, c, d]: [__m256; 4] = cast(*rows);
        let ([x0, y0], [x1, y1]) = (self.unzip(a, b), self.unzip(c, d));
        [Chunk(cast([x0, x1])), Chunk(cast([y0, y1]))]
    }

    #[inline(always)]
    fn sets_equal_to(self, sets: &[LaneBits; 64], wanted: LaneBits) -> u64 {
        let mut bits = 0;
        for (half, [a, b]) in cast::<_, [[__m256i; 2]; 2]>(*sets).into_iter().enumerate() {
            // SAFETY: `self` proves that the processor has AVX2.
            let equal = unsafe {
                let wanted = _mm256_set1_epi16(wanted as i16);
                let packed = _mm256_packs_epi16(
                    _mm256_cmpeq_epi16(a, wanted),
                    _mm256_cmpeq_epi16(b, wanted),
                );
                _mm256_movemask_epi8(_mm256_permute4x64_epi64::<0xd8>(packed))
            };
            bits |= u64::from(equal as u32) << (half * 32);
        }
        bits
    }

    /// Only the sign of each lane chooses, so a shift is all that its bit needs. Unless `b` is pinned, the
    /// compiler makes a masked store of a merge, which is very slow on AMD's processors.
    #[inline(always)]
    fn choose(self, chosen: LaneBits, a: &Chunk, b: &Chunk) -> Chunk {
        let ([a_low, a_high], [b_low, b_high]) = (halves(a), halves(&self.pin(*b)));
        // SAFETY: `self` proves that the processor has AVX2.
        unsafe {
            let bits = _mm256_set1_epi16(chosen as i16);
            let low = _mm256_sllv_epi32(bits, _mm256_setr_epi32(15, 14, 13, 12, 11, 10, 9, 8));
            let high = _mm256_sllv_epi32(bits, _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0));
            Chunk(cast([
                _mm256_blendv_ps(b_low, a_low, cast(low)),
                _mm256_blendv_ps(b_high, a_high, cast(high)),
            ]))
        }
    }

    #[inline(always)]
    fn true_lanes(self, chunk: &Chunk) -> LaneBits {
        let [low, high] = halves(chunk);
        // SAFETY: `self` proves that the processor has AVX2.
        unsafe { (_mm256_movemask_ps(low) | _mm256_movemask_ps(high) << 8) as LaneBits }
    }

    #[inline(always)]
    fn columns(self, rows: &[[u32; 4]; LANES]) -> [Chunk; 4] {
        let low = self.transpose([
            self.join(rows[0], rows[4]),
            self.join(rows[1], rows[5]),
            self.join(rows[2], rows[6]),
            self.join(rows[3], rows[7]),
        ]);
        let high = self.transpose([
            self.join(rows[8], rows[12]),
            self.join(rows[9], rows[13]),
            self.join(rows[10], rows[14]),
            self.join(rows[11], rows[15]),
        ]);
        [
            Chunk(cast([low[0], high[0]])),
            Chunk(cast([low[1], high[1]])),
            Chunk(cast([low[2], high[2]])),
            Chunk(cast([low[3], high[3]])),
        ]
    }

    #[inline(always)]
    fn rows(self, [x, y, z, w]: &[Chunk; 4]) -> [[u32; 4]; LANES] {
        let (x, y, z, w) = (halves(x), halves(y), halves(z), halves(w));
        let mut rows = [[0; 4]; LANES];
        for half in 0..2 {
            let pairs = self.transpose([x[half], y[half], z[half], w[half]]);
            for (row, pair) in pairs.into_iter().enumerate() {
                [rows[half * 8 + row], rows[half * 8 + row + 4]] = cast::<_, [[u32; 4]; 2]>(pair);
            }
        }
        rows
    }
}
