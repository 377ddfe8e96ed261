//! The types that a block can hold, with the offsets and strides that the shader declares.

use std::fmt;

/// A number as it lies in memory. A `bool` in a block is a `Uint`; only a specialization
/// constant is a `Bool`, which takes four bytes too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Int8,
    Uint8,
    Int16,
    Uint16,
    Int,
    Uint,
    Int64,
    Uint64,
    Half,
    Float,
    Double,
}

impl Scalar {
    pub const fn size(self) -> u32 {
        match self {
            Self::Int8 | Self::Uint8 => 1,
            Self::Int16 | Self::Uint16 | Self::Half => 2,
            Self::Bool | Self::Int | Self::Uint | Self::Float => 4,
            Self::Int64 | Self::Uint64 | Self::Double => 8,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    /// The GLSL name, and the prefix of the matching `vec` and `mat` names.
    const fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Bool => ("bool", "b"),
            Self::Int8 => ("int8_t", "i8"),
            Self::Uint8 => ("uint8_t", "u8"),
            Self::Int16 => ("int16_t", "i16"),
            Self::Uint16 => ("uint16_t", "u16"),
            Self::Int => ("int", "i"),
            Self::Uint => ("uint", "u"),
            Self::Int64 => ("int64_t", "i64"),
            Self::Uint64 => ("uint64_t", "u64"),
            Self::Half => ("float16_t", "f16"),
            Self::Float => ("float", ""),
            Self::Double => ("double", "d"),
        }
    }
}

/// A type of fixed size.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Scalar(Scalar),
    Vector(Scalar, u32),
    Matrix(Matrix),
    Array {
        element: Box<Type>,
        length: u32,
        stride: u32,
    },
    Struct(Struct),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    pub scalar: Scalar,
    pub columns: u32,
    pub rows: u32,
    /// Bytes between columns, or between rows when `row_major`.
    pub stride: u32,
    pub row_major: bool,
}

impl Matrix {
    pub const fn offset(&self, column: u32, row: u32) -> u32 {
        if self.row_major {
            row * self.stride + column * self.scalar.size()
        } else {
            column * self.stride + row * self.scalar.size()
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Struct {
    pub name: String,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// Never empty: a member whose name was stripped is `_0`, `_1` and so on.
    pub name: String,
    pub offset: u32,
    pub ty: Type,
}

impl Struct {
    /// Where the last byte of any member ends.
    pub fn size(&self) -> u32 {
        let ends = self.members.iter().map(|m| m.offset + m.ty.size());
        ends.max().unwrap_or(0)
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }
}

impl Type {
    /// Bytes that a value spans. Arrays and matrices span whole strides; nothing else is padded.
    /// Reflection refuses types for which this would overflow.
    pub fn size(&self) -> u32 {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Vector(scalar, components) => scalar.size() * components,
            Self::Matrix(m) => m.stride * if m.row_major { m.rows } else { m.columns },
            Self::Array { length, stride, .. } => length * stride,
            Self::Struct(fields) => fields.size(),
        }
    }

    /// The offset and type of each number in it, in the order of the source: a matrix goes column
    /// by column.
    pub fn scalars(&self) -> Vec<(u32, Scalar)> {
        let at = |start: u32, ty: &Self| {
            let inside = ty.scalars().into_iter();
            inside.map(move |(offset, scalar)| (start + offset, scalar))
        };
        match self {
            Self::Scalar(scalar) => vec![(0, *scalar)],
            Self::Vector(scalar, n) => (0..*n).map(|i| (i * scalar.size(), *scalar)).collect(),
            Self::Matrix(m) => (0..m.columns * m.rows)
                .map(|i| (m.offset(i / m.rows, i % m.rows), m.scalar))
                .collect(),
            Self::Array {
                element,
                length,
                stride,
            } => (0..*length).flat_map(|i| at(i * stride, element)).collect(),
            Self::Struct(fields) => (fields.members.iter())
                .flat_map(|member| at(member.offset, &member.ty))
                .collect(),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.names().0)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Vector(scalar, components) => write!(f, "{}vec{components}", scalar.names().1),
            Self::Matrix(m) if m.columns == m.rows => {
                write!(f, "{}mat{}", m.scalar.names().1, m.columns)
            }
            Self::Matrix(m) => write!(f, "{}mat{}x{}", m.scalar.names().1, m.columns, m.rows),
            Self::Array {
                element, length, ..
            } => write!(f, "{element}[{length}]"),
            Self::Struct(fields) if fields.name.is_empty() => f.write_str("struct"),
            Self::Struct(fields) => f.write_str(&fields.name),
        }
    }
}
