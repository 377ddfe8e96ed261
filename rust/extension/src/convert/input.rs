//! From a script's arguments.

use crate::convert::Plain;
use crate::convert::object::ResourceObject;
use std::sync::Arc;

use compute_nodes_runtime::data::{Data, Items, Value};
use compute_nodes_runtime::{Fault, location_name, unsigned};
use godot::builtin::{AnyArray, AnyDictionary};
use godot::meta::GodotImmutable;
use godot::meta::shape::GodotShape;
use godot::prelude::*;

/// Deeper than any shader type, and a stop for an array that contains itself.
const MAX_DEPTH: u32 = 16;

/// A Variant argument that may be left out.
#[derive(Clone, Debug)]
pub struct Optional(pub Variant);

impl Optional {
    pub fn nil() -> Self {
        Self(Variant::nil())
    }
}

impl GodotConvert for Optional {
    type Via = Variant;

    fn godot_shape() -> GodotShape {
        Variant::godot_shape()
    }
}

impl ToGodot for Optional {
    type Pass = <i64 as ToGodot>::Pass;

    fn to_godot(&self) -> Variant {
        self.0.clone()
    }
}

impl FromGodot for Optional {
    fn try_from_godot(via: Variant) -> Result<Self, ConvertError> {
        Ok(Self(via))
    }
}

// SAFETY: it is only ever a default value as `nil()`, which cannot be mutated.
unsafe impl GodotImmutable for Optional {}

/// What a Variant is, for a message.
pub fn describe(variant: &Variant) -> String {
    match variant.get_type() {
        VariantType::NIL => "null".into(),
        VariantType::OBJECT => match variant.try_to::<Gd<Object>>() {
            Ok(object) => format!("an object of class {}", object.get_class()),
            Err(_) => "a freed object".into(),
        },
        other => format!(
            "a value of type {}",
            godot::global::type_string(other.ord().into())
        ),
    }
}

/// The components of packed vectors or colours.
fn components<T: Plain>(vectors: &[T]) -> Data<'_> {
    const { assert!(align_of::<T>() == align_of::<f32>()) };
    let length = size_of::<T>() / size_of::<f32>();
    // SAFETY: `Plain` promises initialized bytes, and the assertion their alignment.
    let floats =
        unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * length) };
    Data::Floats(floats, length as u32)
}

const _: () = assert!(size_of::<real>() == size_of::<f32>());

/// Calls `then` with the Variant as buffer data. Packed arrays are not copied.
pub fn with_data<R>(variant: &Variant, then: impl FnOnce(Data) -> R) -> R {
    with_data_at(variant, 0, then)
}

fn with_data_at<R>(variant: &Variant, depth: u32, then: impl FnOnce(Data) -> R) -> R {
    use VariantType as T;
    match variant.get_type() {
        T::PACKED_BYTE_ARRAY => then(Data::Bytes(variant.to::<PackedByteArray>().as_slice())),
        T::PACKED_FLOAT32_ARRAY => then(Data::Floats(
            variant.to::<PackedFloat32Array>().as_slice(),
            1,
        )),
        T::PACKED_FLOAT64_ARRAY => {
            then(Data::Doubles(variant.to::<PackedFloat64Array>().as_slice()))
        }
        T::PACKED_INT32_ARRAY => then(Data::Ints(variant.to::<PackedInt32Array>().as_slice())),
        T::PACKED_INT64_ARRAY => then(Data::Longs(variant.to::<PackedInt64Array>().as_slice())),
        T::PACKED_VECTOR2_ARRAY => then(components(variant.to::<PackedVector2Array>().as_slice())),
        T::PACKED_VECTOR3_ARRAY => then(components(variant.to::<PackedVector3Array>().as_slice())),
        T::PACKED_VECTOR4_ARRAY => then(components(variant.to::<PackedVector4Array>().as_slice())),
        T::PACKED_COLOR_ARRAY => then(components(variant.to::<PackedColorArray>().as_slice())),
        T::ARRAY if depth == 0 => match Records::of(variant.to()) {
            Some(records) => then(Data::Items(&records)),
            None => then(Data::Value(unpacked_value(variant, depth))),
        },
        _ => then(Data::Value(unpacked_value(variant, depth))),
    }
}

