//! Everything that a module states outside its code, and its functions split into blocks.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use rspirv::dr::{Instruction, Operand};
use spirv::{BuiltIn, Decoration, Dim, ExecutionModel, Op as Spv, StorageClass, Word as Id};

use super::control::Body;
use super::operands::Operands;
use super::types::{Kind, Member, Placement, Type};
use super::variables::{Usage, find_usage};
use crate::error::{Result, feature, malformed};
use crate::ir::Shape;

#[derive(Default)]
pub struct Declarations<'a> {
    pub entry_point: Id,
    pub names: HashMap<Id, &'a str>,
    pub instruction_sets: HashMap<Id, &'a str>,
    pub builtins: HashMap<Id, BuiltIn>,
    pub precise: HashSet<Id>,
    pub has_volatile_memory: bool,
    /// The constants, and then the global variables.
    pub globals: Vec<&'a Instruction>,
    pub functions: HashMap<Id, Body<'a>>,
    pub usage: HashMap<Id, Usage>,
    types: HashMap<Id, Rc<Type>>,
    lengths: HashMap<Id, u32>,
    strides: HashMap<Id, u32>,
    placements: HashMap<(Id, u32), Placement>,
}

fn is_function(instruction: &Instruction) -> bool {
    instruction.class.opcode == Spv::Function
}

impl<'a> Declarations<'a> {
    /// What stands before the first function, and the instructions from there on.
    pub fn of_header(instructions: &'a [Instruction]) -> Result<(Self, &'a [Instruction])> {
        let first_function = instructions.iter().position(is_function);
        let (header, code) = instructions.split_at(first_function.unwrap_or(instructions.len()));
        let mut declared = Self::default();
        for i in header {
            declared.declare(i)?;
        }
        Ok((declared, code))
    }

    pub fn read(instructions: &'a [Instruction]) -> Result<Self> {
        let (mut declared, code) = Self::of_header(instructions)?;
        for function in code.split_inclusive(|i| i.class.opcode == Spv::FunctionEnd) {
            if let Some(start) = function.iter().position(is_function) {
                let body = Body::read(&function[start..])?;
                declared.functions.insert(function[start].result()?, body);
            }
        }
        // A variable may turn out to be a constant array that is declared after it.
        (declared.globals).sort_by_key(|i| i.class.opcode == Spv::Variable);
        declared.usage = find_usage(&declared.globals, code);
        Ok(declared)
    }

    pub fn ty(&self, id: Id) -> Result<Rc<Type>> {
        self.types
            .get(&id)
            .cloned()
            .ok_or_else(|| malformed(format!("%{id} is not a type")))
    }

    fn declare(&mut self, i: &'a Instruction) -> Result<()> {
        match i.class.opcode {
            Spv::EntryPoint => {
                let is_compute = i.operands.first() == Some(&ExecutionModel::GLCompute.into());
                if is_compute && self.entry_point == 0 {
                    self.entry_point = i.id(1)?;
                }
            }
            Spv::Name => _ = self.names.insert(i.id(0)?, i.text(1)?),
            Spv::ExtInstImport => _ = self.instruction_sets.insert(i.result()?, i.text(0)?),
            Spv::Decorate => self.decorate(i)?,
            Spv::MemberDecorate => self.decorate_member(i)?,
            Spv::DecorationGroup => return Err(feature("decoration groups")),
            Spv::ExtInst => {}
            _ if i.class.opname.starts_with("Type") => {
                let ty = Type::new(self.kind(i)?)?;
                self.types.insert(i.result()?, ty);
            }
            opcode if i.result_type.is_some() => {
                if let (Spv::Constant, Ok(bits)) = (opcode, i.number(0)) {
                    self.lengths.insert(i.result()?, bits);
                }
                self.globals.push(i);
            }
            _ => {}
        }
        Ok(())
    }

