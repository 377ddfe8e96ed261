//! Functions of one lane with no branch and no library call, so that a loop over them vectorises.
//! Each reduces its argument to a short range, where a few terms of the Taylor series are enough.

use std::f32::consts::{FRAC_1_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

use crate::simd::Simd;

const SIGN: u32 = 1 << 31;
/// Adding it to a small number rounds that to an integer, and leaves the integer in the low bits.
const ROUNDER: f32 = 12_582_912.0;
const DOUBLE_ROUNDER: f64 = 6_755_399_441_055_744.0;

/// The coefficients run from the highest power down.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    let mut term = 1;
    while term < N {
        sum = S::mul_add(sum, x, coefficients[term]);
        term += 1;
    }
    sum
}

/// Unlike `f32::clamp` this is two instructions. NaN stays NaN.
#[inline(always)]
fn limit(x: f32, low: f32, high: f32) -> f32 {
    let x = if x < low { low } else { x };
    if x > high { high } else { x }
}

/// `sin(x - turns * PI)`, negated if `parity` is odd; the difference must be within PI / 2.
#[inline(always)]
fn reduced_sin<S: Simd>(x: f32, turns: f32, parity: u32) -> f32 {
    let r = if S::FUSES {
        const REST: f32 = (std::f64::consts::PI - PI as f64) as f32;
        (-turns).mul_add(REST, (-turns).mul_add(PI, x))
    } else {
        (f64::from(x) - f64::from(turns) * std::f64::consts::PI) as f32
    };
    // The first coefficient is a little off 1 / 11!, so that sin(PI / 2) reaches one.
    let series = [
        -1.0 / 41_500_000.0,
        1.0 / 362_880.0,
        -1.0 / 5040.0,
        1.0 / 120.0,
        -1.0 / 6.0,
    ];
    let square = r * r;
    let sine = S::mul_add(polynomial::<S, 5>(square, series) * square, r, r);
    f32::from_bits(limit(sine, -1.0, 1.0).to_bits() ^ (parity << 31))
}

#[inline(always)]
pub fn sin<S: Simd>(x: f32) -> f32 {
    let rounded = S::mul_add(x, FRAC_1_PI, ROUNDER);
    reduced_sin::<S>(x, rounded - ROUNDER, rounded.to_bits())
}

#[inline(always)]
pub fn cos<S: Simd>(x: f32) -> f32 {
    let rounded = S::mul_add(x, FRAC_1_PI, 0.5) + ROUNDER;
    reduced_sin::<S>(x, rounded - ROUNDER - 0.5, rounded.to_bits())
}

#[inline(always)]
pub fn atan2<S: Simd>(y: f32, x: f32) -> f32 {
    let steep = y.abs() > x.abs();
    let (small, large) = if steep {
        (x.abs(), y.abs())
    } else {
        (y.abs(), x.abs())
    };
    // Past tan(PI / 8), measure from the diagonal.
    let diagonal = small > large * (SQRT_2 - 1.0);
    let numerator = if diagonal { small - large } else { small };
    let denominator = if diagonal { small + large } else { large };
    let t = numerator / if denominator == 0.0 { 1.0 } else { denominator };
    let series = [
        -1.0 / 15.0,
        1.0 / 13.0,
        -1.0 / 11.0,
        1.0 / 9.0,
        -1.0 / 7.0,
        1.0 / 5.0,
        -1.0 / 3.0,
    ];
    let angle = S::mul_add(polynomial::<S, 7>(t * t, series) * (t * t), t, t);
    let angle = if diagonal { angle + FRAC_PI_4 } else { angle };
    let angle = if steep { FRAC_PI_2 - angle } else { angle };
    let angle = if x < 0.0 { PI - angle } else { angle };
    angle.copysign(y)
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits((exponent.wrapping_add(127) as u32) << 23)
}

/// `x * 2^exponent` for an exponent within 252 of zero, in two steps so that neither overflows.
#[inline(always)]
fn scale_near(x: f32, exponent: i32) -> f32 {
    let half = exponent >> 1;
    x * power_of_two(half) * power_of_two(exponent.wrapping_sub(half))
}

#[inline(always)]
pub fn scale(x: f32, exponent: i32) -> f32 {
    scale_near(x, exponent.clamp(-252, 252))
}

/// `e^r * 2^n`, where `r` is within ln(2) / 2 and `rounded` is `n + ROUNDER`.
#[inline(always)]
fn reduced_exp<S: Simd>(r: f32, rounded: f32) -> f32 {
    let series = [
        1.0 / 5040.0,
        1.0 / 720.0,
        1.0 / 120.0,
        1.0 / 24.0,
        1.0 / 6.0,
        0.5,
        1.0,
        1.0,
    ];
    let exponent = rounded.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    scale_near(polynomial::<S, 8>(r, series), exponent)
}

#[inline(always)]
pub fn exp2<S: Simd>(x: f32) -> f32 {
    let x = limit(x, -200.0, 200.0);
    let rounded = x + ROUNDER;
    reduced_exp::<S>((x - (rounded - ROUNDER)) * LN_2, rounded)
}

#[inline(always)]
pub fn exp<S: Simd>(x: f32) -> f32 {
    // With its low bits clear, this part of ln(2) multiplies exactly.
    const HIGH: f32 = f32::from_bits(LN_2.to_bits() & !0xfff);
    const REST: f32 = (std::f64::consts::LN_2 - HIGH as f64) as f32;
    let x = limit(x, -140.0, 140.0);
    let rounded = S::mul_add(x, LOG2_E, ROUNDER);
    let minus_n = ROUNDER - rounded;
    reduced_exp::<S>(
        S::mul_add(minus_n, REST, S::mul_add(minus_n, HIGH, x)),
        rounded,
    )
}

