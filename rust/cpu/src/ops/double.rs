//! Operations on doubles. A double is two words, low then high, and runs a lane at a time.

use super::Alu;
use crate::simd::Word;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Double {
    /// The float operation of this name, on doubles.
    Like(Alu),
    FromFloat,
    FromInt,
    FromUint,
    ToFloat,
}

pub enum Outcome {
    Word(u32),
    Double(f64),
}

impl Double {
    /// How many words the result takes; none if the operation has no form for doubles.
    pub fn result_words(self) -> Option<usize> {
        Some(match self.outcome([0; 6])? {
            Outcome::Word(_) => 1,
            Outcome::Double(_) => 2,
        })
    }

    pub fn apply(self, words: [u32; 6]) -> [u32; 2] {
        match self.outcome(words) {
            Some(Outcome::Word(word)) => [word, 0],
            Some(Outcome::Double(x)) => [x.to_bits() as u32, (x.to_bits() >> 32) as u32],
            None => [0; 2],
        }
    }

    fn outcome(self, words: [u32; 6]) -> Option<Outcome> {
        use Alu::*;
        let [a, b, c] = [0, 2, 4]
            .map(|low| f64::from_bits(u64::from(words[low]) | u64::from(words[low + 1]) << 32));
        let truth = |truth: bool| Some(Outcome::Word(truth.to_word()));
        Some(Outcome::Double(match self {
            Self::FromFloat => f32::from_bits(words[0]).into(),
            Self::FromInt => (words[0] as i32).into(),
            Self::FromUint => words[0].into(),
            Self::ToFloat => return Some(Outcome::Word((a as f32).to_bits())),
            Self::Like(alu) => match alu {
                FAdd => a + b,
                FSub => a - b,
                FMul | PreciseMul => a * b,
                FDiv => a / b,
                FMod => a - b * (a / b).floor(),
                FRem => a % b,
                FMulAdd => a.mul_add(b, c),
                FNegate => -a,
                FAbs => a.abs(),
                FSign => f64::from(i8::from(a > 0.0) - i8::from(a < 0.0)),
                FMin => a.min(b),
                FMax => a.max(b),
                FClamp => a.max(b).min(c),
                FMix => a * (1.0 - c) + b * c,
                Floor => a.floor(),
                Ceil => a.ceil(),
                Trunc => a.trunc(),
                RoundEven => a.round_ties_even(),
                Fract => a - a.floor(),
                Sqrt => a.sqrt(),
                InverseSqrt => 1.0 / a.sqrt(),
                Ldexp => scale(a, b as i32),
                Significand => scale(a, -exponent(a)),
                Exponent => return Some(Outcome::Word(exponent(a) as u32)),
                FToS => return Some(Outcome::Word(a as i32 as u32)),
                FToU => return Some(Outcome::Word(a as u32)),
                FEqual => return truth(a == b),
                FNotEqual => return truth(a != b),
                FLess => return truth(a < b),
                FLessEqual => return truth(a <= b),
                IsInfinite => return truth(a.is_infinite()),
                _ => return None,
            },
        }))
    }
}

fn scale(x: f64, exponent: i32) -> f64 {
    let power = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    let exponent = exponent.clamp(-2044, 2044);
    x * power(exponent / 2) * power(exponent - exponent / 2)
}

/// The exponent that leaves a significand from 0.5 up to 1.
fn exponent(x: f64) -> i32 {
    if x.is_subnormal() {
        exponent(scale(x, 64)) - 64
    } else if x.is_normal() {
        (x.to_bits() >> 52 & 0x7ff) as i32 - 1022
    } else {
        0
    }
}
