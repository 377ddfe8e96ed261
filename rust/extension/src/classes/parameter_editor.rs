//! The type and the hint that give a parameter its editor in the inspector.

use compute_nodes_runtime::{LibraryStruct, Parameter};
use compute_nodes_shader::{Range, Scalar, Type};
use godot::builtin::AnyArray;
use godot::prelude::*;
use godot::register::info::PropertyHint;

use crate::convert::to_variant;

/// The editor's own step of 0.001 would round small values to zero.
const ANY_FLOAT: &str = "-1,1,0.000000001,or_less,or_greater,hide_slider";
/// A Vector holds 32 bits, so more digits would be noise.
const ANY_VECTOR: &str = "-1,1,0.000001,or_less,or_greater,hide_slider";

/// What the shader sees while the parameter is unset.
pub fn default_of(parameter: &Parameter) -> Variant {
    let default = to_variant(&parameter.ty, &parameter.default_value());
    if parameter.hints.is_color {
        as_color(default)
    } else {
        default
    }
}

/// The class of resource that a library struct stands for, or each of an array of them.
fn class_of(ty: &Type) -> Option<&'static str> {
    match ty {
        Type::Struct(fields) => Some(LibraryStruct::of(fields)?.class),
        Type::Array { element, .. } if matches!(**element, Type::Struct(_)) => class_of(element),
        _ => None,
    }
}

/// What the inspector shows of a parameter that is unset and asks for resources.
pub fn empty_picker(parameter: &Parameter) -> Option<Variant> {
    class_of(&parameter.ty).map(|_| match parameter.ty {
        Type::Array { .. } => VarArray::new().to_variant(),
        _ => Variant::nil(),
    })
}

pub fn as_color(value: Variant) -> Variant {
    let rgb = value
        .try_to()
        .map(|v: Vector3| Color::from_rgb(v.x, v.y, v.z));
    let rgba = value
        .try_to()
        .map(|v: Vector4| Color::from_rgba(v.x, v.y, v.z, v.w));
    rgb.or(rgba).map_or(value, |color| color.to_variant())
}

fn range_hint(Range { least, most, step }: Range, is_float: bool) -> String {
    // A power of ten that gives the slider a thousand places at least.
    let fine = 10_f64.powi(((most - least).log10().floor() as i32 - 3).min(-2));
    let step = step.unwrap_or(if is_float { fine } else { 1.0 });
    format!("{least},{most},{step}")
}

/// The shader's type goes before that of the value, which may be an int for a float, or left over
/// from other code.
pub fn editor_of(parameter: &Parameter, value: &Variant) -> (VariantType, PropertyHint, String) {
    use VariantType as T;
    let hints = &parameter.hints;
    let plain = |ty| (ty, PropertyHint::NONE, String::new());
    let is_color = hints.is_color || value.get_type() == T::COLOR && hints.range.is_none();
    let (scalar, ty) = match &parameter.ty {
        Type::Vector(_, 3) if is_color => {
            return (T::COLOR, PropertyHint::COLOR_NO_ALPHA, String::new());
        }
        Type::Vector(_, 4) if is_color => return plain(T::COLOR),
        // Of a `.glsl` file with no hints only the SPIR-V is known, in which a block's bool is a uint.
        Type::Scalar(Scalar::Uint) if hints.is_bool || value.get_type() == T::BOOL => {
            return plain(T::BOOL);
        }
        Type::Scalar(scalar) | Type::Vector(scalar, _) => {
            (*scalar, default_of(parameter).get_type())
        }
        Type::Struct(_) if value.get_type() != T::DICTIONARY => {
            let class = class_of(&parameter.ty).unwrap_or("Resource");
            return (T::OBJECT, PropertyHint::RESOURCE_TYPE, class.into());
        }
        ty => {
            let is_picked = |item: Variant| matches!(item.get_type(), T::OBJECT | T::NIL);
            let items = value.try_to::<AnyArray>().ok();
            let class = items.filter(|items| items.iter_shared().all(is_picked));
            let Some(class) = class.and(class_of(ty)) else {
                return plain(value.get_type());
            };
            let (object, hint) = (T::OBJECT.ord(), PropertyHint::RESOURCE_TYPE.ord());
            let items = format!("{object}/{hint}:{class}");
            return (T::ARRAY, PropertyHint::TYPE_STRING, items);
        }
    };
    let choices = hints
        .choices
        .iter()
        .map(|(name, value)| format!("{name}:{value}"));
    let range = match (hints.range, ty) {
        _ if !hints.choices.is_empty() => {
            return (ty, PropertyHint::ENUM, Vec::from_iter(choices).join(","));
        }
        (Some(range), _) => range_hint(range, scalar.is_float()),
        (None, T::INT) if scalar == Scalar::Uint => "0,4294967295,1,hide_slider".into(),
        (None, T::FLOAT) => ANY_FLOAT.into(),
        (None, _) if scalar.is_float() => ANY_VECTOR.into(),
        (None, _) => return plain(ty),
    };
    (ty, PropertyHint::RANGE, range)
}
