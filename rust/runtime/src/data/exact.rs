//! A script's floats have 64 bits, and are stored in 32 until a port says that it wants doubles. So
//! what rounding has changed is kept beside the buffer, by the word that holds it.

use compute_nodes_shader::{Scalar, Type};

use super::{Data, Layout, Value};

/// Calls `visit` with each plain float of a value, and the byte at which its type puts that.
fn each_float(
    ty: &Type,
    offset: usize,
    value: &mut Value,
    visit: &mut impl FnMut(usize, &mut f64),
) {
    match (ty, value) {
        (Type::Scalar(Scalar::Float), Value::Float(number)) => visit(offset, number),
        (
            Type::Array {
                element, stride, ..
            },
            Value::List(items),
        ) => {
            for (index, item) in items.iter_mut().enumerate() {
                each_float(element, offset + index * *stride as usize, item, visit);
            }
        }
        (Type::Struct(fields), Value::Record(entries)) => {
            for (name, value) in entries {
                if let Some(member) = fields.member(name) {
                    each_float(&member.ty, offset + member.offset as usize, value, visit);
                }
            }
        }
        _ => {}
    }
}

/// The numbers of the data that this layout rounds, each with its word, in the order of those.
pub fn rounded_numbers(layout: &Layout, data: &Data) -> Vec<(usize, f64)> {
    let mut rounded = Vec::new();
    if matches!(data, Data::Doubles(_) | Data::Items(_) | Data::Value(_)) {
        for index in 0..data.length().unwrap_or(1) {
            each_float(
                &layout.element,
                index * layout.stride,
                data.item(index).to_mut(),
                &mut |offset, number| {
                    rounded.extend(
                        (f64::from(*number as f32) != *number).then_some((offset / 4, *number)),
                    );
                },
            );
        }
    }
    rounded.sort_by_key(|(word, _)| *word);
    rounded
}

/// Gives an element that was unpacked at `offset` the numbers that it was written with. A word that
/// has been changed since no longer agrees with its number, and stays as it is.
pub fn with_exact_numbers(ty: &Type, offset: usize, mut value: Value, exact: &[f64]) -> Value {
    each_float(ty, offset, &mut value, &mut |offset, number| {
        let kept = exact
            .get(offset / 4)
            .filter(|kept| f64::from(**kept as f32) == *number);
        *number = kept.copied().unwrap_or(*number);
    });
    value
}
