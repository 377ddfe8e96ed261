//! Reads values back from a shader's memory.

use compute_nodes_shader::{Matrix, Scalar, Type};

use super::{Region, Value, copy_rows};
use crate::Bytes;

/// What the bytes of a read mean.
#[derive(Clone, Debug)]
pub enum Meaning {
    Bytes,
    /// One value, not an array.
    One(Type),
    Array(Type),
}

/// The result of a read, still as it lies in memory, so that it is copied only once more.
pub struct Readout {
    pub bytes: Bytes,
    pub region: Region,
    pub meaning: Meaning,
}

impl Readout {
    /// Copies the rows, with no gaps, to `out`.
    pub fn copy_to(&self, out: &mut [u8]) {
        copy_rows(out, self.region.tight(), &self.bytes, self.region);
    }

    /// One of the 32-bit words of a row.
    #[inline]
    pub fn word(&self, row: usize, word: usize) -> u32 {
        let start = self.region.offset + row * self.region.stride + word * 4;
        bytemuck::pod_read_unaligned(&self.bytes[start..start + 4])
    }

    pub fn values<'a>(&'a self, ty: &'a Type) -> impl Iterator<Item = Value> + 'a {
        self.rows().map(move |row| unpack(ty, row))
    }

    /// The bytes from the start of each row on.
    pub fn rows(&self) -> impl Iterator<Item = &[u8]> {
        let Region { offset, stride, .. } = self.region;
        (0..self.region.count).map(move |row| &self.bytes[offset + row * stride..])
    }
}

/// Reads a value from the start of `bytes`.
pub fn unpack(ty: &Type, bytes: &[u8]) -> Value {
    match ty {
        Type::Scalar(scalar) => unpack_scalar(*scalar, bytes),
        Type::Vector(scalar, length) => {
            let cell = |index: u32| &bytes[(index * scalar.size()) as usize..];
            if matches!(scalar, Scalar::Int64 | Scalar::Uint64) {
                return Value::List(
                    (0..*length)
                        .map(|i| unpack_scalar(*scalar, cell(i)))
                        .collect(),
                );
            }
            let components = (0..*length).map(|index| number(*scalar, cell(index)));
            Value::vector(components, !scalar.is_float())
        }
        Type::Matrix(matrix) => unpack_matrix(matrix, bytes),
        Type::Array {
            element,
            length,
            stride,
        } => {
            let items = (0..*length).map(|i| unpack(element, &bytes[(i * stride) as usize..]));
            Value::List(items.collect())
        }
        Type::Struct(fields) => {
            let entries = fields.members.iter().map(|member| {
                let value = unpack(&member.ty, &bytes[member.offset as usize..]);
                (member.name.as_str().into(), value)
            });
            Value::Record(entries.collect())
        }
    }
}

fn unpack_matrix(matrix: &Matrix, bytes: &[u8]) -> Value {
    let cell = |column, row| number(matrix.scalar, &bytes[matrix.offset(column, row) as usize..]);
    match (matrix.columns, matrix.rows) {
        (2 | 3, 2) | (3 | 4, 3) | (4, 4) => {
            Value::matrix(matrix.columns, matrix.rows, |c, r| cell(c as u32, r as u32))
        }
        // Godot has no type of this shape.
        (columns, rows) => {
            let column = |c| Value::vector((0..rows).map(|r| cell(c, r)), false);
            Value::List((0..columns).map(column).collect())
        }
    }
}

fn number(scalar: Scalar, bytes: &[u8]) -> f64 {
    match unpack_scalar(scalar, bytes) {
        Value::Float(float) => float,
        Value::Int(int) => int as f64,
        flag => f64::from(flag == Value::Bool(true)),
    }
}

#[inline]
fn unpack_scalar(scalar: Scalar, bytes: &[u8]) -> Value {
    fn read<T: bytemuck::Pod>(bytes: &[u8]) -> T {
        bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()])
    }
    match scalar {
        Scalar::Bool => Value::Bool(read::<u32>(bytes) != 0),
        Scalar::Int8 => Value::Int(read::<i8>(bytes).into()),
        Scalar::Uint8 => Value::Int(read::<u8>(bytes).into()),
        Scalar::Int16 => Value::Int(read::<i16>(bytes).into()),
        Scalar::Uint16 => Value::Int(read::<u16>(bytes).into()),
        Scalar::Int => Value::Int(read::<i32>(bytes).into()),
        Scalar::Uint => Value::Int(read::<u32>(bytes).into()),
        Scalar::Int64 | Scalar::Uint64 => Value::Int(read(bytes)),
        Scalar::Half => Value::Float(half::f16::from_bits(read(bytes)).into()),
        Scalar::Float => Value::Float(read::<f32>(bytes).into()),
        Scalar::Double => Value::Float(read(bytes)),
    }
}
