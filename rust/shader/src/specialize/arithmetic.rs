//! The scalar operations that `OpSpecConstantOp` allows in a shader.

use half::f16;
use spirv::Op;

use crate::Scalar;

#[derive(Clone, Copy)]
pub struct Number {
    pub scalar: Scalar,
    /// Zero above the scalar's width.
    pub bits: u64,
}

impl Number {
    fn signed(self) -> i64 {
        self.scalar.sign_extend(self.bits)
    }

    fn float(self) -> f64 {
        match self.scalar {
            Scalar::Half => f16::from_bits(self.bits as u16).to_f64(),
            Scalar::Float => f32::from_bits(self.bits as u32).into(),
            _ => f64::from_bits(self.bits),
        }
    }
}

/// The result's bits, which the caller truncates, or `None` for an unknown operation. What SPIR-V
/// leaves undefined, such as division by zero, is zero.
pub fn apply(op: Op, result: Scalar, operands: &[Number]) -> Option<u64> {
    match *operands {
        [a] => unary(op, result, a),
        [a, b] => binary(op, a, b).or_else(|| compare(op, a, b).map(u64::from)),
        [condition, a, b] if op == Op::Select => Some(if condition.bits != 0 { a } else { b }.bits),
        _ => None,
    }
}

fn unary(op: Op, result: Scalar, a: Number) -> Option<u64> {
    Some(match op {
        Op::SConvert => a.signed().cast_unsigned(),
        Op::UConvert | Op::Bitcast => a.bits,
        Op::FConvert => float_bits(result, a.float()),
        Op::QuantizeToF16 => match f16::from_f64(a.float()) {
            small if small.to_f64().abs() < f16::MIN_POSITIVE.to_f64() => {
                float_bits(result, 0_f64.copysign(a.float()))
            }
            rounded => float_bits(result, rounded.to_f64()),
        },
        Op::SNegate => a.bits.wrapping_neg(),
        Op::Not => !a.bits,
        Op::LogicalNot => u64::from(a.bits == 0),
        _ => return None,
    })
}

fn float_bits(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        Scalar::Half => f16::from_f64(value).to_bits().into(),
        Scalar::Float => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

fn binary(op: Op, a: Number, b: Number) -> Option<u64> {
    let shift = u32::try_from(b.bits).unwrap_or(u32::MAX);
    let remainder = a.signed().checked_rem(b.signed());
    let result = match op {
        Op::IAdd => Some(a.bits.wrapping_add(b.bits)),
        Op::ISub => Some(a.bits.wrapping_sub(b.bits)),
        Op::IMul => Some(a.bits.wrapping_mul(b.bits)),
        Op::UDiv => a.bits.checked_div(b.bits),
        Op::UMod => a.bits.checked_rem(b.bits),
        Op::SDiv => a.signed().checked_div(b.signed()).map(i64::cast_unsigned),
        Op::SRem => remainder.map(i64::cast_unsigned),
        Op::SMod => remainder.map(|r| {
            let opposite_signs = r != 0 && (r < 0) != (b.signed() < 0);
            if opposite_signs { r + b.signed() } else { r }.cast_unsigned()
        }),
        Op::ShiftLeftLogical => a.bits.checked_shl(shift),
        Op::ShiftRightLogical => a.bits.checked_shr(shift),
        Op::ShiftRightArithmetic => a.signed().checked_shr(shift).map(i64::cast_unsigned),
        Op::BitwiseOr | Op::LogicalOr => Some(a.bits | b.bits),
        Op::BitwiseAnd | Op::LogicalAnd => Some(a.bits & b.bits),
        Op::BitwiseXor => Some(a.bits ^ b.bits),
        _ => return None,
    };
    Some(result.unwrap_or(0))
}

fn compare(op: Op, a: Number, b: Number) -> Option<bool> {
    Some(match op {
        Op::IEqual | Op::LogicalEqual => a.bits == b.bits,
        Op::INotEqual | Op::LogicalNotEqual => a.bits != b.bits,
        Op::ULessThan => a.bits < b.bits,
        Op::ULessThanEqual => a.bits <= b.bits,
        Op::UGreaterThan => a.bits > b.bits,
        Op::UGreaterThanEqual => a.bits >= b.bits,
        Op::SLessThan => a.signed() < b.signed(),
        Op::SLessThanEqual => a.signed() <= b.signed(),
        Op::SGreaterThan => a.signed() > b.signed(),
        Op::SGreaterThanEqual => a.signed() >= b.signed(),
        _ => return None,
    })
}
