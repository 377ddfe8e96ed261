//! Compares two results: integers exactly, and floats as closely as two GPUs agree.

use godot::classes::image::Format;
use godot::classes::{ArrayMesh, Image};
use godot::prelude::*;

/// A step of an 8-bit channel, which two devices may round differently, and a little more.
const TOLERANCE: f64 = 0.005;

/// Where they first differ, and how.
pub fn find(found: &Variant, expected: &Variant) -> Option<String> {
    if found == expected {
        return None;
    }
    if let (Ok(found), Ok(expected)) = (found.try_to::<f64>(), expected.try_to::<f64>())
        && (found - expected).abs() <= TOLERANCE * (expected.abs() / 10.0).max(1.0)
    {
        return None;
    }
    let Some((found, expected)) = parts(found).zip(parts(expected)) else {
        return Some(format!(" is {found}, and {expected} on the CPU"));
    };
    if found.len() != expected.len() {
        let (found, expected) = (found.len(), expected.len());
        return Some(format!(" has {found} items, and {expected} on the CPU"));
    }
    let mut pairs = found.iter_shared().zip(expected.iter_shared()).enumerate();
    pairs.find_map(|(index, (found, expected))| {
        Some(format!("[{index}]{}", find(&found, &expected)?))
    })
}

fn parts(value: &Variant) -> Option<VarArray> {
    use VariantType as Type;
    let floats = |floats: &[f32]| floats.iter().map(ToGodot::to_variant).collect();
    Some(match value.get_type() {
        Type::VECTOR2 => floats(&value.to::<Vector2>().to_array()),
        Type::VECTOR3 => floats(&value.to::<Vector3>().to_array()),
        Type::VECTOR4 => floats(&value.to::<Vector4>().to_array()),
        Type::DICTIONARY => return parts(&value.call("values", &[])),
        Type::OBJECT => return parts(&contents(value)?),
        // The arrays are the last of the types.
        array if array.ord() >= Type::ARRAY.ord() => {
            let item = |index: i64| value.call("get", &[index.to_variant()]);
            (0..value.call("size", &[]).to()).map(item).collect()
        }
        _ => return None,
    })
}

/// An image's texels, or a mesh's arrays.
fn contents(object: &Variant) -> Option<Variant> {
    if let Ok(mesh) = object.try_to::<Gd<ArrayMesh>>() {
        let surfaces = (0..mesh.get_surface_count()).map(|n| mesh.surface_get_arrays(n));
        let vertices = surfaces.map(|arrays| arrays.at(0));
        return Some(vertices.collect::<VarArray>().to_variant());
    }
    let mut image = object.try_to::<Gd<Image>>().ok()?.duplicate_resource();
    image.convert(Format::RGBAF);
    Some(image.get_data().to_float32_array().to_variant())
}
