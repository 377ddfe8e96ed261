//! Reads the types in blocks, with their declared offsets and strides.

use rspirv::dr::{Instruction, Operand};
use spirv::{Decoration, Op, StorageClass, Word};

use crate::error::{Result, ShaderError};
use crate::index::{Index, Operands, bad_operands};
use crate::{Block, Matrix, Member, RuntimeArray, Scalar, Struct, Type};

const MAX_DEPTH: u32 = 32;
/// A struct is copied for each use, so a few declarations can describe billions of members.
const MAX_MEMBERS: usize = 1 << 14;
/// Leaves room to round any size up to 16.
const MAX_SIZE: u64 = u32::MAX as u64 - 15;

pub struct LayoutReader<'a> {
    index: &'a Index<'a>,
    members: usize,
}

/// The struct member that a type belongs to: it carries the layout of a matrix, even in an array.
#[derive(Clone, Copy)]
struct Site<'a> {
    member: (Word, u32),
    name: &'a str,
    depth: u32,
}

impl<'a> LayoutReader<'a> {
    pub fn new(index: &'a Index<'a>) -> Self {
        Self { index, members: 0 }
    }

    pub fn block(&mut self, ty: Word) -> Result<Block> {
        let declaration = self.index.get(ty)?;
        if declaration.op() != Op::TypeStruct {
            return Err(ShaderError::malformed("a block is not a struct"));
        }
        self.fields(declaration, 0)
    }

    fn fields(&mut self, declaration: &Instruction, depth: u32) -> Result<Block> {
        let mut members = Vec::new();
        let mut array = None;
        for (position, ty) in (0..).zip(declaration.ids()) {
            let member = (declaration.id(), position);
            let name = match self.index.name(member) {
                "" => format!("_{position}"),
                name => name.to_owned(),
            };
            let site = Site {
                member,
                name: &name,
                depth,
            };
            let offset = self.index.number(member, Decoration::Offset);
            let offset = offset.ok_or_else(|| site.malformed("has no offset"))?;
            let is_last = position as usize + 1 == declaration.operands.len();
            let definition = self.index.get(ty)?;
            if definition.op() == Op::TypeRuntimeArray && is_last && depth == 0 {
                let (element, stride) = self.element(definition, site)?;
                site.check_size(u64::from(offset) + u64::from(stride))?;
                array = Some(RuntimeArray {
                    name,
                    offset,
                    element,
                    stride,
                });
            } else {
                let ty = self.read(ty, site)?;
                site.check_size(u64::from(offset) + u64::from(ty.size()))?;
                members.push(Member { name, offset, ty });
            }
        }
        check_overlap(&members, array.as_ref())?;
        let name = self.index.name(declaration.id()).to_owned();
        let fixed = Struct { name, members };
        Ok(Block { fixed, array })
    }

    fn read(&mut self, ty: Word, mut site: Site) -> Result<Type> {
        self.members += 1;
        site.depth += 1;
        if self.members > MAX_MEMBERS {
            return Err(ShaderError::TooManyMembers(MAX_MEMBERS));
        }
        if site.depth > MAX_DEPTH {
            return Err(ShaderError::TypeTooDeep {
                name: site.name.to_owned(),
                limit: MAX_DEPTH,
            });
        }
        let definition = self.index.get(ty)?;
        let address = Operand::StorageClass(StorageClass::PhysicalStorageBuffer);
        Ok(match definition.op() {
            Op::TypeInt | Op::TypeFloat => Type::Scalar(self.index.scalar(ty)?),
            Op::TypePointer if definition.operands.first() == Some(&address) => {
                Type::Scalar(Scalar::Uint64)
            }
            Op::TypeVector => {
                let (scalar, count) = self.vector(definition)?;
                Type::Vector(scalar, count)
            }
            Op::TypeMatrix => Type::Matrix(self.matrix(definition, site)?),
            Op::TypeArray => {
                let (element, stride) = self.element(definition, site)?;
                let length = array_length(self.index, definition)?;
                site.check_size(length.saturating_mul(stride.into()))?;
                Type::Array {
                    element: Box::new(element),
                    length: length as u32,
                    stride,
                }
            }
            Op::TypeStruct => Type::Struct(self.fields(definition, site.depth)?.fixed),
            _ => return Err(site.malformed("has a type that a block cannot hold there")),
        })
    }

