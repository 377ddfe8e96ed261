//! Copies a module's declarations, evaluating each specialization constant on the way.

use std::collections::HashMap;

use rspirv::dr::{Instruction, Operand};
use spirv::{Op, Word};

use super::arithmetic::{self, Number};
use crate::Scalar;
use crate::binary::{Header, MAX_BOUND};
use crate::error::{Result, ShaderError};
use crate::index::{Index, Operands, bad_operands};

/// How many parts of composites all expressions together may touch.
const MAX_WORK: usize = 1 << 18;
/// An instruction holds no more constituents.
const MAX_PARTS: u64 = 65_532;

pub fn literal_bits(constant: &Instruction) -> Option<u64> {
    match (constant.op(), constant.operands.as_slice()) {
        (Op::ConstantTrue | Op::SpecConstantTrue, _) => Some(1),
        (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull | Op::Undef, _) => Some(0),
        (Op::Constant | Op::SpecConstant, [Operand::LiteralBit32(bits)]) => Some((*bits).into()),
        (Op::Constant | Op::SpecConstant, [Operand::LiteralBit64(bits)]) => Some(*bits),
        _ => None,
    }
}

pub struct Folder<'a> {
    header: Header,
    index: &'a Index<'a>,
    output: Vec<Instruction>,
    /// Where in `output` each plain constant is.
    positions: HashMap<Word, usize>,
    work: usize,
}

impl<'a> Folder<'a> {
    pub fn new(header: Header, index: &'a Index<'a>) -> Self {
        Self {
            header,
            index,
            output: Vec::new(),
            positions: HashMap::new(),
            work: 0,
        }
    }

    /// `value` replaces the default of a scalar specialization constant.
    pub fn push(&mut self, instruction: &Instruction, value: Option<u64>) -> Result<()> {
        let ty = instruction.result_type.unwrap_or(0);
        let mut plain = match instruction.op() {
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => {
                let bits = value.or_else(|| literal_bits(instruction));
                self.number(ty, bits.ok_or_else(|| bad_operands(instruction))?)?
            }
            Op::SpecConstantComposite => composite(ty, instruction.ids()),
            Op::SpecConstantOp if instruction.result_id.is_none() => {
                return Err(bad_operands(instruction));
            }
            Op::SpecConstantOp => self.evaluate(ty, instruction)?,
            op if op.is_constant() && instruction.class.opname.starts_with("Spec") => {
                return Err(ShaderError::Unsupported(format!("Op{op:?}")));
            }
            _ => instruction.clone(),
        };
        plain.result_id = instruction.result_id;
        self.emit(plain);
        Ok(())
    }

    pub fn finish(self) -> Result<(Header, Vec<Instruction>)> {
        if self.header.bound > MAX_BOUND {
            return Err(ShaderError::malformed("it claims too many ids"));
        }
        Ok((self.header, self.output))
    }

    pub fn scalar(&self, id: Word) -> Result<Number> {
        let constant = self.constant(id)?;
        let scalar = self.index.scalar(constant.result_type.unwrap_or(0))?;
        let bits = literal_bits(constant).ok_or_else(|| bad_operands(constant))?;
        let bits = scalar.truncate(bits);
        Ok(Number { scalar, bits })
    }

    /// The constituents of a composite constant. Those of a null one are declared on demand.
    pub fn parts(&mut self, id: Word) -> Result<Vec<Word>> {
        let constant = self.constant(id)?;
        let parts: Vec<Word> = match constant.op() {
            Op::ConstantComposite => constant.ids().collect(),
            Op::ConstantNull | Op::Undef => {
                let types = self.part_types(constant.result_type.unwrap_or(0))?;
                let null = |ty| Instruction::new(Op::ConstantNull, Some(ty), None, Vec::new());
                types.into_iter().map(|t| self.declare(null(t))).collect()
            }
            _ => return Err(bad_operands(constant)),
        };
        self.spend(parts.len())?;
        Ok(parts)
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work > MAX_WORK {
            return Err(too_complex());
        }
        Ok(())
    }

    fn part_types(&self, ty: Word) -> Result<Vec<Word>> {
        let ty = self.index.get(ty)?;
        let count = match ty.op() {
            Op::TypeStruct => return Ok(ty.ids().collect()),
            Op::TypeVector | Op::TypeMatrix => self.index.components(ty)?.1.into(),
            Op::TypeArray => self.scalar(ty.id_at(1)?)?.bits,
            _ => return Err(bad_operands(ty)),
        };
        if count > MAX_PARTS {
            return Err(too_complex());
        }
        Ok(vec![ty.id_at(0)?; count as usize])
    }

    fn constant(&self, id: Word) -> Result<&Instruction> {
        let found = self.positions.get(&id).map(|&at| &self.output[at]);
        found.ok_or_else(|| ShaderError::malformed(format!("id {id} is not a constant")))
    }

