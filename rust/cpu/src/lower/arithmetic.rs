//! The core instructions that work on each scalar alone.

use rspirv::dr::Instruction;
use spirv::Op as Spv;

use super::Lowering;
use crate::error::Result;
use crate::ir::Value;
use crate::ops::Alu::{self, *};
use crate::ops::Double;

/// The operation that an instruction of two operands is, exactly.
fn binary(opcode: Spv) -> Option<Alu> {
    Some(match opcode {
        Spv::IAdd => IAdd,
        Spv::ISub => ISub,
        Spv::IMul => IMul,
        Spv::UDiv => UDiv,
        Spv::SDiv => SDiv,
        Spv::UMod => URem,
        Spv::SRem => SRem,
        Spv::SMod => SMod,
        Spv::FAdd => FAdd,
        Spv::FSub => FSub,
        Spv::FMul | Spv::VectorTimesScalar | Spv::MatrixTimesScalar => FMul,
        Spv::FDiv => FDiv,
        Spv::FRem => FRem,
        Spv::FMod => FMod,
        Spv::ShiftLeftLogical => Shl,
        Spv::ShiftRightLogical => UShr,
        Spv::ShiftRightArithmetic => SShr,
        Spv::BitwiseAnd | Spv::LogicalAnd => And,
        Spv::BitwiseOr | Spv::LogicalOr => Or,
        Spv::BitwiseXor | Spv::LogicalNotEqual => Xor,
        Spv::IEqual | Spv::LogicalEqual => IEqual,
        Spv::INotEqual => INotEqual,
        Spv::ULessThan => ULess,
        Spv::ULessThanEqual => ULessEqual,
        Spv::SLessThan => SLess,
        Spv::SLessThanEqual => SLessEqual,
        Spv::FOrdEqual => FEqual,
        Spv::FUnordNotEqual => FNotEqual,
        Spv::FOrdLessThan => FLess,
        Spv::FOrdLessThanEqual => FLessEqual,
        _ => return None,
    })
}

impl Lowering<'_> {
    pub(super) fn arithmetic(&mut self, i: &Instruction) -> Result<bool> {
        let b = self.b;
        let unary = |alu| self.each(i, 0, |[x]| b.op(alu, [x]));
        let plain = |alu| self.each(i, 0, |[x, y]| b.op(alu, [x, y]));
        let swapped = |alu| self.each(i, 0, |[x, y]| b.op(alu, [y, x]));
        let negated = |truths: Vec<Value>| truths.into_iter().map(|x| b.not(x)).collect();
        let differs = |[x, y]: [Value; 2]| b.op(Or, [b.op(FLess, [x, y]), b.op(FLess, [y, x])]);
        let to_double = |op| self.each(i, 0, |[x]| b.double_op(op, &[x]));
        let gives_doubles = || self.result_type(i).is_ok_and(|ty| ty.holds_doubles());
        let parts = match i.class.opcode {
            Spv::UGreaterThan => swapped(ULess)?,
            Spv::UGreaterThanEqual => swapped(ULessEqual)?,
            Spv::SGreaterThan => swapped(SLess)?,
            Spv::SGreaterThanEqual => swapped(SLessEqual)?,
            Spv::FOrdGreaterThan => swapped(FLess)?,
            Spv::FOrdGreaterThanEqual => swapped(FLessEqual)?,
            Spv::FUnordLessThan => negated(swapped(FLessEqual)?),
            Spv::FUnordLessThanEqual => negated(swapped(FLess)?),
            Spv::FUnordGreaterThan => negated(plain(FLessEqual)?),
            Spv::FUnordGreaterThanEqual => negated(plain(FLess)?),
            Spv::FOrdNotEqual => self.each(i, 0, differs)?,
            Spv::FUnordEqual => negated(self.each(i, 0, differs)?),
            Spv::IsNan => self.each(i, 0, |[x]| b.op(FNotEqual, [x, x]))?,
            Spv::IsInf => unary(IsInfinite)?,
            Spv::Any => vec![b.fold(Or, self.parts(i, 0)?.iter().copied())],
            Spv::All => vec![b.fold(And, self.parts(i, 0)?.iter().copied())],
            Spv::Select => self.each(i, 0, |args: [_; 3]| b.op(Select, args))?,
            Spv::Not | Spv::LogicalNot => self.each(i, 0, |[x]| b.not(x))?,
            Spv::SNegate => self.each(i, 0, |[x]| b.op(ISub, [b.word(0), x]))?,
            Spv::FNegate => unary(FNegate)?,

            Spv::ConvertFToU => unary(FToU)?,
            Spv::ConvertFToS => unary(FToS)?,
            Spv::ConvertSToF if gives_doubles() => to_double(Double::FromInt)?,
            Spv::ConvertUToF if gives_doubles() => to_double(Double::FromUint)?,
            Spv::FConvert if gives_doubles() => to_double(Double::FromFloat)?,
            Spv::FConvert => to_double(Double::ToFloat)?,
            Spv::ConvertSToF => unary(SToF)?,
            Spv::ConvertUToF => unary(UToF)?,
            Spv::QuantizeToF16 => self.each(i, 0, |[x]| {
                let rounded = b.op(HalfToF, [b.op(FToHalf, [x])]);
                let subnormal = b.op(FLess, [b.op(FAbs, [rounded]), b.float(1.0 / 16384.0)]);
                b.op(Select, [subnormal, b.op(And, [x, b.float(-0.0)]), rounded])
            })?,

            Spv::BitCount => unary(BitCount)?,
            Spv::BitReverse => unary(BitReverse)?,
            Spv::BitFieldInsert => self.each(i, 0, |[base, new, offset, count]| {
                let field = b.op(Shl, [b.op(LowBits, [count]), offset]);
                let changed = b.op(Xor, [base, b.op(Shl, [new, offset])]);
                b.op(Xor, [base, b.op(And, [changed, field])])
            })?,
            Spv::BitFieldUExtract => self.each(i, 0, |[base, offset, count]| {
                b.op(And, [b.op(UShr, [base, offset]), b.op(LowBits, [count])])
            })?,
            Spv::BitFieldSExtract => self.each(i, 0, |[base, offset, count]| {
                let unused = b.op(ISub, [b.word(32), count]);
                let raised = b.op(Shl, [base, b.op(ISub, [unused, offset])]);
                b.op(
                    And,
                    [
                        b.op(SShr, [raised, unused]),
                        b.op(INotEqual, [count, b.word(0)]),
                    ],
                )
            })?,
            Spv::IAddCarry => {
                let carry =
                    |[x, y]: [_; 2]| b.op(And, [b.op(ULess, [b.op(IAdd, [x, y]), x]), b.word(1)]);
                [plain(IAdd)?, self.each(i, 0, carry)?].concat()
            }
            Spv::ISubBorrow => {
                let borrow = |[x, y]: [_; 2]| b.op(And, [b.op(ULess, [x, y]), b.word(1)]);
                [plain(ISub)?, self.each(i, 0, borrow)?].concat()
            }
            Spv::UMulExtended => [plain(IMul)?, plain(UMulHigh)?].concat(),
            Spv::SMulExtended => [plain(IMul)?, plain(SMulHigh)?].concat(),
            opcode => match binary(opcode) {
                Some(alu) => plain(alu)?,
                None => return Ok(false),
            },
        };
        self.define(i, parts)?;
        Ok(true)
    }
}
