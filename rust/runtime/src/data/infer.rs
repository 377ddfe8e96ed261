//! Picks a type for data that is written before any shader has named one.

use compute_nodes_shader::{Matrix, Member, Scalar, Struct, Type};

use super::{Data, Layout, PackError, Value, natural_stride};

/// A layout that holds `data` without loss, or `None` for raw bytes and an empty untyped array.
pub fn infer_layout(data: &Data) -> Result<Option<Layout>, PackError> {
    let element = match data {
        Data::Bytes(_) => return Ok(None),
        Data::Floats(_, 1) | Data::Doubles(_) => Type::Scalar(Scalar::Float),
        Data::Floats(_, length) => Type::Vector(Scalar::Float, *length),
        Data::Ints(_) => Type::Scalar(Scalar::Int),
        Data::Longs(longs) => Type::Scalar(integer_type(longs.iter().copied(), Scalar::Uint)),
        Data::Items(_) => return infer_layout(&Data::Value(data.clone().into_value())),
        Data::Value(Value::List(items)) if items.is_empty() => return Ok(None),
        Data::Value(Value::List(items)) => common_type(&items.iter().collect::<Vec<_>>())?,
        Data::Value(record @ Value::Record(_)) => {
            return Ok(Some(Layout::block(common_type(&[record])?)));
        }
        Data::Value(value) => common_type(&[value])?,
    };
    Ok(Some(Layout::array(element)))
}

/// `preferred` if it holds all the values, else the other 32-bit type, else 64 bits.
fn integer_type(values: impl Iterator<Item = i64>, preferred: Scalar) -> Scalar {
    let (low, high) = values.fold((0, 0), |(low, high), v| (v.min(low), v.max(high)));
    let signed = i32::try_from(low).is_ok() && i32::try_from(high).is_ok();
    let unsigned = low >= 0 && u32::try_from(high).is_ok();
    match (signed, unsigned) {
        (true, true) => preferred,
        (true, false) => Scalar::Int,
        (false, true) => Scalar::Uint,
        (false, false) => Scalar::Int64,
    }
}

/// The type of the first value, widened for the others. Packing reports those that differ.
fn common_type(values: &[&Value]) -> Result<Type, PackError> {
    let Some(first) = values.first() else {
        return Ok(Type::Scalar(Scalar::Int));
    };
    Ok(match first {
        Value::Bool(_) | Value::Int(_) | Value::Float(_) => {
            if values.iter().any(|value| matches!(value, Value::Float(_))) {
                return Ok(Type::Scalar(Scalar::Float));
            }
            let integers = values.iter().filter_map(|value| match value {
                Value::Int(int) => Some(*int),
                _ => None,
            });
            Type::Scalar(integer_type(integers, Scalar::Int))
        }
        Value::Vector(vector) => {
            let integer = |value: &&Value| matches!(value, Value::Vector(v) if v.integer);
            match values.iter().all(integer) {
                true => Type::Vector(Scalar::Int, vector.length),
                false => Type::Vector(Scalar::Float, vector.length),
            }
        }
        Value::Matrix(matrix) => Type::Matrix(Matrix {
            scalar: Scalar::Float,
            columns: matrix.columns,
            rows: matrix.rows,
            stride: natural_stride(&Type::Vector(Scalar::Float, matrix.rows)),
            row_major: false,
        }),
        Value::List(_) => array_type(values)?,
        Value::Record(_) => struct_type(values)?,
        Value::Object(_) | Value::Other(_) => {
            let expected = "numbers, vectors, transforms or Dictionaries of them";
            return Err(PackError::wrong_type(expected, first));
        }
    })
}

fn array_type(values: &[&Value]) -> Result<Type, PackError> {
    let lists = values.iter().filter_map(|value| match value {
        Value::List(items) => Some(items),
        _ => None,
    });
    let length = lists.clone().map(Vec::len).max().unwrap_or(0);
    let element = common_type(&lists.flatten().collect::<Vec<_>>())?;
    let stride = natural_stride(&element);
    super::checked_size(0, stride as usize, length)?;
    Ok(Type::Array {
        stride,
        element: Box::new(element),
        length: length as u32,
    })
}

fn struct_type(values: &[&Value]) -> Result<Type, PackError> {
    let mut columns: Vec<(&str, Vec<&Value>)> = Vec::new();
    for value in values {
        let Value::Record(entries) = value else {
            continue;
        };
        for (name, value) in entries {
            match columns.iter_mut().find(|column| column.0 == &**name) {
                Some(column) => column.1.push(value),
                None => columns.push((name, vec![value])),
            }
        }
    }
    let mut fields = Struct::default();
    for (name, values) in columns {
        let ty = common_type(&values).map_err(|error| error.in_field(name))?;
        let offset = fields.size();
        super::checked_size(offset as usize, ty.size() as usize, 1)?;
        let name = name.into();
        fields.members.push(Member { name, offset, ty });
    }
    Ok(Type::Struct(fields))
}
