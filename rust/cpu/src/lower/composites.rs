//! Constants, and the instructions that only rearrange scalars.

use std::ops::Range;

use rspirv::dr::{Instruction, Operand};
use spirv::Op as Spv;

use super::operands::Operands;
use super::types::Kind;
use super::{Data, Lowering};
use crate::error::Result;
use crate::ir::Value;
use crate::ops::Alu::{IEqual, Select};

impl Lowering<'_> {
    pub(super) fn composite(&mut self, i: &Instruction) -> Result<bool> {
        let b = self.b;
        let parts = match i.class.opcode {
            Spv::ConstantTrue => vec![b.word(u32::MAX)],
            Spv::Constant => match i.operands[..] {
                [Operand::LiteralBit64(bits)] => {
                    vec![b.double([b.word(bits as u32), b.word((bits >> 32) as u32)])]
                }
                _ => vec![b.word(i.number(0)?)],
            },
            Spv::ConstantFalse | Spv::ConstantNull | Spv::Undef => {
                let ty = self.result_type(i)?;
                ty.check_holdable()?;
                ty.assemble(b, &vec![b.word(0); ty.words as usize])?
            }
            Spv::ConstantComposite | Spv::CompositeConstruct => self.concatenate(i)?,
            Spv::CopyLogical => self.parts(i, 0)?.to_vec(),
            Spv::Bitcast => self
                .result_type(i)?
                .assemble(b, &b.words(&self.parts(i, 0)?))?,
            Spv::CompositeExtract => {
                let whole = self.data(i, 0)?;
                whole.parts[named_parts(i, 1, &whole)?].to_vec()
            }
            Spv::CompositeInsert => {
                let whole = self.data(i, 1)?;
                let mut parts = whole.parts.to_vec();
                parts.splice(
                    named_parts(i, 2, &whole)?,
                    self.parts(i, 0)?.iter().copied(),
                );
                parts
            }
            Spv::VectorShuffle => {
                let both = [self.parts(i, 0)?, self.parts(i, 1)?].concat();
                // An index past both vectors asks for an undefined component.
                let pick = |n| Ok(*both.get(i.number(n)? as usize).unwrap_or(&both[0]));
                (2..i.operands.len()).map(pick).collect::<Result<_>>()?
            }
            Spv::VectorExtractDynamic => {
                let (vector, index) = (self.parts(i, 0)?, self.scalar(i, 1)?);
                let pick = |other, (n, &part)| {
                    b.op(Select, [b.op(IEqual, [index, b.word(n)]), part, other])
                };
                vec![(0..).zip(vector.iter()).fold(b.word(0), pick)]
            }
            Spv::VectorInsertDynamic => {
                let (new, index) = (self.scalar(i, 1)?, self.scalar(i, 2)?);
                let pick = |(n, &old)| b.op(Select, [b.op(IEqual, [index, b.word(n)]), new, old]);
                (0..).zip(self.parts(i, 0)?.iter()).map(pick).collect()
            }
            _ => return Ok(false),
        };
        self.define(i, parts)?;
        Ok(true)
    }

    fn concatenate(&self, i: &Instruction) -> Result<Vec<Value>> {
        let ty = self.result_type(i)?;
        ty.check_holdable()?;
        let mut parts = Vec::new();
        for operand in 0..i.operands.len() {
            parts.extend_from_slice(&self.parts(i, operand)?);
            if parts.len() > ty.parts as usize {
                return Err(i.invalid());
            }
        }
        Ok(parts)
    }
}

/// The scalars that the literal indices from operand `first` on pick out.
fn named_parts(i: &Instruction, first: usize, whole: &Data) -> Result<Range<usize>> {
    let (mut ty, mut start) = (&whole.ty, 0);
    for operand in first..i.operands.len() {
        let index = i.number(operand)?;
        match (&ty.kind, ty.elements()) {
            (Kind::Struct(members), _) if (index as usize) < members.len() => {
                start += members[..index as usize]
                    .iter()
                    .map(|m| m.ty.parts)
                    .sum::<u32>();
                ty = &members[index as usize].ty;
            }
            (_, Some((element, Some(length)))) if index < length => {
                start += index * element.parts;
                ty = element;
            }
            _ => return Err(i.invalid()),
        }
    }
    Ok(start as usize..(start + ty.parts) as usize)
}
