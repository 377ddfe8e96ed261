//! Constant folding and the identities that give the same result more cheaply.

use smallvec::smallvec;

use super::{Value, ValueList, Values};
use crate::ops::Alu;

pub enum Simplified {
    Value(Value),
    Operation(Alu, ValueList),
}

pub fn simplify(values: &mut Values, alu: Alu, args: &[Value]) -> Simplified {
    use Alu::*;
    use Simplified::{Operation, Value as Same};
    const ONE: u32 = 1f32.to_bits();

    let mut args = ValueList::from_slice(args);
    if alu.commutes() {
        args.sort_by_key(|&arg| (values.bits(arg).is_some(), arg));
    }
    let bits = [0, 1, 2].map(|n| args.get(n).map_or(Some(0), |&arg| values.bits(arg)));
    if let [Some(a), Some(b), Some(c)] = bits {
        return Same(values.constant(alu.function()([a, b, c])));
    }
    match (alu, &args[..], bits[1]) {
        (Select, &[condition, a, b], _) => match bits {
            [Some(0), ..] => Same(b),
            [Some(_), ..] => Same(a),
            [_, Some(u32::MAX), Some(0)] => Same(condition),
            _ if a == b => Same(a),
            _ => Operation(alu, args),
        },
        (IAdd | ISub | Or | Xor | Shl | UShr | SShr, &[a, _], Some(0))
        | (IMul | UDiv | SDiv, &[a, _], Some(1))
        | (And, &[a, _], Some(u32::MAX))
        | (FMul | FDiv, &[a, _], Some(ONE))
        | (IMul | And, &[_, a], Some(0))
        | (Or, &[_, a], Some(u32::MAX)) => Same(a),
        (UDiv | URem | SDiv | SMod, &[a, _], Some(b)) if b.is_power_of_two() && b < 1 << 31 => {
            let (alu, b) = match alu {
                UDiv => (UShr, b.ilog2()),
                SDiv => (SDivByPowerOfTwo, b.ilog2()),
                _ => (And, b - 1),
            };
            let b = values.constant(b);
            simplify(values, alu, &[a, b])
        }
        (FDiv, &[a, _], Some(b)) if b << 9 == 0 && f32::from_bits(b).recip().is_normal() => {
            let reciprocal = values.constant(f32::from_bits(b).recip().to_bits());
            Operation(FMul, smallvec![a, reciprocal])
        }
        _ => Operation(alu, args),
    }
}