/// An array of Dictionaries, which mostly have the keys of the first. Looking those up is several
/// times quicker than walking each Dictionary and reading its keys as text.
#[derive(Debug)]
struct Records {
    array: AnyArray,
    keys: Vec<(Variant, Arc<str>)>,
}

impl Records {
    fn of(array: AnyArray) -> Option<Self> {
        let first = array.front()?.try_to::<AnyDictionary>().ok()?;
        let keys = first.keys_array();
        let keys = keys.iter_shared().map(|key| {
            let name = key.to_string().into();
            (key, name)
        });
        let keys = keys.collect();
        Some(Self { array, keys })
    }

    /// Fills a record that has the first one's keys.
    fn refill(&self, item: &Variant, entries: &mut [(Arc<str>, Value)]) -> Option<()> {
        let is_like_the_first = entries.len() == self.keys.len()
            && item.try_to::<AnyDictionary>().ok()?.len() == entries.len();
        is_like_the_first.then_some(())?;
        for ((key, name), (own_name, value)) in self.keys.iter().zip(entries) {
            if !Arc::ptr_eq(name, own_name) {
                *own_name = name.clone();
            }
            let field = keyed(item, key)?;
            match common_value(&field) {
                Some(common) => *value = common,
                None => *value = nested(&field, 1)?,
            }
        }
        Some(())
    }
}

impl Items for Records {
    fn count(&self) -> usize {
        self.array.len()
    }

    fn read(&self, index: usize, value: &mut Value) {
        let item = &self.array.at(index);
        let refilled = match value {
            Value::Record(entries) => self.refill(item, entries),
            _ => None,
        };
        if refilled.is_none() {
            *value = value_at(item, 1);
        }
    }
}

/// `dictionary[key]`, in one call of the engine.
fn keyed(dictionary: &Variant, key: &Variant) -> Option<Variant> {
    let (mut value, mut is_found) = (Variant::nil(), 0);
    // SAFETY: the engine reads two live Variants, and builds a third over a nil, which owns nothing.
    unsafe {
        godot::sys::interface_fn!(variant_get_keyed)(
            dictionary.var_sys(),
            key.var_sys(),
            value.var_sys_mut().cast(),
            &raw mut is_found,
        );
    }
    (is_found != 0).then_some(value)
}

#[inline]
pub fn to_value(variant: &Variant) -> Value {
    value_at(variant, 0)
}

#[inline]
fn value_at(variant: &Variant, depth: u32) -> Value {
    common_value(variant).unwrap_or_else(|| with_data_at(variant, depth, |data| data.into_value()))
}

/// The types that most fields and parameters have. Inlined, the value is built where it goes.
#[inline(always)]
fn common_value(variant: &Variant) -> Option<Value> {
    Some(match variant.get_type() {
        VariantType::FLOAT => Value::Float(variant.to()),
        VariantType::INT => Value::Int(variant.to()),
        VariantType::VECTOR2 => {
            Value::vector(variant.to::<Vector2>().to_array().map(f64::from), false)
        }
        VariantType::VECTOR3 => {
            Value::vector(variant.to::<Vector3>().to_array().map(f64::from), false)
        }
        _ => return None,
    })
}

