//! Packs a whole array of elements.

use std::borrow::Cow;

use compute_nodes_shader::{Scalar, Type};

use super::pack::{number_count, numbers_per_item, pack_numbers};
use super::{Data, Layout, PackError, PackProblem, Region, Value, checked_size, pack};
use crate::{Fault, copied, zeroed};

/// Elements in the shader's format, with no gaps between them.
pub struct Rows<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub width: usize,
    pub count: usize,
}

impl<'a> Rows<'a> {
    pub fn region(&self) -> Region {
        Region {
            offset: 0,
            width: self.width,
            stride: self.width,
            count: self.count,
        }
    }

    /// All of the bytes as one row.
    pub fn one(bytes: &'a [u8]) -> Self {
        Self {
            width: bytes.len(),
            count: 1,
            bytes: Cow::Borrowed(bytes),
        }
    }

    pub fn slice(&self, first: usize, count: usize) -> Rows<'_> {
        let bytes = Cow::Borrowed(&self.bytes[first * self.width..][..count * self.width]);
        Rows {
            bytes,
            width: self.width,
            count,
        }
    }

    pub fn into_owned(self) -> Result<Rows<'static>, Fault> {
        let bytes = Cow::Owned(match self.bytes {
            Cow::Owned(bytes) => bytes,
            Cow::Borrowed(bytes) => copied(bytes)?,
        });
        Ok(Rows {
            bytes,
            width: self.width,
            count: self.count,
        })
    }

    pub fn bytes(bytes: &'a [u8], width: usize) -> Result<Self, PackError> {
        if !bytes.len().is_multiple_of(width) {
            let (bytes, stride) = (bytes.len(), width);
            return Err(PackProblem::RaggedBytes { bytes, stride }.into());
        }
        Ok(Self {
            count: bytes.len() / width,
            bytes: Cow::Borrowed(bytes),
            width,
        })
    }

    /// Packs `data` as elements of a buffer.
    pub fn elements(layout: &Layout, data: &'a Data) -> Result<Self, PackError> {
        match data {
            Data::Bytes(bytes) => Self::bytes(bytes, layout.stride),
            _ if layout.single => Self::block(&layout.element, data),
            _ => Self::array(&layout.element, data),
        }
    }

    /// Packs an array of `element`s. A lone value counts as an array of one.
    pub fn array(element: &Type, data: &'a Data) -> Result<Self, PackError> {
        let width = (element.size() as usize).max(1);
        let length = data.length().unwrap_or(1);
        let first = (length > 0).then(|| data.item(0));
        let per_row = numbers_per_item(element, first.as_deref(), length)?;
        if let Some(bytes) = as_they_are(element, data) {
            return Self::bytes(bytes, width);
        }
        let count = length / per_row;
        let mut bytes = zeroed(checked_size(0, width, count)?).map_err(PackProblem::NoMemory)?;
        if let (Type::Scalar(Scalar::Float), Data::Doubles(doubles)) = (element, data) {
            let floats = bytes.as_chunks_mut().0.iter_mut().zip(*doubles);
            floats.for_each(|(out, double)| *out = (*double as f32).to_le_bytes());
            return Ok(Self {
                bytes: Cow::Owned(bytes),
                width,
                count,
            });
        }
        let (mut numbers, mut item) = (Vec::new(), Value::Int(0));
        for (index, out) in bytes.chunks_exact_mut(width).enumerate() {
            if let (Data::Items(items), 1) = (data, per_row) {
                items.read(index, &mut item);
                pack(element, &item, out)
            } else if per_row == 1 {
                pack(element, &data.item(index), out)
            } else {
                numbers.clear();
                numbers.extend((0..per_row).map(|i| data.item(index * per_row + i).into_owned()));
                pack_numbers(element, &numbers, out)
            }
            .map_err(|error| error.in_item(index))?;
        }
        let bytes = Cow::Owned(bytes);
        Ok(Self {
            bytes,
            width,
            count,
        })
    }

    /// Packs one value.
    pub fn single(ty: &Type, value: &Value) -> Result<Self, PackError> {
        Self::one_row(ty, |out| pack(ty, value, out))
    }

    /// Packs a block with no array: from a Dictionary, or from all of its numbers in order.
    fn block(block: &Type, data: &Data) -> Result<Self, PackError> {
        match data.clone().into_value() {
            Value::List(items)
                if items.len() == number_count(block) && items.iter().all(Value::is_number) =>
            {
                Self::one_row(block, |out| pack_numbers(block, &items, out))
            }
            Value::List(items) if matches!(items[..], [Value::Record(_)]) => {
                Self::single(block, &items[0])
            }
            value => Self::single(block, &value),
        }
    }

    fn one_row(
        ty: &Type,
        fill: impl FnOnce(&mut [u8]) -> Result<(), PackError>,
    ) -> Result<Self, PackError> {
        let width = checked_size(0, ty.size() as usize, 1)?;
        let mut bytes = zeroed(width).map_err(PackProblem::NoMemory)?;
        fill(&mut bytes)?;
        Ok(Self {
            bytes: Cow::Owned(bytes),
            width,
            count: 1,
        })
    }
}

/// The bytes of an array that needs no conversion.
fn as_they_are<'a>(element: &Type, data: &Data<'a>) -> Option<&'a [u8]> {
    let (scalar, length) = match *element {
        Type::Scalar(scalar) => (scalar, 1),
        Type::Vector(scalar, length) => (scalar, length),
        _ => return None,
    };
    match (scalar, data) {
        (Scalar::Float, &Data::Floats(floats, given)) if given == length || given == 1 => {
            Some(bytemuck::cast_slice(floats))
        }
        (Scalar::Double, &Data::Doubles(doubles)) => Some(bytemuck::cast_slice(doubles)),
        (Scalar::Int, &Data::Ints(ints)) => Some(bytemuck::cast_slice(ints)),
        (Scalar::Uint, &Data::Ints(ints)) if ints.iter().fold(0, |all, int| all | int) >= 0 => {
            Some(bytemuck::cast_slice(ints))
        }
        (Scalar::Int64 | Scalar::Uint64, &Data::Longs(longs)) => Some(bytemuck::cast_slice(longs)),
        _ => None,
    }
}
