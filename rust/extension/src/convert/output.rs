//! To a script's results.

use crate::convert::Plain;
use compute_nodes_runtime::data::{Meaning, Readout, Value, unpack};
use compute_nodes_runtime::{Fault, check_room, out_of_memory};
use compute_nodes_shader::{Scalar, Struct, Type};
use godot::builtin::PackedArray;
use godot::meta::PackedElement;
use godot::prelude::*;

/// More than the engine takes for a value in an Array or a Dictionary, for each of its bytes.
const ENGINE_BYTES_PER_BYTE: usize = 8;

pub fn readout_to_variant(readout: &Readout) -> Result<Variant, Fault> {
    match &readout.meaning {
        Meaning::Bytes => copied::<u8>(readout),
        Meaning::Array(Type::Scalar(Scalar::Float)) => copied::<f32>(readout),
        Meaning::Array(Type::Scalar(Scalar::Int)) => copied::<i32>(readout),
        Meaning::Array(Type::Vector(Scalar::Float, 2)) => copied::<Vector2>(readout),
        Meaning::Array(Type::Vector(Scalar::Float, 3)) => copied::<Vector3>(readout),
        Meaning::Array(Type::Vector(Scalar::Float, 4)) => copied::<Vector4>(readout),
        Meaning::One(ty) => {
            check_room(readout.region.size() * ENGINE_BYTES_PER_BYTE)?;
            Ok(readout
                .values(ty)
                .next()
                .map(|value| to_variant(ty, &value))
                .unwrap_or_default())
        }
        Meaning::Array(ty) => {
            let count = readout.region.count;
            check_room(match ty {
                Type::Scalar(_) => count * size_of::<i64>(),
                _ => readout.region.size() * ENGINE_BYTES_PER_BYTE,
            })?;
            Ok(match ty {
                Type::Struct(fields) => dictionaries(fields, readout).to_variant(),
                _ => array_to_variant(ty, count, readout.values(ty)),
            })
        }
    }
}

/// They share their keys, which cost more to make than all the rest.
fn dictionaries(fields: &Struct, readout: &Readout) -> VarArray {
    let members = fields.members.iter();
    let members: Vec<_> = members.map(|m| (m.name.to_variant(), m)).collect();
    let mut array = VarArray::new();
    array.resize(readout.region.count, &Variant::nil());
    for (index, row) in readout.rows().enumerate() {
        let mut dictionary = VarDictionary::new().to_variant();
        for (key, member) in &members {
            let value = field(&member.ty, &row[member.offset as usize..]);
            set_keyed(&mut dictionary, key, &value);
        }
        array.set(index, &dictionary);
    }
    array
}

/// The commonest types skip the detour through a `Value`.
fn field(ty: &Type, bytes: &[u8]) -> Variant {
    fn floats<const N: usize>(bytes: &[u8]) -> [f32; N] {
        std::array::from_fn(|index| f32::from_le_bytes(bytes.as_chunks().0[index]))
    }
    match ty {
        Type::Scalar(Scalar::Float) => floats::<1>(bytes)[0].to_variant(),
        Type::Vector(Scalar::Float, 2) => Vector2::from_array(floats(bytes)).to_variant(),
        Type::Vector(Scalar::Float, 3) => Vector3::from_array(floats(bytes)).to_variant(),
        _ => to_variant(ty, &unpack(ty, bytes)),
    }
}

/// `dictionary[key] = value`, in one call of the engine.
fn set_keyed(dictionary: &mut Variant, key: &Variant, value: &Variant) {
    let mut is_valid = 0;
    // SAFETY: the engine gets three live Variants.
    unsafe {
        godot::sys::interface_fn!(variant_set_keyed)(
            dictionary.var_sys_mut(),
            key.var_sys(),
            value.var_sys(),
            &raw mut is_valid,
        );
    }
}

/// The engine only logs that it had no memory for an array, and leaves it empty.
pub fn new_packed<T: PackedElement>(count: usize) -> Result<PackedArray<T>, Fault> {
    check_room(count * size_of::<T>())?;
    let mut array = PackedArray::new();
    array.resize(count);
    (array.len() == count)
        .then_some(array)
        .ok_or_else(|| out_of_memory(count * size_of::<T>()))
}

