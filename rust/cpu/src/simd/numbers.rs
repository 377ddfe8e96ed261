//! Chunks as numbers with operators, for arithmetic that is written by hand. Code that uses them
//! must be inlined into a function with the instruction set's features, so it has no closures.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub};

use super::{Chunk, Simd, Word};

#[derive(Clone, Copy)]
pub struct Floats<S>(pub S, pub Chunk);

/// They wrap round. A comparison gives -1 for true.
#[derive(Clone, Copy)]
pub struct Ints<S>(pub S, pub Chunk);

macro_rules! operators {
    ($type:ident, $lane:ident, $get:ident; $($trait:ident $method:ident $scalar:ident),*) => {$(
        impl<S: Simd> $trait for $type<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, lanes!(self.0, lane => self.1.$get(lane).$scalar(other.1.$get(lane))))
            }
        }

        impl<S: Simd> $trait<$lane> for $type<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: $lane) -> Self {
                self.$method(Self::all(self.0, other))
            }
        }
    )*

        impl<S: Simd> $type<S> {
            #[inline(always)]
            pub fn all(simd: S, value: $lane) -> Self {
                Self(simd, Chunk::splat(value.to_word()))
            }

            /// `other` where the sign bit of `choice` is set.
            #[inline(always)]
            pub fn unless(self, choice: Ints<S>, other: Self) -> Self {
                Self(self.0, choice.1.select(self.0, other.1, self.1))
            }

            #[inline(always)]
            pub fn max(self, other: Self) -> Self {
                let (a, b) = (self.1, other.1);
                Self(self.0, lanes!(self.0, lane => if a.$get(lane) > b.$get(lane) { a.$get(lane) } else { b.$get(lane) }))
            }
        }
    };
}
operators!(Floats, f32, float; Add add add, Sub sub sub, Mul mul mul);
operators!(Ints, i32, int; Add add wrapping_add, Sub sub wrapping_sub, Mul mul wrapping_mul,
    BitAnd bitand bitand, BitOr bitor bitor, BitXor bitxor bitxor);

impl<S: Simd> Sub<Floats<S>> for f32 {
    type Output = Floats<S>;

    #[inline(always)]
    fn sub(self, other: Floats<S>) -> Floats<S> {
        Floats::all(other.0, self) - other
    }
}

impl<S: Simd> Floats<S> {
    /// `self * factor + rest`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, rest: Self) -> Self {
        let (a, b, c) = (self.1, factor.1, rest.1);
        Self(
            self.0,
            lanes!(self.0, lane => S::mul_add(a.float(lane), b.float(lane), c.float(lane))),
        )
    }

    /// `self - other * other`.
    #[inline(always)]
    pub fn less_square(self, other: Self) -> Self {
        let (a, b) = (self.1, other.1);
        Self(
            self.0,
            lanes!(self.0, lane => S::mul_add(-b.float(lane), b.float(lane), a.float(lane))),
        )
    }

    #[inline(always)]
    pub fn over(self, other: Self) -> Self {
        Self(
            self.0,
            lanes!(self.0, lane => self.1.float(lane) / other.1.float(lane)),
        )
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, lanes!(self.0, lane => self.1.float(lane).sqrt()))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        let (a, b) = (self.1, other.1);
        Self(
            self.0,
            lanes!(self.0, lane => if a.float(lane) < b.float(lane) { a.float(lane) } else { b.float(lane) }),
        )
    }

    #[inline(always)]
    pub fn is_below(self, other: Self) -> Ints<S> {
        Ints(
            self.0,
            lanes!(self.0, lane => self.1.float(lane) < other.1.float(lane)),
        )
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        (self.bits() & i32::MAX).as_bits()
    }

    /// Negated where the sign bit of `choice` is set.
    #[inline(always)]
    pub fn flipped(self, choice: Ints<S>) -> Self {
        let (a, b) = (self.1, choice.1);
        Self(self.0, lanes!(self.0, lane => a[lane] ^ b[lane] & 1 << 31))
    }

    #[inline(always)]
    pub fn truncated(self) -> Ints<S> {
        Ints(self.0, self.0.truncate(&self.1))
    }

    #[inline(always)]
    pub fn bits(self) -> Ints<S> {
        Ints(self.0, self.1)
    }
}

impl<S: Simd> Ints<S> {
    #[inline(always)]
    pub fn to_floats(self) -> Floats<S> {
        Floats(self.0, lanes!(self.0, lane => self.1.int(lane) as f32))
    }

    /// The floats that have these bits.
    #[inline(always)]
    pub fn as_bits(self) -> Floats<S> {
        Floats(self.0, self.1)
    }

    /// As [`Simd::look_up`].
    #[inline(always)]
    pub fn index_into<const ROWS: usize>(self, table: &[[u32; 8]; ROWS]) -> Self {
        Self(self.0, self.0.look_up(table, &self.1))
    }
}

impl<S: Simd> Not for Ints<S> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ -1
    }
}

impl<S: Simd> Shl<u32> for Ints<S> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, places: u32) -> Self {
        Self(self.0, lanes!(self.0, lane => self.1[lane] << places))
    }
}

impl<S: Simd> Shl for Ints<S> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, places: Self) -> Self {
        Self(
            self.0,
            lanes!(self.0, lane => self.1[lane].wrapping_shl(places.1[lane])),
        )
    }
}

impl<S: Simd> Shr<u32> for Ints<S> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, places: u32) -> Self {
        Self(self.0, lanes!(self.0, lane => self.1.int(lane) >> places))
    }
}
