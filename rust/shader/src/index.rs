//! Finds a module's definitions, names and decorations by id.

use rspirv::dr::{Instruction, Operand};
use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Decoration, Op, StorageClass, Word};

use crate::Scalar;
use crate::error::{Result, ShaderError};

/// Operand access that cannot panic.
pub trait Operands {
    fn op(&self) -> Op;
    /// The result id, or 0, which nothing defines.
    fn id(&self) -> Word;
    fn id_at(&self, position: usize) -> Result<Word>;
    fn literal_at(&self, position: usize) -> Result<u32>;
    fn ids(&self) -> impl Iterator<Item = Word>;
    /// The text of an `OpString` or the like.
    fn text(&self) -> Option<&str>;
}

impl Operands for Instruction {
    fn op(&self) -> Op {
        self.class.opcode
    }

    fn id(&self) -> Word {
        self.result_id.unwrap_or(0)
    }

    fn id_at(&self, position: usize) -> Result<Word> {
        let id = self.operands.get(position).and_then(Operand::id_ref_any);
        id.ok_or_else(|| bad_operands(self))
    }

    fn literal_at(&self, position: usize) -> Result<u32> {
        match self.operands.get(position) {
            Some(Operand::LiteralBit32(value)) => Ok(*value),
            _ => Err(bad_operands(self)),
        }
    }

    fn ids(&self) -> impl Iterator<Item = Word> {
        self.operands.iter().filter_map(Operand::id_ref_any)
    }

    fn text(&self) -> Option<&str> {
        match self.operands.as_slice() {
            [Operand::LiteralString(text)] => Some(text),
            _ => None,
        }
    }
}

pub fn bad_operands(instruction: &Instruction) -> ShaderError {
    let name = instruction.class.opname;
    ShaderError::malformed(format!("an Op{name} has the wrong operands"))
}

/// An id, or one member of the struct with that id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target(Word, Option<u32>);

impl From<Word> for Target {
    fn from(id: Word) -> Self {
        Self(id, None)
    }
}

impl From<(Word, u32)> for Target {
    fn from((id, member): (Word, u32)) -> Self {
        Self(id, Some(member))
    }
}

pub struct Index<'a> {
    /// Everything before the first function.
    pub globals: &'a [Instruction],
    pub code: &'a [Instruction],
    definitions: FxHashMap<Word, &'a Instruction>,
    names: FxHashMap<Target, &'a str>,
    decorations: FxHashMap<(Target, Decoration), &'a [Operand]>,
}

impl<'a> Index<'a> {
    pub fn new(instructions: &'a [Instruction]) -> Self {
        use Operand::{IdRef, LiteralBit32, LiteralString};

        let first_function = instructions.iter().position(|i| i.op() == Op::Function);
        let (globals, code) = instructions.split_at(first_function.unwrap_or(instructions.len()));
        let mut names = FxHashMap::default();
        let mut decorations = FxHashMap::default();
        for instruction in globals {
            let (target, rest) = match instruction.operands.as_slice() {
                [IdRef(id), LiteralBit32(member), rest @ ..] => (Target(*id, Some(*member)), rest),
                [IdRef(id), rest @ ..] => (Target(*id, None), rest),
                _ => continue,
            };
            match (instruction.op(), rest) {
                (Op::Name | Op::MemberName, [LiteralString(name)]) => {
                    names.insert(target, name.as_str());
                }
                (Op::Decorate | Op::MemberDecorate, [Operand::Decoration(kind), values @ ..]) => {
                    decorations.insert((target, *kind), values);
                }
                _ => {}
            }
        }
        let definitions = instructions.iter().filter_map(|i| Some((i.result_id?, i)));
        Self {
            globals,
            code,
            definitions: definitions.collect(),
            names,
            decorations,
        }
    }

