//! Writes one value as a shader's type.

use compute_nodes_shader::{Matrix, Scalar, Struct, Type};

use super::{MatrixValue, Value};
use crate::{Code, Fault, quoted};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PackProblem {
    #[error("expected {expected}, but got {given}")]
    WrongType { expected: String, given: String },
    #[error("{value} does not fit in {scalar}")]
    OutOfRange { value: i64, scalar: Scalar },
    #[error("{owner} has no field \"{name}\"; its fields are {offered}")]
    UnknownField {
        owner: String,
        name: String,
        offered: String,
    },
    #[error("{object} has no property \"{member}\" for that member of {owner}")]
    MissingProperty {
        object: String,
        member: String,
        owner: String,
    },
    #[error("{numbers} numbers do not make whole {element} elements of {components} each")]
    Ragged {
        numbers: usize,
        element: String,
        components: usize,
    },
    #[error("{bytes} bytes do not make whole elements of {stride} bytes")]
    RaggedBytes { bytes: usize, stride: usize },
    #[error("{bytes} bytes are more than the {limit} that a buffer can hold")]
    TooLarge { bytes: u128, limit: usize },
    #[error(transparent)]
    NoMemory(Fault),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{problem}{}{path}", if path.is_empty() { "" } else { " at " })]
pub struct PackError {
    pub problem: PackProblem,
    /// Where in the value, such as `[3].position`.
    pub path: String,
}

impl From<PackError> for Fault {
    fn from(error: PackError) -> Self {
        match error.problem {
            PackProblem::NoMemory(fault) => fault,
            _ => Self::new(Code::InvalidData, error),
        }
    }
}

impl From<PackProblem> for PackError {
    fn from(problem: PackProblem) -> Self {
        let path = String::new();
        Self { problem, path }
    }
}

impl PackError {
    pub(super) fn wrong_type(expected: impl ToString, given: impl ToString) -> Self {
        let (expected, given) = (expected.to_string(), given.to_string());
        PackProblem::WrongType { expected, given }.into()
    }

    pub(crate) fn unknown_field(owner: &Struct, name: &str) -> Self {
        PackProblem::UnknownField {
            owner: Type::Struct(owner.clone()).to_string(),
            name: name.into(),
            offered: quoted(owner.members.iter().map(|member| &member.name)),
        }
        .into()
    }

    pub(super) fn in_item(mut self, index: usize) -> Self {
        self.path.insert_str(0, &format!("[{index}]"));
        self
    }

    pub(super) fn in_field(mut self, name: &str) -> Self {
        self.path.insert_str(0, &format!(".{name}"));
        self
    }
}

/// Writes `value` to the start of `out`. What the value leaves out stays as it is.
pub fn pack(ty: &Type, value: &Value, out: &mut [u8]) -> Result<(), PackError> {
    match (ty, value) {
        (Type::Scalar(scalar), _) => pack_scalar(*scalar, value, out),
        (Type::Vector(Scalar::Float, length), Value::Vector(vector))
            if vector.length == *length =>
        {
            let cells = out[..*length as usize * 4].as_chunks_mut().0.iter_mut();
            (cells.zip(&vector.components)).for_each(|(cell, c)| *cell = (*c as f32).to_le_bytes());
            Ok(())
        }
        (Type::Vector(scalar, length), Value::Vector(vector))
            if vector.length == *length && (vector.integer || scalar.is_float()) =>
        {
            (0..*length).try_for_each(|index| {
                let out = &mut out[(index * scalar.size()) as usize..];
                pack_scalar(*scalar, &vector.component(index), out)
            })
        }
        // A Color is the natural value of a vec3 colour, unless its alpha would be lost.
        (Type::Vector(scalar, 3), Value::Vector(color))
            if scalar.is_float() && color.length == 4 && color.components[3] == 1.0 =>
        {
            let rgb = color.components[..3].iter().copied();
            pack(ty, &Value::vector(rgb, false), out)
        }
        (Type::Matrix(matrix), Value::Matrix(given)) if holds(matrix, given) => {
            let cells = (0..matrix.columns).flat_map(|c| (0..matrix.rows).map(move |r| (c, r)));
            cells.into_iter().try_for_each(|(column, row)| {
                let cell = Value::Float(given.cells[column as usize][row as usize]);
                let out = &mut out[matrix.offset(column, row) as usize..];
                pack_scalar(matrix.scalar, &cell, out)
            })
        }
        (Type::Matrix(matrix), Value::List(columns))
            if columns.len() == matrix.columns as usize =>
        {
            pack_columns(matrix, columns, out)
        }
        (Type::Vector(..) | Type::Matrix(_), Value::List(numbers))
            if numbers.len() == number_count(ty) =>
        {
            pack_numbers(ty, numbers, out)
        }
        (
            Type::Array {
                element,
                length,
                stride,
            },
            Value::List(items),
        ) => {
            let per_item = numbers_per_item(element, items.first(), items.len())?;
            if items.len() / per_item > *length as usize {
                return Err(PackError::wrong_type(ty, value));
            }
            items
                .chunks(per_item)
                .enumerate()
                .try_for_each(|(i, item)| {
                    let out = &mut out[i * *stride as usize..];
                    match item {
                        [item] => pack(element, item, out),
                        numbers => pack_numbers(element, numbers, out),
                    }
                    .map_err(|error| error.in_item(i))
                })
        }
        (Type::Struct(fields), Value::Record(entries)) => {
            entries.iter().try_for_each(|(name, value)| {
                let member = fields.member(name);
                let member = member.ok_or_else(|| PackError::unknown_field(fields, name))?;
                pack(&member.ty, value, &mut out[member.offset as usize..])
                    .map_err(|error| error.in_field(name))
            })
        }
        (Type::Struct(_), _) => Err(PackError::wrong_type(
            format!("a Dictionary for {ty}"),
            value,
        )),
        _ => Err(PackError::wrong_type(ty, value)),
    }
}

/// How many items of an array make one `element`: more than one for a flat array of components.
pub(super) fn numbers_per_item(
    element: &Type,
    first: Option<&Value>,
    numbers: usize,
) -> Result<usize, PackError> {
    let is_compound = matches!(element, Type::Vector(..) | Type::Matrix(_));
    if !is_compound || !first.is_some_and(Value::is_number) {
        return Ok(1);
    }
    let components = number_count(element);
    if numbers.is_multiple_of(components) {
        return Ok(components);
    }
    let element = element.to_string();
    Err(PackProblem::Ragged {
        numbers,
        element,
        components,
    }
    .into())
}

pub(super) fn number_count(ty: &Type) -> usize {
    match ty {
        Type::Scalar(_) => 1,
        Type::Vector(_, length) => *length as usize,
        Type::Matrix(matrix) => (matrix.columns * matrix.rows) as usize,
        Type::Array {
            element, length, ..
        } => number_count(element) * *length as usize,
        Type::Struct(fields) => fields.members.iter().map(|m| number_count(&m.ty)).sum(),
    }
}

/// Calls `visit` with each number of a type and its offset, in declaration order, for at most
/// `items` items of each array.
pub(super) fn for_each_number(ty: &Type, at: u32, items: u32, visit: &mut impl FnMut(Scalar, u32)) {
    match ty {
        Type::Scalar(scalar) => visit(*scalar, at),
        Type::Vector(scalar, length) => {
            (0..*length).for_each(|index| visit(*scalar, at + index * scalar.size()));
        }
        Type::Matrix(matrix) => {
            for column in 0..matrix.columns {
                for row in 0..matrix.rows {
                    visit(matrix.scalar, at + matrix.offset(column, row));
                }
            }
        }
        Type::Array {
            element,
            length,
            stride,
        } => {
            for index in 0..items.min(*length) {
                for_each_number(element, at + index * stride, items, visit);
            }
        }
        Type::Struct(fields) => {
            for member in &fields.members {
                for_each_number(&member.ty, at + member.offset, items, visit);
            }
        }
    }
}

/// Fills the numbers of a type in declaration order.
pub(super) fn pack_numbers(ty: &Type, numbers: &[Value], out: &mut [u8]) -> Result<(), PackError> {
    let mut numbers = numbers.iter();
    let mut outcome = Ok(());
    for_each_number(ty, 0, u32::MAX, &mut |scalar, offset| {
        if let (Ok(()), Some(number)) = (&outcome, numbers.next()) {
            outcome = pack_scalar(scalar, number, &mut out[offset as usize..]);
        }
    });
    outcome
}

fn pack_columns(matrix: &Matrix, columns: &[Value], out: &mut [u8]) -> Result<(), PackError> {
    let size = matrix.scalar.size() as usize;
    let column_type = Type::Vector(matrix.scalar, matrix.rows);
    for (index, column) in columns.iter().enumerate() {
        let mut cells = [0; 32];
        pack(&column_type, column, &mut cells).map_err(|error| error.in_item(index))?;
        for (row, cell) in (0..matrix.rows).zip(cells.chunks(size)) {
            out[matrix.offset(index as u32, row) as usize..][..size].copy_from_slice(cell);
        }
    }
    Ok(())
}

/// Whether the matrix type can hold the value: as it is, or a transform with its implied row.
fn holds(matrix: &Matrix, given: &MatrixValue) -> bool {
    match ((given.columns, given.rows), (matrix.columns, matrix.rows)) {
        ((3, 2), (2, 2)) => given.cells[2][..2] == [0.0, 0.0],
        ((3, 2), (3, 3)) | ((4, 3), (4, 4)) => true,
        (given, wanted) => given == wanted,
    }
}

#[inline]
fn pack_scalar(scalar: Scalar, value: &Value, out: &mut [u8]) -> Result<(), PackError> {
    let integer = match *value {
        Value::Float(float) if scalar.is_float() => return pack_float(scalar, float, out),
        Value::Int(int) if scalar.is_float() => return pack_float(scalar, int as f64, out),
        Value::Bool(flag) if !scalar.is_float() => i64::from(flag),
        Value::Int(int) => int,
        _ => return Err(PackError::wrong_type(scalar, value)),
    };
    let range = match scalar {
        Scalar::Bool => 0..=1,
        Scalar::Int8 => i8::MIN.into()..=i8::MAX.into(),
        Scalar::Uint8 => 0..=u8::MAX.into(),
        Scalar::Int16 => i16::MIN.into()..=i16::MAX.into(),
        Scalar::Uint16 => 0..=u16::MAX.into(),
        Scalar::Int => i32::MIN.into()..=i32::MAX.into(),
        Scalar::Uint => 0..=u32::MAX.into(),
        // GDScript has no unsigned 64-bit type, so those travel as their bits.
        _ => i64::MIN..=i64::MAX,
    };
    if !range.contains(&integer) {
        let value = integer;
        return Err(PackProblem::OutOfRange { value, scalar }.into());
    }
    match scalar.size() as usize {
        4 => out[..4].copy_from_slice(&(integer as u32).to_le_bytes()),
        size => out[..size].copy_from_slice(&integer.to_le_bytes()[..size]),
    }
    Ok(())
}

#[inline]
fn pack_float(scalar: Scalar, value: f64, out: &mut [u8]) -> Result<(), PackError> {
    match scalar {
        Scalar::Half => out[..2].copy_from_slice(&half::f16::from_f64(value).to_le_bytes()),
        Scalar::Double => out[..8].copy_from_slice(&value.to_le_bytes()),
        _ => out[..4].copy_from_slice(&(value as f32).to_le_bytes()),
    }
    Ok(())
}