/// The bits of `x` made normal, and the power of two that it was multiplied by to make it so.
#[inline(always)]
fn normalised(x: f32) -> (u32, i32) {
    let subnormal = x.abs() < f32::MIN_POSITIVE;
    let factor = if subnormal { 16_777_216.0 } else { 1.0 };
    ((x * factor).to_bits(), if subnormal { 24 } else { 0 })
}

#[inline(always)]
pub fn log2<S: Simd>(x: f32) -> f32 {
    let (bits, boost) = normalised(x);
    let exponent = (bits.wrapping_sub((SQRT_2 / 2.0).to_bits()) as i32) >> 23;
    let m = f32::from_bits(bits.wrapping_sub((exponent as u32) << 23));
    // ln(m) = 2 atanh(s)
    let s = (m - 1.0) / (m + 1.0);
    const K: f32 = 2.0 * LOG2_E;
    let series = polynomial::<S, 5>(s * s, [K / 9.0, K / 7.0, K / 5.0, K / 3.0, K]);
    let log = S::mul_add(series, s, (exponent - boost) as f32);
    let log = if x < f32::INFINITY { log } else { x };
    let log = if x < 0.0 { f32::NAN } else { log };
    if x == 0.0 { f32::NEG_INFINITY } else { log }
}

/// GLSL's `frexp`.
#[inline(always)]
pub fn split_exponent(x: f32) -> (f32, i32) {
    let (bits, boost) = normalised(x);
    let significand = f32::from_bits(bits & 0x807f_ffff | 0.5f32.to_bits());
    let exponent = (bits >> 23 & 0xff) as i32 - 126 - boost;
    if x == 0.0 || !x.is_finite() {
        (x, 0)
    } else {
        (significand, exponent)
    }
}

/// No instruction set divides integers in lanes, but a double holds their quotient well enough.
#[inline(always)]
fn quotient(a: f64, b: f64) -> u32 {
    let bits = ((a / b).trunc() + DOUBLE_ROUNDER).to_bits() as u32;
    if b == 0.0 { u32::MAX } else { bits }
}

#[inline(always)]
pub fn unsigned_quotient(a: u32, b: u32) -> u32 {
    quotient(a.into(), b.into())
}

#[inline(always)]
pub fn signed_quotient(a: i32, b: i32) -> i32 {
    quotient(a.into(), b.into()) as i32
}

#[inline(always)]
pub fn signed_remainder(a: i32, b: i32) -> i32 {
    a.wrapping_sub(signed_quotient(a, b).wrapping_mul(b))
}

/// The remainder that has the divisor's sign.
#[inline(always)]
pub fn signed_modulo(a: i32, b: i32) -> i32 {
    let remainder = signed_remainder(a, b);
    if (remainder != 0) & (remainder ^ b < 0) {
        remainder.wrapping_add(b)
    } else {
        remainder
    }
}

/// `x as i32`, which the compiler does not vectorise.
#[inline(always)]
pub fn to_int(x: f32) -> i32 {
    const END: f32 = 2_147_483_648.0;
    let inside = if x.abs() < END { x } else { 0.0 };
    // SAFETY: `inside` is not NaN, and its magnitude is under 2^31.
    let int = unsafe { inside.to_int_unchecked::<i32>() };
    let int = if x >= END { i32::MAX } else { int };
    if x <= -END { i32::MIN } else { int }
}

#[inline(always)]
pub fn to_uint(x: f32) -> u32 {
    const HALF: f32 = 2_147_483_648.0;
    let high = x >= HALF;
    let low_bits = to_int(if high { x - HALF } else { x }).max(0) as u32;
    if high { low_bits | SIGN } else { low_bits }
}

/// The difference between the exponent biases of a float and a half, in a float's exponent field.
const REBIAS: u32 = (127 - 15) << 23;
const SMALLEST_NORMAL_HALF: f32 = 1.0 / 16384.0;

/// Reads the low sixteen bits.
#[inline(always)]
pub fn from_half(half: u32) -> f32 {
    let magnitude = half & 0x7fff;
    let normal = (magnitude << 13)
        + if magnitude >= 0x7c00 {
            2 * REBIAS
        } else {
            REBIAS
        };
    let subnormal = (magnitude as i32 as f32 * (SMALLEST_NORMAL_HALF / 1024.0)).to_bits();
    f32::from_bits(if magnitude < 0x400 { subnormal } else { normal } | (half << 16) & SIGN)
}

/// Rounds to the nearest half, ties to even.
#[inline(always)]
pub fn to_half(x: f32) -> u32 {
    let magnitude = x.abs();
    let bits = magnitude.to_bits();
    let normal = (bits
        .wrapping_sub(REBIAS)
        .wrapping_add(0xfff + (bits >> 13 & 1))
        >> 13)
        .min(0x7c00);
    // The last bit of a float near 0.5 is worth as much as that of a subnormal half.
    let subnormal = (magnitude + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let half = if magnitude < SMALLEST_NORMAL_HALF {
        subnormal
    } else {
        normal
    };
    (if x.is_nan() { 0x7e00 } else { half }) | (x.to_bits() & SIGN) >> 16
}