    pub fn get(&self, id: Word) -> Result<&'a Instruction> {
        let found = self.definitions.get(&id).copied();
        found.ok_or_else(|| ShaderError::malformed(format!("id {id} is never defined")))
    }

    /// Empty if there is none.
    pub fn name(&self, target: impl Into<Target>) -> &'a str {
        self.names.get(&target.into()).copied().unwrap_or("")
    }

    pub fn has(&self, target: impl Into<Target>, decoration: Decoration) -> bool {
        self.decorations.contains_key(&(target.into(), decoration))
    }

    /// The number that a decoration such as `Offset` carries.
    pub fn number(&self, target: impl Into<Target>, decoration: Decoration) -> Option<u32> {
        match self.decorations.get(&(target.into(), decoration))? {
            [Operand::LiteralBit32(value)] => Some(*value),
            _ => None,
        }
    }

    pub fn built_in(&self, target: impl Into<Target>) -> Option<BuiltIn> {
        match self
            .decorations
            .get(&(target.into(), Decoration::BuiltIn))?
        {
            [Operand::BuiltIn(built_in)] => Some(*built_in),
            _ => None,
        }
    }

    pub fn all(&self, op: Op) -> impl Iterator<Item = &'a Instruction> + use<'a> {
        self.globals.iter().filter(move |i| i.op() == op)
    }

    /// The storage class and the pointee type of a value that is a pointer.
    pub fn pointer(&self, value: &Instruction) -> Result<(StorageClass, Word)> {
        let ty = self.get(value.result_type.unwrap_or(0))?;
        match (ty.op(), ty.operands.as_slice()) {
            (Op::TypePointer, [Operand::StorageClass(class), Operand::IdRef(pointee)]) => {
                Ok((*class, *pointee))
            }
            _ => Err(bad_operands(value)),
        }
    }

    pub fn scalar(&self, ty: Word) -> Result<Scalar> {
        use Operand::LiteralBit32 as Number;

        let ty = self.get(ty)?;
        Ok(match (ty.op(), ty.operands.as_slice()) {
            (Op::TypeBool, _) => Scalar::Bool,
            (Op::TypeInt, [Number(8), Number(0)]) => Scalar::Uint8,
            (Op::TypeInt, [Number(8), Number(1)]) => Scalar::Int8,
            (Op::TypeInt, [Number(16), Number(0)]) => Scalar::Uint16,
            (Op::TypeInt, [Number(16), Number(1)]) => Scalar::Int16,
            (Op::TypeInt, [Number(32), Number(0)]) => Scalar::Uint,
            (Op::TypeInt, [Number(32), Number(1)]) => Scalar::Int,
            (Op::TypeInt, [Number(64), Number(0)]) => Scalar::Uint64,
            (Op::TypeInt, [Number(64), Number(1)]) => Scalar::Int64,
            (Op::TypeFloat, [Number(16)]) => Scalar::Half,
            (Op::TypeFloat, [Number(32)]) => Scalar::Float,
            (Op::TypeFloat, [Number(64)]) => Scalar::Double,
            (Op::TypeInt | Op::TypeFloat, _) => {
                return Err(ShaderError::Unsupported("an unusual number format".into()));
            }
            _ => return Err(ShaderError::malformed("a number's type is not a scalar")),
        })
    }

    /// The component type and count of a vector, or the column type and count of a matrix.
    pub fn components(&self, ty: &Instruction) -> Result<(Word, u32)> {
        match ty.literal_at(1)? {
            count @ 2..=4 => Ok((ty.id_at(0)?, count)),
            count => Err(ShaderError::Unsupported(format!(
                "a vector or matrix of {count} components"
            ))),
        }
    }

    /// The value of a plain integer constant. Huge unsigned ones saturate.
    pub fn integer(&self, id: Word) -> Result<i64> {
        let constant = self.get(id)?;
        let scalar = self.scalar(constant.result_type.unwrap_or(0))?;
        let bits = match (constant.op(), constant.operands.as_slice()) {
            _ if scalar.is_float() => None,
            (Op::Constant, [Operand::LiteralBit32(bits)]) => Some(u64::from(*bits)),
            (Op::Constant, [Operand::LiteralBit64(bits)]) => Some(*bits),
            (Op::ConstantNull, _) => Some(0),
            _ => None,
        };
        let bits = bits.ok_or_else(|| ShaderError::malformed("a size is not a whole number"))?;
        Ok(if scalar.is_signed() {
            scalar.sign_extend(bits)
        } else {
            i64::try_from(scalar.truncate(bits)).unwrap_or(i64::MAX)
        })
    }

    /// Whether this is an instruction of a set that only describes the code, such as debug info.
    pub fn is_non_semantic(&self, instruction: &Instruction) -> bool {
        let import = match instruction.op() {
            Op::ExtInstImport => Ok(instruction),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {
                instruction.id_at(0).and_then(|set| self.get(set))
            }
            _ => return false,
        };
        matches!(
            import.map(|import| import.operands.as_slice()),
            Ok([Operand::LiteralString(name)]) if name.starts_with("NonSemantic.")
        )
    }
}

impl Scalar {
    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::Int8 | Self::Int16 | Self::Int | Self::Int64)
    }

    pub(crate) fn truncate(self, bits: u64) -> u64 {
        match self {
            Self::Bool => u64::from(bits != 0),
            _ => bits & u64::MAX >> (64 - 8 * self.size()),
        }
    }

    pub(crate) fn sign_extend(self, bits: u64) -> i64 {
        let spare = 64 - 8 * self.size();
        (bits << spare).cast_signed() >> spare
    }
}
