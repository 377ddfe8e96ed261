//! Subgroup operations, from three primitives: a ballot, a shuffle and a scan.

use rspirv::dr::{Instruction, Operand};
use spirv::{GroupOperation, Op as Spv};

use super::Lowering;
use super::operands::Operands;
use crate::SUBGROUP_SIZE;
use crate::error::{Result, feature};
use crate::ir::{Op, Scan, ScanKind, Value};
use crate::ops::Alu::{self, *};

fn combiner(opcode: Spv) -> Option<Alu> {
    Some(match opcode {
        Spv::GroupNonUniformIAdd => IAdd,
        Spv::GroupNonUniformIMul => IMul,
        Spv::GroupNonUniformFAdd => FAdd,
        Spv::GroupNonUniformFMul => FMul,
        Spv::GroupNonUniformSMin => SMin,
        Spv::GroupNonUniformSMax => SMax,
        Spv::GroupNonUniformUMin => UMin,
        Spv::GroupNonUniformUMax => UMax,
        Spv::GroupNonUniformFMin => FMin,
        Spv::GroupNonUniformFMax => FMax,
        Spv::GroupNonUniformBitwiseAnd | Spv::GroupNonUniformLogicalAnd => And,
        Spv::GroupNonUniformBitwiseOr | Spv::GroupNonUniformLogicalOr => Or,
        Spv::GroupNonUniformBitwiseXor | Spv::GroupNonUniformLogicalXor => Xor,
        _ => return None,
    })
}

fn identity(combine: Alu, is_double: bool) -> [u32; 2] {
    let float = |x: f64| match is_double {
        true => [x.to_bits() as u32, (x.to_bits() >> 32) as u32],
        false => [(x as f32).to_bits(), 0],
    };
    match combine {
        FMul => float(1.0),
        FMin => float(f64::INFINITY),
        FMax => float(f64::NEG_INFINITY),
        IMul => [1, 0],
        SMin => [i32::MAX as u32, 0],
        SMax => [i32::MIN as u32, 0],
        UMin | And => [u32::MAX, 0],
        _ => [0, 0],
    }
}

impl Lowering<'_> {
    pub(super) fn subgroup(&mut self, i: &Instruction) -> Result<bool> {
        if !i.class.opname.starts_with("GroupNonUniform") {
            return Ok(false);
        }
        if !self.layout.follows_workgroups {
            return Err(i.invalid());
        }
        let b = self.b;
        let (zero, lane) = (b.word(0), self.subgroup_lane());
        let ballot = |condition| b.emit(Op::Ballot, &[condition], 1)[0];
        let none = |condition| b.op(IEqual, [ballot(condition), zero]);
        let first_lane = || b.op(LowestBit, [ballot(b.word(u32::MAX))]);
        let shuffle = |from| self.each(i, 1, |[x]| self.shuffled(x, from));
        let relative = |alu| shuffle(b.op(alu, [lane, self.scalar(i, 2)?]));
        let bits = |operand, count| {
            self.vector::<4>(i, operand)
                .map(|v| b.op(And, [v[0], b.op(LowBits, [count])]))
        };
        let all_bits = |operand| bits(operand, b.word(SUBGROUP_SIZE));
        let has_bit = |bits, n| {
            b.op(
                INotEqual,
                [b.op(And, [b.op(UShr, [bits, n]), b.word(1)]), zero],
            )
        };
        let parts = match i.class.opcode {
            Spv::GroupNonUniformElect => vec![b.op(IEqual, [lane, first_lane()])],
            Spv::GroupNonUniformAll => vec![none(b.not(self.scalar(i, 1)?))],
            Spv::GroupNonUniformAny => vec![b.not(none(self.scalar(i, 1)?))],
            Spv::GroupNonUniformAllEqual => {
                let compare = if self.data(i, 1)?.ty.is_float() {
                    FNotEqual
                } else {
                    INotEqual
                };
                let first = first_lane();
                let differs = self.each(i, 1, |[x]| b.op(compare, [x, self.shuffled(x, first)]))?;
                vec![none(b.fold(Or, differs))]
            }
            Spv::GroupNonUniformBallot => vec![ballot(self.scalar(i, 1)?), zero, zero, zero],
            Spv::GroupNonUniformInverseBallot => vec![has_bit(all_bits(1)?, lane)],
            Spv::GroupNonUniformBallotBitExtract => vec![has_bit(all_bits(1)?, self.scalar(i, 2)?)],
            Spv::GroupNonUniformBallotBitCount => {
                let counted = match self.scan_kind(i)? {
                    ScanKind::Reduce(_) => b.word(SUBGROUP_SIZE),
                    ScanKind::Inclusive => b.op(IAdd, [lane, b.word(1)]),
                    ScanKind::Exclusive => lane,
                };
                vec![b.op(BitCount, [bits(2, counted)?])]
            }
            Spv::GroupNonUniformBallotFindLSB => vec![b.op(LowestBit, [all_bits(1)?])],
            Spv::GroupNonUniformBallotFindMSB => vec![b.op(HighestBit, [all_bits(1)?])],
            Spv::GroupNonUniformBroadcastFirst => shuffle(first_lane())?,
            Spv::GroupNonUniformBroadcast | Spv::GroupNonUniformShuffle => {
                shuffle(self.scalar(i, 2)?)?
            }
            Spv::GroupNonUniformShuffleXor => relative(Xor)?,
            Spv::GroupNonUniformShuffleUp => relative(ISub)?,
            Spv::GroupNonUniformShuffleDown => relative(IAdd)?,
            Spv::GroupNonUniformQuadBroadcast => {
                shuffle(b.op(IAdd, [b.op(And, [lane, b.word(!3)]), self.scalar(i, 2)?]))?
            }
            Spv::GroupNonUniformQuadSwap => {
                shuffle(b.op(Xor, [lane, b.word(self.literal(i, 2)? % 3 + 1)]))?
            }
            opcode => {
                let Some(combine) = combiner(opcode) else {
                    return Ok(false);
                };
                let kind = self.scan_kind(i)?;
                self.each(i, 2, |[x]| {
                    let words = b.words(&[x]);
                    let scan = Scan {
                        combine,
                        identity: identity(combine, words.len() == 2),
                        kind,
                    };
                    match b.emit(Op::Scan(scan), &words, words.len())[..] {
                        [low, high] => b.double([low, high]),
                        ref word => word[0],
                    }
                })?
            }
        };
        self.define(i, parts)?;
        Ok(true)
    }

    fn shuffled(&self, value: Value, from: Value) -> Value {
        let shuffle = |word| self.b.emit(Op::Shuffle, &[word, from], 1)[0];
        match self.b.halves(value) {
            Some(halves) => self.b.double(halves.map(shuffle)),
            None => shuffle(value),
        }
    }

    fn scan_kind(&self, i: &Instruction) -> Result<ScanKind> {
        let Some(Operand::GroupOperation(operation)) = i.operands.get(1) else {
            return Err(i.invalid());
        };
        Ok(match operation {
            GroupOperation::Reduce => ScanKind::Reduce(SUBGROUP_SIZE as u8),
            GroupOperation::InclusiveScan => ScanKind::Inclusive,
            GroupOperation::ExclusiveScan => ScanKind::Exclusive,
            GroupOperation::ClusteredReduce => {
                ScanKind::Reduce(self.literal(i, 3)?.clamp(1, SUBGROUP_SIZE) as u8)
            }
            other => return Err(feature(format!("the subgroup operation {other:?}"))),
        })
    }
}
