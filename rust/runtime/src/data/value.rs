//! The user's data before it meets a shader's type.

use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Int(i64),
    Float(f64),
    Vector(Vector),
    Matrix(Box<MatrixValue>),
    List(Vec<Value>),
    Record(Vec<(Arc<str>, Value)>),
    /// Only a parameter takes one, through [`Value::read_objects`].
    Object(Arc<dyn super::Object>),
    /// Something that no shader type can hold, by the name of its type.
    Other(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vector {
    pub components: [f64; 4],
    pub length: u32,
    pub integer: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MatrixValue {
    pub columns: u32,
    pub rows: u32,
    /// By column, then row. Cells outside the matrix are those of the identity.
    pub cells: [[f64; 4]; 4],
}

/// What a buffer is written with. Big arrays are borrowed as they are.
#[derive(Clone, Debug)]
pub enum Data<'a> {
    /// Already laid out as the shader wants it.
    Bytes(&'a [u8]),
    /// Floats, or vectors of this many floats.
    Floats(&'a [f32], u32),
    Doubles(&'a [f64]),
    Ints(&'a [i32]),
    Longs(&'a [i64]),
    /// A list that is never held whole.
    Items(&'a dyn Items),
    Value(Value),
}

pub trait Items: fmt::Debug {
    fn count(&self) -> usize;
    /// Replaces `value`, which is often the item before and then has room that can be used again.
    fn read(&self, index: usize, value: &mut Value);
}

impl Value {
    #[inline]
    pub fn vector(components: impl IntoIterator<Item = f64>, integer: bool) -> Self {
        let mut vector = Vector {
            components: [0.0; 4],
            length: 0,
            integer,
        };
        for (slot, component) in vector.components.iter_mut().zip(components) {
            *slot = component;
            vector.length += 1;
        }
        Self::Vector(vector)
    }

    pub fn matrix(columns: u32, rows: u32, cell: impl Fn(usize, usize) -> f64) -> Self {
        let cells = std::array::from_fn(|column| {
            std::array::from_fn(|row| {
                if column < columns as usize && row < rows as usize {
                    cell(column, row)
                } else {
                    f64::from(column == row)
                }
            })
        });
        Self::Matrix(Box::new(MatrixValue {
            columns,
            rows,
            cells,
        }))
    }

    /// Whether a shader could not tell the two apart. Unlike `==`, it tells -0.0 from 0.0, and
    /// takes a NaN for itself.
    #[inline]
    pub fn is_identical(&self, other: &Self) -> bool {
        let same = |a: &[f64], b: &[f64]| {
            a.iter()
                .map(|x| x.to_bits())
                .eq(b.iter().map(|x| x.to_bits()))
        };
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Vector(a), Self::Vector(b)) => {
                a.length == b.length && same(&a.components, &b.components)
            }
            (Self::Matrix(a), Self::Matrix(b)) => {
                (a.columns, a.rows) == (b.columns, b.rows)
                    && same(a.cells.as_flattened(), b.cells.as_flattened())
            }
            (Self::List(a), Self::List(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_identical(b))
            }
            (Self::Record(a), Self::Record(b)) => {
                a.len() == b.len()
                    && a.iter()
                        .zip(b)
                        .all(|(a, b)| a.0 == b.0 && a.1.is_identical(&b.1))
            }
            _ => self == other,
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Bool(_) | Self::Int(_) | Self::Float(_))
    }
}

impl Vector {
    pub(crate) fn component(&self, index: u32) -> Value {
        let component = self.components[index as usize];
        if self.integer {
            Value::Int(component as i64)
        } else {
            Value::Float(component)
        }
    }
}

impl Data<'_> {
    /// How many items the array has, or `None` if this is not an array.
    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Bytes(bytes) => Some(bytes.len()),
            Self::Floats(floats, components) => Some(floats.len() / *components as usize),
            Self::Doubles(doubles) => Some(doubles.len()),
            Self::Ints(ints) => Some(ints.len()),
            Self::Longs(longs) => Some(longs.len()),
            Self::Items(items) => Some(items.count()),
            Self::Value(Value::List(items)) => Some(items.len()),
            Self::Value(_) => None,
        }
    }

    /// An item of the array, or the lone value.
    pub(crate) fn item(&self, index: usize) -> std::borrow::Cow<'_, Value> {
        use std::borrow::Cow;
        Cow::Owned(match self {
            Self::Bytes(bytes) => Value::Int(bytes[index].into()),
            Self::Floats(floats, 1) => Value::Float(floats[index].into()),
            Self::Floats(floats, components) => {
                let length = *components as usize;
                let components = &floats[index * length..][..length];
                Value::vector(components.iter().map(|&c| c.into()), false)
            }
            Self::Doubles(doubles) => Value::Float(doubles[index]),
            Self::Ints(ints) => Value::Int(ints[index].into()),
            Self::Longs(longs) => Value::Int(longs[index]),
            Self::Items(items) => {
                let mut value = Value::Int(0);
                items.read(index, &mut value);
                value
            }
            Self::Value(Value::List(items)) => return Cow::Borrowed(&items[index]),
            Self::Value(value) => return Cow::Borrowed(value),
        })
    }

    pub fn into_value(self) -> Value {
        match (self.length(), self) {
            (_, Self::Value(value)) => value,
            (length, array) => {
                let items = (0..length.unwrap_or(0)).map(|index| array.item(index).into_owned());
                Value::List(items.collect())
            }
        }
    }
}

/// Describes the value as a GDScript user knows it.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "the bool {value}"),
            Self::Int(value) => write!(f, "the int {value}"),
            Self::Float(value) => write!(f, "the float {value:?}"),
            Self::Vector(v) if v.integer => write!(f, "a Vector{}i", v.length),
            Self::Vector(v) => write!(f, "a Vector{}", v.length),
            Self::Matrix(m) => f.write_str(match (m.columns, m.rows) {
                (_, 2) => "a Transform2D",
                (3, 3) => "a Basis",
                (4, 3) => "a Transform3D",
                _ => "a Projection",
            }),
            Self::List(items) => write!(f, "an array of {}", items.len()),
            Self::Record(_) => f.write_str("a Dictionary"),
            Self::Object(object) => f.write_str(&object.describe()),
            Self::Other(name) => f.write_str(name),
        }
    }
}