/// A packed array whose elements have the very bytes of the rows.
fn copied<T: PackedElement + Plain>(readout: &Readout) -> Result<Variant, Fault> {
    let mut array = new_packed::<T>(readout.region.size() / size_of::<T>())?;
    let elements = array.as_mut_slice();
    // SAFETY: `T` is `Plain`.
    let bytes = unsafe {
        std::slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), size_of_val(elements))
    };
    readout.copy_to(bytes);
    Ok(array.to_variant())
}

fn packed<T: PackedElement>(
    count: usize,
    values: impl Iterator<Item = Value>,
    convert: impl Fn(Value) -> T,
) -> Variant {
    let mut array = PackedArray::<T>::new();
    array.resize(count);
    for (slot, value) in array.as_mut_slice().iter_mut().zip(values) {
        *slot = convert(value);
    }
    array.to_variant()
}

fn array_to_variant(element: &Type, count: usize, values: impl Iterator<Item = Value>) -> Variant {
    let int = |value| if let Value::Int(int) = value { int } else { 0 };
    let float = |value| {
        if let Value::Float(float) = value {
            float
        } else {
            0.0
        }
    };
    let floats = |value| match value {
        Value::Vector(vector) => vector.components.map(|component| component as f32),
        _ => [0.0; 4],
    };
    match *element {
        Type::Scalar(Scalar::Double) => packed(count, values, float),
        Type::Scalar(Scalar::Float | Scalar::Half) => {
            packed(count, values, |value| float(value) as f32)
        }
        Type::Scalar(Scalar::Uint | Scalar::Int64 | Scalar::Uint64) => packed(count, values, int),
        Type::Scalar(_) => packed(count, values, |value| int(value) as i32),
        Type::Vector(scalar, length) if scalar.is_float() => match length {
            2 => packed(count, values, |value| first_two(floats(value))),
            3 => packed(count, values, |value| first_three(floats(value))),
            _ => packed(count, values, |value| Vector4::from_array(floats(value))),
        },
        _ => values
            .map(|value| to_variant(element, &value))
            .collect::<VarArray>()
            .to_variant(),
    }
}

fn first_two([x, y, ..]: [f32; 4]) -> Vector2 {
    Vector2::new(x, y)
}

fn first_three([x, y, z, _]: [f32; 4]) -> Vector3 {
    Vector3::new(x, y, z)
}

/// `value` was unpacked as `ty`.
pub fn to_variant(ty: &Type, value: &Value) -> Variant {
    match (value, ty) {
        (Value::Bool(flag), _) => flag.to_variant(),
        (Value::Int(int), _) => int.to_variant(),
        (Value::Float(float), _) => float.to_variant(),
        (Value::Vector(vector), _) if vector.integer => {
            // A uint above 2^31 keeps its bits.
            let [x, y, z, w] = vector.components.map(|component| component as i64 as i32);
            match vector.length {
                2 => Vector2i::new(x, y).to_variant(),
                3 => Vector3i::new(x, y, z).to_variant(),
                _ => Vector4i::new(x, y, z, w).to_variant(),
            }
        }
        (Value::Vector(vector), _) => {
            let components = vector.components.map(|component| component as f32);
            match vector.length {
                2 => first_two(components).to_variant(),
                3 => first_three(components).to_variant(),
                _ => Vector4::from_array(components).to_variant(),
            }
        }
        (Value::Matrix(matrix), _) => {
            let columns = matrix.cells.map(|column| column.map(|cell| cell as f32));
            let ([a, b, c, _], [x, y, z, origin]) =
                (columns.map(first_two), columns.map(first_three));
            match (matrix.columns, matrix.rows) {
                (_, 2) => Transform2D::from_cols(a, b, c).to_variant(),
                (3, 3) => Basis::from_cols(x, y, z).to_variant(),
                (4, 3) => Transform3D::from_cols(x, y, z, origin).to_variant(),
                _ => Projection::new(columns.map(Vector4::from_array)).to_variant(),
            }
        }
        (Value::List(items), Type::Array { element, .. }) => {
            array_to_variant(element, items.len(), items.iter().cloned())
        }
        (Value::List(items), _) => items
            .iter()
            .map(|item| to_variant(ty, item))
            .collect::<VarArray>()
            .to_variant(),
        (Value::Record(entries), Type::Struct(fields)) => {
            let mut dictionary = VarDictionary::new();
            for ((_, value), member) in entries.iter().zip(&fields.members) {
                dictionary.set(&member.name.to_variant(), &to_variant(&member.ty, value));
            }
            dictionary.to_variant()
        }
        (Value::Record(_) | Value::Object(_) | Value::Other(_), _) => Variant::nil(),
    }
}
