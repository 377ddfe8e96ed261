//! How a buffer's bytes are divided, and which divisions can stand for each other.

use std::fmt;

use compute_nodes_shader::{Block, Scalar, Struct, Type};

use super::pack::for_each_number;
use super::{PackError, PackProblem, Region};

/// The engine adds offsets and sizes in 32 bits, so their sum must stay below 2^32.
pub const MAX_BUFFER_BYTES: usize = (1 << 31) - 16;

/// A header and then elements. A block with no array is one element.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub header: Struct,
    /// Where the first element starts.
    pub offset: usize,
    pub element: Type,
    pub stride: usize,
    /// The number of elements, where the shader fixes it.
    pub fixed_count: Option<usize>,
    /// Whether the one element is the block itself, and reads as a Dictionary.
    pub single: bool,
}

pub(crate) fn checked_size(offset: usize, stride: usize, count: usize) -> Result<usize, PackError> {
    let bytes = offset as u128 + stride as u128 * count as u128;
    let limit = MAX_BUFFER_BYTES;
    match usize::try_from(bytes) {
        Ok(size) if size <= limit => Ok(size),
        _ => Err(PackProblem::TooLarge { bytes, limit }.into()),
    }
}

/// The stride of an array of this type where no shader gives one: std430's, for vectors.
pub fn natural_stride(ty: &Type) -> u32 {
    match ty {
        Type::Vector(scalar, 3) => scalar.size() * 4,
        ty => ty.size().max(1),
    }
}

impl Layout {
    pub fn array(element: Type) -> Self {
        Self {
            header: Struct::default(),
            offset: 0,
            stride: natural_stride(&element) as usize,
            element,
            fixed_count: None,
            single: false,
        }
    }

    /// Elements of this many floats each.
    pub fn floats(length: usize) -> Self {
        let element = Box::new(Type::Scalar(Scalar::Float));
        Self::array(Type::Array {
            element,
            length: length as u32,
            stride: 4,
        })
    }

    pub(super) fn block(block: Type) -> Self {
        Self {
            fixed_count: Some(1),
            single: true,
            ..Self::array(block)
        }
    }

    pub fn of(block: &Block) -> Self {
        if let Some(array) = &block.array {
            return Self {
                header: block.fixed.clone(),
                offset: array.offset as usize,
                stride: array.stride as usize,
                ..Self::array(array.element.clone())
            };
        }
        if let [member] = &block.fixed.members[..]
            && let Type::Array {
                element,
                length,
                stride,
            } = &member.ty
        {
            return Self {
                offset: member.offset as usize,
                stride: *stride as usize,
                fixed_count: Some(*length as usize),
                ..Self::array((**element).clone())
            };
        }
        Self::block(Type::Struct(block.fixed.clone()))
    }

    pub fn size(&self, count: usize) -> Result<usize, PackError> {
        checked_size(self.offset, self.stride, count)
    }

    /// The whole elements in this many bytes.
    pub fn count_in(&self, size: usize) -> usize {
        size.saturating_sub(self.offset) / self.stride
    }

    /// The bytes that a port of this layout needs at the least.
    pub fn least_size(&self) -> usize {
        self.offset + self.fixed_count.unwrap_or(0) * self.stride
    }

    /// Whole elements, padding included.
    pub fn elements(&self, first: usize, count: usize) -> Region {
        Region {
            offset: self.offset + first * self.stride,
            width: self.stride,
            stride: self.stride,
            count,
        }
    }