    fn vector(&self, definition: &Instruction) -> Result<(Scalar, u32)> {
        let (component, count) = self.index.components(definition)?;
        match self.index.scalar(component)? {
            scalar if scalar != Scalar::Bool && definition.op() == Op::TypeVector => {
                Ok((scalar, count))
            }
            _ => Err(bad_operands(definition)),
        }
    }

    fn matrix(&self, definition: &Instruction, site: Site) -> Result<Matrix> {
        let (column, columns) = self.index.components(definition)?;
        let (scalar, rows) = self.vector(self.index.get(column)?)?;
        let row_major = self.index.has(site.member, Decoration::RowMajor);
        let (vectors, components) = if row_major {
            (rows, columns)
        } else {
            (columns, rows)
        };
        let stride = self.index.number(site.member, Decoration::MatrixStride);
        let stride = stride.filter(|&stride| stride >= components * scalar.size());
        let stride = stride.ok_or_else(|| site.malformed("has too small a matrix stride"))?;
        site.check_size(u64::from(stride) * u64::from(vectors))?;
        Ok(Matrix {
            scalar,
            columns,
            rows,
            stride,
            row_major,
        })
    }

    fn element(&mut self, array: &Instruction, site: Site) -> Result<(Type, u32)> {
        let element = self.read(array.id_at(0)?, site)?;
        match self.index.number(array.id(), Decoration::ArrayStride) {
            None | Some(0) => Err(site.malformed("has no array stride")),
            Some(stride) if stride < element.size() => {
                Err(ShaderError::Overlap(format!("{}[0]", site.name)))
            }
            Some(stride) => Ok((element, stride)),
        }
    }
}

impl Site<'_> {
    fn malformed(self, fault: &str) -> ShaderError {
        ShaderError::malformed(format!("\"{}\" {fault}", self.name))
    }

    fn check_size(self, size: u64) -> Result<()> {
        if size > MAX_SIZE {
            return Err(ShaderError::TypeTooLarge(self.name.to_owned()));
        }
        Ok(())
    }
}

pub fn array_length(index: &Index, array: &Instruction) -> Result<u64> {
    match index.integer(array.id_at(1)?)? {
        length @ ..=0 => Err(ShaderError::EmptyArray(length)),
        length => Ok(length.cast_unsigned()),
    }
}

/// Offsets are fixed when a shader is compiled, so an array that a specialization constant has
/// lengthened runs into its neighbour.
fn check_overlap(members: &[Member], array: Option<&RuntimeArray>) -> Result<()> {
    let mut sorted: Vec<_> = members.iter().collect();
    sorted.sort_by_key(|member| member.offset);
    let next_offsets = sorted.iter().skip(1).map(|member| member.offset);
    for (member, next) in sorted
        .iter()
        .zip(next_offsets.chain(array.map(|a| a.offset)))
    {
        if member.offset + unpadded_size(&member.ty) > next {
            return Err(ShaderError::Overlap(member.name.clone()));
        }
    }
    Ok(())
}

/// The scalar layout lets a member start in the padding of an array's last element.
fn unpadded_size(ty: &Type) -> u32 {
    match ty {
        Type::Array {
            element, stride, ..
        } => ty.size() - stride + unpadded_size(element),
        Type::Struct(fields) => {
            let ends = fields.members.iter();
            let ends = ends.map(|member| member.offset + unpadded_size(&member.ty));
            ends.max().unwrap_or(0)
        }
        _ => ty.size(),
    }
}