    fn emit(&mut self, instruction: Instruction) {
        if instruction.op().is_constant() || instruction.op() == Op::Undef {
            self.positions.insert(instruction.id(), self.output.len());
        }
        self.output.push(instruction);
    }

    fn declare(&mut self, mut constant: Instruction) -> Word {
        let id = self.header.fresh_id();
        constant.result_id = Some(id);
        self.emit(constant);
        id
    }

    fn copy(&mut self, id: Word) -> Result<Instruction> {
        let copy = self.constant(id)?.clone();
        self.spend(copy.operands.len())?;
        Ok(copy)
    }

    fn number(&self, ty: Word, bits: u64) -> Result<Instruction> {
        let scalar = self.index.scalar(ty)?;
        let bits = scalar.truncate(bits);
        let (op, operand) = match scalar {
            Scalar::Bool if bits == 0 => (Op::ConstantFalse, None),
            Scalar::Bool => (Op::ConstantTrue, None),
            _ if scalar.size() == 8 => (Op::Constant, Some(Operand::LiteralBit64(bits))),
            _ if scalar.is_signed() => {
                let word = scalar.sign_extend(bits) as u32;
                (Op::Constant, Some(Operand::LiteralBit32(word)))
            }
            _ => (Op::Constant, Some(Operand::LiteralBit32(bits as u32))),
        };
        let operands = operand.into_iter().collect();
        Ok(Instruction::new(op, Some(ty), None, operands))
    }

    fn evaluate(&mut self, ty: Word, expression: &Instruction) -> Result<Instruction> {
        let bad = || bad_operands(expression);
        let Some(&Operand::LiteralSpecConstantOpInteger(op)) = expression.operands.first() else {
            return Err(bad());
        };
        let ids: Vec<Word> = expression.ids().collect();
        let literals = (1 + ids.len()..expression.operands.len())
            .map(|position| Ok(expression.literal_at(position)? as usize));
        match (op, ids.as_slice()) {
            (Op::CompositeExtract, &[mut part]) => {
                for position in literals {
                    part = *self.parts(part)?.get(position?).ok_or_else(bad)?;
                }
                self.copy(part)
            }
            (Op::CompositeInsert, &[mut part, mut whole]) => {
                let mut path = Vec::new();
                for position in literals {
                    let (position, parts) = (position?, self.parts(whole)?);
                    let ty = self.constant(whole)?.result_type.unwrap_or(0);
                    whole = *parts.get(position).ok_or_else(bad)?;
                    path.push((ty, parts, position));
                }
                for (ty, mut parts, position) in path.into_iter().rev() {
                    parts[position] = part;
                    part = self.declare(composite(ty, parts));
                }
                self.copy(part)
            }
            (Op::VectorShuffle, &[first, second]) => {
                let parts = [self.parts(first)?, self.parts(second)?].concat();
                // The last index stands for "undefined".
                let defined = |at| if at == u32::MAX as usize { 0 } else { at };
                let picked = literals
                    .map(|at: Result<usize>| parts.get(defined(at?)).copied().ok_or_else(bad));
                Ok(composite(ty, picked.collect::<Result<Vec<_>>>()?))
            }
            (Op::Select, &[condition, yes, no]) if self.scalar(condition).is_ok() => {
                let holds = self.scalar(condition)?.bits != 0;
                self.copy(if holds { yes } else { no })
            }
            _ if ids.len() > 3 => Err(unknown_operation(op)),
            _ if self.index.get(ty)?.op() == Op::TypeVector => {
                let (component, count) = self.index.components(self.index.get(ty)?)?;
                let vectors = ids.iter().map(|&id| self.parts(id));
                let vectors = vectors.collect::<Result<Vec<_>>>()?;
                let mut parts = Vec::new();
                for lane in 0..count as usize {
                    let ids: Option<Vec<_>> =
                        vectors.iter().map(|v| v.get(lane).copied()).collect();
                    let part = self.compute(op, component, &ids.ok_or_else(bad)?)?;
                    parts.push(self.declare(part));
                }
                Ok(composite(ty, parts))
            }
            _ => self.compute(op, ty, &ids),
        }
    }

    fn compute(&self, op: Op, ty: Word, operands: &[Word]) -> Result<Instruction> {
        let operands = operands.iter().map(|&id| self.scalar(id));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let bits = arithmetic::apply(op, self.index.scalar(ty)?, &operands);
        self.number(ty, bits.ok_or_else(|| unknown_operation(op))?)
    }
}

fn composite(ty: Word, parts: impl IntoIterator<Item = Word>) -> Instruction {
    let operands = parts.into_iter().map(Operand::IdRef).collect();
    Instruction::new(Op::ConstantComposite, Some(ty), None, operands)
}

fn unknown_operation(op: Op) -> ShaderError {
    ShaderError::Unsupported(format!("Op{op:?} on specialization constants"))
}

fn too_complex() -> ShaderError {
    ShaderError::Unsupported("expressions over very large specialization constants".into())
}
