//! The operations on 32-bit words. One table serves constant folding and the vector routines.
//! None can panic: where SPIR-V leaves a result undefined, it is some fixed value.

use super::math;
use crate::simd::{Baseline, Simd, Word};

pub trait LaneOp {
    const ARITY: usize;
    const COMMUTES: bool;
    const CHAINS: bool;

    fn apply<S: Simd>(args: [u32; 3]) -> u32;
}

/// Turns an [`Alu`] known at run time into a type.
pub trait AluVisitor {
    type Output;
    fn visit<O: LaneOp>(self) -> Self::Output;
}

macro_rules! operations {
    ($($name:ident($($arg:ident: $type:ty),+) => $result:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Alu {
            $($name),*
        }

        impl Alu {
            pub fn visit<V: AluVisitor>(self, visitor: V) -> V::Output {
                match self {
                    $(Self::$name => {
                        struct $name;
                        impl LaneOp for $name {
                            const ARITY: usize = [$(stringify!($arg)),+].len();
                            const COMMUTES: bool = Alu::$name.commutes();
                            const CHAINS: bool = Alu::$name.chains();

                            #[inline(always)]
                            fn apply<S: Simd>([$($arg,)+ ..]: [u32; 3]) -> u32 {
                                $(let $arg = <$type>::from_word($arg);)+
                                Word::to_word($result)
                            }
                        }
                        visitor.visit::<$name>()
                    })*
                }
            }
        }
    };
}

operations! {
    Select(condition: bool, a: u32, b: u32) => if condition { a } else { b };
    And(a: u32, b: u32) => a & b;
    Or(a: u32, b: u32) => a | b;
    Xor(a: u32, b: u32) => a ^ b;
    Shl(a: u32, by: u32) => a.wrapping_shl(by);
    UShr(a: u32, by: u32) => a.wrapping_shr(by);
    SShr(a: i32, by: u32) => a.wrapping_shr(by);
    LowBits(count: u32) => if count >= 32 { u32::MAX } else { (1u32 << (count & 31)) - 1 };
    BitCount(a: u32) => a.count_ones();
    BitReverse(a: u32) => a.reverse_bits();
    LowestBit(a: u32) => if a == 0 { u32::MAX } else { a.trailing_zeros() };
    HighestBit(a: u32) => 31u32.wrapping_sub(a.leading_zeros());

    IAdd(a: u32, b: u32) => a.wrapping_add(b);
    ISub(a: u32, b: u32) => a.wrapping_sub(b);
    IMul(a: u32, b: u32) => a.wrapping_mul(b);
    UMulHigh(a: u32, b: u32) => ((u64::from(a) * u64::from(b)) >> 32) as u32;
    SMulHigh(a: i32, b: i32) => ((i64::from(a) * i64::from(b)) >> 32) as i32;
    UDiv(a: u32, b: u32) => math::unsigned_quotient(a, b);
    URem(a: u32, b: u32) => a.wrapping_sub(math::unsigned_quotient(a, b).wrapping_mul(b));
    SDiv(a: i32, b: i32) => math::signed_quotient(a, b);
    SRem(a: i32, b: i32) => math::signed_remainder(a, b);
    SMod(a: i32, b: i32) => math::signed_modulo(a, b);
    SDivByPowerOfTwo(a: i32, log: u32) => {
        let round_up = (a >> 31) & !(-1i32).wrapping_shl(log);
        a.wrapping_add(round_up).wrapping_shr(log)
    };
    SAbs(a: i32) => a.wrapping_abs();
    UMin(a: u32, b: u32) => a.min(b);
    UMax(a: u32, b: u32) => a.max(b);
    SMin(a: i32, b: i32) => a.min(b);
    SMax(a: i32, b: i32) => a.max(b);
    SClamp(a: i32, low: i32, high: i32) => a.max(low).min(high);
    IEqual(a: u32, b: u32) => a == b;
    INotEqual(a: u32, b: u32) => a != b;
    ULess(a: u32, b: u32) => a < b;
    ULessEqual(a: u32, b: u32) => a <= b;
    SLess(a: i32, b: i32) => a < b;
    SLessEqual(a: i32, b: i32) => a <= b;

    FAdd(a: f32, b: f32) => a + b;
    FSub(a: f32, b: f32) => a - b;
    FMul(a: f32, b: f32) => a * b;
    // A `precise` product, which no later pass fuses.
    PreciseMul(a: f32, b: f32) => a * b;
    FDiv(a: f32, b: f32) => a / b;
    FMod(a: f32, b: f32) => a - b * (a / b).floor();
    FRem(a: f32, b: f32) => a - b * (a / b).trunc();
    FNegate(a: f32) => -a;
    FAbs(a: f32) => a.abs();
    FSign(a: f32) => if a > 0.0 { 1.0 } else if a < 0.0 { -1.0 } else { 0.0f32 };
    FMin(a: f32, b: f32) => a.min(b);
    FMax(a: f32, b: f32) => a.max(b);
    FClamp(a: f32, low: f32, high: f32) => a.max(low).min(high);
    // This form gives each end exactly.
    FMix(a: f32, b: f32, t: f32) => S::mul_add(b, t, S::mul_add(-a, t, a));
    Floor(a: f32) => a.floor();
    Ceil(a: f32) => a.ceil();
    Trunc(a: f32) => a.trunc();
    RoundEven(a: f32) => a.round_ties_even();
    Fract(a: f32) => a - a.floor();
    Sqrt(a: f32) => a.sqrt();
    InverseSqrt(a: f32) => 1.0 / a.sqrt();
    Ldexp(a: f32, exponent: i32) => math::scale(a, exponent);
    Significand(a: f32) => math::split_exponent(a).0;
    Exponent(a: f32) => math::split_exponent(a).1;
    FEqual(a: f32, b: f32) => a == b;
    FNotEqual(a: f32, b: f32) => a != b;
    FLess(a: f32, b: f32) => a < b;
    FLessEqual(a: f32, b: f32) => a <= b;
    IsInfinite(a: f32) => a.abs() == f32::INFINITY;

    Sin(a: f32) => math::sin::<S>(a);
    Cos(a: f32) => math::cos::<S>(a);
    Atan2(y: f32, x: f32) => math::atan2::<S>(y, x);
    Exp(a: f32) => math::exp::<S>(a);
    Exp2(a: f32) => math::exp2::<S>(a);
    Log2(a: f32) => math::log2::<S>(a);

    SToF(a: i32) => a as f32;
    UToF(a: u32) => a as f32;
    FToS(a: f32) => math::to_int(a);
    FToU(a: f32) => math::to_uint(a);
    HalfToF(a: u32) => math::from_half(a);
    FToHalf(a: f32) => math::to_half(a);

    // Pairs that often meet; one link does both.
    FMulAdd(a: f32, b: f32, c: f32) => S::mul_add(a, b, c);
    FMulSub(a: f32, b: f32, c: f32) => S::mul_add(a, b, -c);
    FSubMul(a: f32, b: f32, c: f32) => S::mul_add(-a, b, c);
    ShlXor(a: u32, by: u32, c: u32) => a.wrapping_shl(by) ^ c;
    UShrXor(a: u32, by: u32, c: u32) => a.wrapping_shr(by) ^ c;
    SShrXor(a: i32, by: u32, c: i32) => a.wrapping_shr(by) ^ c;
}

impl Alu {
    /// The operation as a function of one lane, rounded as on a processor that fuses.
    pub fn function(self) -> fn([u32; 3]) -> u32 {
        struct Scalar;
        impl AluVisitor for Scalar {
            type Output = fn([u32; 3]) -> u32;
            fn visit<O: LaneOp>(self) -> Self::Output {
                O::apply::<Baseline<true>>
            }
        }
        self.visit(Scalar)
    }

    pub const fn commutes(self) -> bool {
        use Alu::*;
        matches!(
            self,
            And | Or | Xor | IAdd | IMul | IEqual | INotEqual | FAdd | FMul | FEqual | FNotEqual
        )
    }

    /// Whether it is short enough to be a link of a chain.
    pub const fn chains(self) -> bool {
        self.cost() <= 3
    }

    /// Roughly how many additions it is worth.
    pub const fn cost(self) -> usize {
        use Alu::*;
        match self {
            Sin | Cos | Atan2 | Exp | Exp2 | Log2 | UDiv | URem | SDiv | SRem | SMod => 8,
            FDiv | FMod | FRem | Sqrt | InverseSqrt | BitCount | BitReverse | LowestBit
            | HighestBit | HalfToF | FToHalf | Ldexp | Significand | Exponent | FToU => 3,
            _ => 1,
        }
    }

    /// The one operation that does `inner` and then `self`, where the inner result is the
    /// argument at `position`. It takes the inner arguments and then the remaining one.
    pub fn after(self, inner: Self, position: usize) -> Option<Self> {
        use Alu::*;
        Some(match (inner, self) {
            (FMul, FAdd) => FMulAdd,
            (FMul, FSub) if position == 0 => FMulSub,
            (FMul, FSub) => FSubMul,
            (Shl, Xor) => ShlXor,
            (UShr, Xor) => UShrXor,
            (SShr, Xor) => SShrXor,
            _ => return None,
        })
    }
}