    /// Whether one buffer can serve both layouts: the same strides, and no place where one
    /// has a float and the other an integer. Names and signedness may differ.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let is_array = |layout: &Self| !layout.single;
        if is_array(self)
            && is_array(other)
            && (self.offset, self.stride) != (other.offset, other.stride)
        {
            return false;
        }
        self.numbers_fit(other) && other.numbers_fit(self)
    }

    fn numbers_fit(&self, other: &Self) -> bool {
        let mut fit = true;
        let mut compare = |scalar: Scalar, offset: u32| {
            if let Some((theirs, start)) = other.number_at(offset as usize) {
                fit &= start == 0
                    && theirs.is_float() == scalar.is_float()
                    && theirs.size() == scalar.size();
            }
        };
        // Two items of each array show its element and its stride.
        for member in &self.header.members {
            for_each_number(&member.ty, member.offset, 2, &mut compare);
        }
        for_each_number(&self.element, self.offset as u32, 2, &mut compare);
        fit
    }

    /// Whether a 32-bit integer starts at this byte.
    pub(crate) fn has_integer_at(&self, offset: usize) -> bool {
        matches!(
            self.number_at(offset),
            Some((Scalar::Int | Scalar::Uint, 0))
        )
    }

    /// The number that covers this byte, and how far into it the byte is.
    fn number_at(&self, offset: usize) -> Option<(Scalar, u32)> {
        let Some(inside) = offset.checked_sub(self.offset) else {
            return number_in_struct(&self.header, offset as u32);
        };
        if self
            .fixed_count
            .is_some_and(|count| inside / self.stride >= count)
        {
            return None;
        }
        number_in(&self.element, (inside % self.stride) as u32)
    }

    /// The copies, as (from, to), that carry `count` elements and the header over to `new`:
    /// every field that has kept its name and type.
    pub fn moves_to(&self, new: &Self, count: usize) -> Vec<(Region, Region)> {
        let mut moves = Vec::new();
        let headers = [&self.header, &new.header].map(|header| Type::Struct(header.clone()));
        kept_fields(
            (&headers[0], 0),
            (&headers[1], 0),
            &mut |from, to, width| {
                moves.push((Region::range(from, width), Region::range(to, width)));
            },
        );
        kept_fields(
            (&self.element, self.offset),
            (&new.element, new.offset),
            &mut |from, to, width| {
                let region = |offset, stride| Region {
                    offset,
                    width,
                    stride,
                    count,
                };
                moves.push((region(from, self.stride), region(to, new.stride)));
            },
        );
        moves
    }
}

fn kept_fields(
    old: (&Type, usize),
    new: (&Type, usize),
    keep: &mut impl FnMut(usize, usize, usize),
) {
    match (old.0, new.0) {
        (Type::Struct(before), Type::Struct(after)) => {
            for member in &after.members {
                if let Some(was) = before.member(&member.name) {
                    let old = (&was.ty, old.1 + was.offset as usize);
                    kept_fields(old, (&member.ty, new.1 + member.offset as usize), keep);
                }
            }
        }
        (
            Type::Array {
                element: before,
                stride: old_stride,
                ..
            },
            Type::Array {
                element: after,
                stride,
                ..
            },
        ) if before == after && old_stride == stride => {
            keep(old.1, new.1, old.0.size().min(new.0.size()) as usize);
        }
        (
            Type::Array {
                element: before,
                stride: old_stride,
                length: old_length,
            },
            Type::Array {
                element: after,
                stride,
                length,
            },
        ) => {
            for index in 0..*old_length.min(length) as usize {
                let old = (&**before, old.1 + index * *old_stride as usize);
                kept_fields(old, (after, new.1 + index * *stride as usize), keep);
            }
        }
        (before, after) if before == after => keep(old.1, new.1, after.size() as usize),
        _ => {}
    }
}

fn number_in_struct(fields: &Struct, offset: u32) -> Option<(Scalar, u32)> {
    let mut members = fields.members.iter();
    members.find_map(|member| number_in(&member.ty, offset.checked_sub(member.offset)?))
}

fn number_in(ty: &Type, offset: u32) -> Option<(Scalar, u32)> {
    if offset >= ty.size() {
        return None;
    }
    match ty {
        Type::Scalar(scalar) | Type::Vector(scalar, _) => Some((*scalar, offset % scalar.size())),
        Type::Matrix(m) => {
            let length = if m.row_major { m.columns } else { m.rows };
            number_in(&Type::Vector(m.scalar, length), offset % m.stride)
        }
        Type::Array {
            element, stride, ..
        } => number_in(element, offset % stride),
        Type::Struct(fields) => number_in_struct(fields, offset),
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            element,
            stride,
            offset,
            ..
        } = self;
        match self.fixed_count {
            _ if self.single => write!(f, "one {stride}-byte {element} block")?,
            Some(count) => write!(f, "{count} {stride}-byte {element} elements")?,
            None => write!(f, "{stride}-byte {element} elements")?,
        }
        if *offset > 0 {
            write!(f, " after a {offset}-byte header")?;
        }
        Ok(())
    }
}
