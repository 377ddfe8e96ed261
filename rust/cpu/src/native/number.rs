//! As `number.glslinc`: arithmetic on words that hold a uint, an int or a float.

pub const UINT: u32 = 0;
pub const INT: u32 = 1;
pub const FLOAT: u32 = 2;

pub const SUM: u32 = 0;
pub const MIN: u32 = 1;
pub const MAX: u32 = 2;
pub const COUNT: u32 = 3;

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = f32::INFINITY.to_bits();

/// A uint that is ordered as the number is.
#[inline(always)]
pub fn ordered(kind: u32, word: u32) -> u32 {
    match kind {
        FLOAT => word ^ ((word.cast_signed() >> 31).cast_unsigned() | SIGN),
        INT => word ^ SIGN,
        _ => word,
    }
}

pub struct Combiner<const KIND: u32, const OPERATION: u32>;

impl<const KIND: u32, const OPERATION: u32> Combiner<KIND, OPERATION> {
    pub const IDENTITY: u32 = match (OPERATION, KIND) {
        (MIN, FLOAT) => INFINITY,
        (MIN, INT) => !SIGN,
        (MIN, _) => !0,
        (MAX, FLOAT) => INFINITY | SIGN,
        (MAX, INT) => SIGN,
        _ => 0,
    };

    /// What a word of the input adds to the result.
    #[inline(always)]
    pub fn operand(word: u32) -> u32 {
        match (OPERATION, KIND) {
            (COUNT, FLOAT) => u32::from(word & !SIGN != 0),
            (COUNT, _) => u32::from(word != 0),
            (MIN | MAX, FLOAT) if word & !SIGN > INFINITY => Self::IDENTITY,
            _ => word,
        }
    }

    #[inline(always)]
    pub fn combine(a: u32, b: u32) -> u32 {
        match (OPERATION, KIND) {
            (MIN, _) if ordered(KIND, b) < ordered(KIND, a) => b,
            (MAX, _) if ordered(KIND, b) > ordered(KIND, a) => b,
            (MIN | MAX, _) => a,
            (SUM, FLOAT) => (f32::from_bits(a) + f32::from_bits(b)).to_bits(),
            _ => a.wrapping_add(b),
        }
    }

    #[inline(always)]
    pub fn total(words: &[u32]) -> u32 {
        words.iter().copied().fold(Self::IDENTITY, Self::combine)
    }

    /// Replaces each word with the sum of `sum` and the words before it; gives the sum of all.
    #[inline(always)]
    pub fn sum_up(mut sum: u32, words: &mut [u32], inclusive: bool) -> u32 {
        for word in words {
            let next = Self::combine(sum, *word);
            *word = if inclusive { next } else { sum };
            sum = next;
        }
        sum
    }
}