    fn decorate(&mut self, i: &Instruction) -> Result<()> {
        let target = i.id(0)?;
        match i.operands[1..] {
            [_, Operand::BuiltIn(builtin)] => _ = self.builtins.insert(target, builtin),
            [Operand::Decoration(decoration), ..] => match decoration {
                Decoration::ArrayStride => _ = self.strides.insert(target, i.number(2)?),
                Decoration::NoContraction => _ = self.precise.insert(target),
                Decoration::Volatile | Decoration::Coherent => self.has_volatile_memory = true,
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn decorate_member(&mut self, i: &Instruction) -> Result<()> {
        let placement = self.placements.entry((i.id(0)?, i.number(1)?)).or_default();
        if let Some(Operand::Decoration(decoration)) = i.operands.get(2) {
            match decoration {
                Decoration::Offset => placement.offset = Some(i.number(3)?),
                Decoration::MatrixStride => placement.matrix_stride = Some(i.number(3)?),
                Decoration::RowMajor => placement.row_major = true,
                Decoration::Volatile | Decoration::Coherent => self.has_volatile_memory = true,
                _ => {}
            }
        }
        Ok(())
    }

    fn kind(&self, i: &Instruction) -> Result<Kind> {
        let inner = |operand| self.ty(i.id(operand)?);
        Ok(match i.class.opcode {
            Spv::TypeVoid | Spv::TypeFunction => Kind::Nothing,
            Spv::TypeBool => Kind::Bool,
            Spv::TypeInt => match i.number(0)? {
                32 => Kind::Int {
                    signed: i.number(1)? != 0,
                },
                bits => return Err(feature(format!("{bits}-bit integers"))),
            },
            Spv::TypeFloat => match i.number(0)? {
                32 => Kind::Float,
                64 => Kind::Double,
                bits => return Err(feature(format!("{bits}-bit floats"))),
            },
            Spv::TypeVector | Spv::TypeMatrix => {
                let (element, count) = (inner(0)?, i.number(1)?);
                match (i.class.opcode, &element.kind, count) {
                    (
                        Spv::TypeVector,
                        Kind::Bool | Kind::Int { .. } | Kind::Float | Kind::Double,
                        2..=4,
                    ) => Kind::Vector(element, count),
                    (Spv::TypeMatrix, Kind::Vector(..), 2..=4) => Kind::Matrix(element, count),
                    _ => return Err(i.invalid()),
                }
            }
            Spv::TypeArray | Spv::TypeRuntimeArray => {
                let length = i
                    .id(1)
                    .ok()
                    .map(|id| self.lengths.get(&id).ok_or_else(|| i.invalid()));
                let stride = self.strides.get(&i.result()?).copied();
                Kind::Array {
                    element: inner(0)?,
                    length: length.transpose()?.copied(),
                    stride,
                }
            }
            Spv::TypeStruct => {
                let id = i.result()?;
                let member = |index: usize| {
                    let placement = self.placements.get(&(id, index as u32)).copied();
                    Ok(Member {
                        ty: inner(index)?,
                        placement: placement.unwrap_or_default(),
                    })
                };
                Kind::Struct((0..i.operands.len()).map(member).collect::<Result<_>>()?)
            }
            Spv::TypeForwardPointer => return Err(feature("buffer references")),
            Spv::TypePointer => match i.operands.first() {
                Some(Operand::StorageClass(StorageClass::PhysicalStorageBuffer)) => {
                    return Err(feature("buffer references"));
                }
                Some(&Operand::StorageClass(class)) => Kind::Pointer(class, inner(1)?),
                _ => return Err(i.invalid()),
            },
            Spv::TypeImage => Kind::Image(shape(i)?),
            Spv::TypeSampledImage => match inner(0)?.kind {
                Kind::Image(shape) => Kind::SampledImage(shape),
                _ => return Err(i.invalid()),
            },
            Spv::TypeSampler => Kind::Sampler,
            _ => return Err(feature(format!("the type Op{}", i.class.opname))),
        })
    }
}

fn shape(image: &Instruction) -> Result<Shape> {
    if image.number(2)? == 1 {
        return Err(feature("shadow samplers"));
    }
    if image.number(4)? != 0 {
        return Err(feature("multisampled images"));
    }
    let Some(Operand::Dim(dimension)) = image.operands.get(1) else {
        return Err(image.invalid());
    };
    match (dimension, image.number(3)? != 0) {
        (Dim::Dim2D, false) => Ok(Shape::Flat),
        (Dim::Dim2D, true) => Ok(Shape::Layers),
        (Dim::Dim3D, _) => Ok(Shape::Volume),
        (Dim::DimCube, false) => Ok(Shape::Cube),
        (Dim::DimCube, true) => Ok(Shape::Cubes),
        (Dim::Dim1D, _) => Err(feature("1D images")),
        (Dim::DimBuffer, _) => Err(feature("texel buffers")),
        (other, _) => Err(feature(format!("images of the kind {other:?}"))),
    }
}