fn unpacked_value(variant: &Variant, depth: u32) -> Value {
    use VariantType as T;
    let floats = |components: &[f32]| Value::vector(components.iter().map(|&c| c.into()), false);
    let ints = |components: &[i32]| Value::vector(components.iter().map(|&c| c.into()), true);
    match variant.get_type() {
        T::BOOL => Value::Bool(variant.to()),
        T::VECTOR4 => floats(&variant.to::<Vector4>().to_array()),
        T::VECTOR2I => ints(&variant.to::<Vector2i>().to_array()),
        T::VECTOR3I => ints(&variant.to::<Vector3i>().to_array()),
        T::VECTOR4I => ints(&variant.to::<Vector4i>().to_array()),
        T::COLOR => {
            let Color { r, g, b, a } = variant.to();
            floats(&[r, g, b, a])
        }
        T::QUATERNION => {
            let Quaternion { x, y, z, w } = variant.to();
            floats(&[x, y, z, w])
        }
        T::PLANE => {
            let Plane { normal, d } = variant.to();
            floats(&[normal.x, normal.y, normal.z, d])
        }
        T::RECT2 => {
            let Rect2 { position, size } = variant.to();
            floats(&[position.x, position.y, size.x, size.y])
        }
        T::RECT2I => {
            let Rect2i { position, size } = variant.to();
            ints(&[position.x, position.y, size.x, size.y])
        }
        T::TRANSFORM2D => {
            let Transform2D { a, b, origin } = variant.to();
            matrix([a, b, origin].map(|column| column.to_array()))
        }
        T::BASIS => matrix(
            variant
                .to::<Basis>()
                .to_cols()
                .map(|column| column.to_array()),
        ),
        T::TRANSFORM3D => {
            let Transform3D { basis, origin } = variant.to();
            let [x, y, z] = basis.to_cols();
            matrix([x, y, z, origin].map(|column| column.to_array()))
        }
        T::PROJECTION => matrix(
            variant
                .to::<Projection>()
                .cols
                .map(|column| column.to_array()),
        ),
        T::ARRAY | T::DICTIONARY if depth >= MAX_DEPTH => too_deep(),
        T::ARRAY => {
            let array = variant.to::<AnyArray>();
            let items = array.iter_shared().map(|item| nested(&item, depth));
            items
                .collect::<Option<_>>()
                .map_or_else(too_deep, Value::List)
        }
        T::DICTIONARY => {
            let dictionary = variant.to::<AnyDictionary>();
            let entries = dictionary
                .iter_shared()
                .map(|(key, item)| Some((key.to_string().into(), nested(&item, depth)?)));
            entries
                .collect::<Option<_>>()
                .map_or_else(too_deep, Value::Record)
        }
        _ => (common_value(variant).or_else(|| ResourceObject::value_of(variant)))
            .unwrap_or_else(|| Value::Other(describe(variant))),
    }
}

const TOO_DEEP: &str = "an array or Dictionary that is nested too deeply or contains itself";

fn too_deep() -> Value {
    Value::Other(TOO_DEEP.into())
}

/// `None` if it is too deep, which ends the whole conversion at once.
fn nested(item: &Variant, depth: u32) -> Option<Value> {
    Some(value_at(item, depth + 1))
        .filter(|value| !matches!(value, Value::Other(what) if what == TOO_DEEP))
}

fn matrix<const COLUMNS: usize, const ROWS: usize>(columns: [[f32; ROWS]; COLUMNS]) -> Value {
    Value::matrix(COLUMNS as u32, ROWS as u32, |column, row| {
        columns[column][row].into()
    })
}

/// A size in up to three dimensions.
#[inline]
pub fn to_extent(name: &'static str, size: &Variant) -> Result<[u32; 3], Fault> {
    let sides: [i64; 3] = match size.get_type() {
        VariantType::INT => [size.to(), 1, 1],
        VariantType::VECTOR2I => {
            let Vector2i { x, y } = size.to();
            [x.into(), y.into(), 1]
        }
        VariantType::VECTOR3I => size.to::<Vector3i>().to_array().map(i64::from),
        _ => {
            let given = describe(size);
            return Err(Fault::must_be(
                name,
                "an int, a Vector2i or a Vector3i",
                given,
            ));
        }
    };
    checked_extent(name, sides)
}

pub fn checked_extent(name: &'static str, [x, y, z]: [i64; 3]) -> Result<[u32; 3], Fault> {
    Ok([unsigned(name, x)?, unsigned(name, y)?, unsigned(name, z)?].map(|side| side as u32))
}

pub fn to_port_name(port: &Variant) -> Result<String, Fault> {
    match port.get_type() {
        VariantType::STRING | VariantType::STRING_NAME => Ok(port.to_string()),
        VariantType::VECTOR2I => {
            let Vector2i { x, y } = port.to();
            Ok(location_name(x.into(), y.into()))
        }
        _ => Err(Fault::must_be(
            "a port's name",
            "a String or Vector2i(set, binding)",
            describe(port),
        )),
    }
}
