//! Matches the members of a buffer's elements with the saved ones, by name at every depth.

use std::collections::HashMap;

use compute_nodes_runtime::Fault;
use compute_nodes_runtime::data::Layout;
use compute_nodes_shader::Type;

use super::format::Field;
use crate::saved::error::StateError;

/// Where a field goes, where it comes from, and its size.
pub(super) type Move = [usize; 3];

#[derive(Default)]
pub(super) struct Matching {
    pub moves: Vec<Move>,
    /// The offset and the size of each field that was not saved.
    pub new: Vec<[usize; 2]>,
    /// The names of the saved fields that have no place now.
    pub gone: Vec<String>,
}

/// A layout's header, and its element.
pub(super) fn types_of(layout: &Layout) -> [Type; 2] {
    [Type::Struct(layout.header.clone()), layout.element.clone()]
}

fn holds_structs(ty: &Type) -> bool {
    match ty {
        Type::Array { element, .. } => holds_structs(element),
        ty => matches!(ty, Type::Struct(_)),
    }
}

/// An array of structs stays one field if `is_whole` says so of its name.
pub(super) fn fields_of(ty: &Type, is_whole: &dyn Fn(&str) -> bool) -> Vec<Field> {
    let (mut fields, mut pending) = (Vec::new(), vec![(String::new(), ty, 0)]);
    while let Some((name, ty, offset)) = pending.pop() {
        match ty {
            Type::Struct(inner) => {
                let dot = if name.is_empty() { "" } else { "." };
                pending.extend(inner.members.iter().rev().map(|member| {
                    (
                        format!("{name}{dot}{}", member.name),
                        &member.ty,
                        offset + member.offset,
                    )
                }));
            }
            Type::Array {
                element,
                length,
                stride,
            } if holds_structs(element) && !is_whole(&name) => {
                pending.extend((0..*length).rev().map(|index| {
                    (
                        format!("{name}[{index}]"),
                        &**element,
                        offset + index * stride,
                    )
                }));
            }
            _ => fields.push(Field {
                name,
                ty: ty.to_string(),
                offset,
                size: ty.size(),
            }),
        }
    }
    fields
}

/// The type of an array's items and the bytes of each; of any other field, its own.
fn items_of(field: &Field) -> (&str, u32) {
    let array = field.ty.strip_suffix(']').and_then(|ty| ty.split_once('['));
    let items = array
        .and_then(|(item, length)| Some((item, field.size.checked_div(length.parse().ok()?)?)));
    items.unwrap_or((&field.ty, field.size))
}

pub(super) fn matching(ty: &Type, saved: &[Field]) -> Result<Matching, Fault> {
    let mut unused: HashMap<_, _> = saved
        .iter()
        .map(|field| (field.name.as_str(), field))
        .collect();
    let fields = fields_of(ty, &|name| unused.contains_key(name));
    let is_plain = |fields: &[Field]| matches!(fields, [only] if only.name.is_empty());
    let mut found = Matching::default();
    for new in &fields {
        // A plain array has nothing but its type to be matched by.
        let old = if is_plain(&fields) || is_plain(saved) {
            saved.first()
        } else {
            unused.get(new.name.as_str()).copied()
        };
        let Some(old) = old else {
            found
                .new
                .push([new.offset, new.size].map(|bytes| bytes as usize));
            continue;
        };
        if (items_of(new), is_plain(&fields)) != (items_of(old), is_plain(saved)) {
            return Err(match new.name.as_str() {
                "" => StateError::OtherType(new.ty.clone(), old.ty.clone()),
                name => StateError::OtherField(name.into(), new.ty.clone(), old.ty.clone()),
            }
            .into());
        }
        unused.remove(old.name.as_str());
        found
            .moves
            .push([new.offset, old.offset, new.size.min(old.size)].map(|bytes| bytes as usize));
        if old.size > new.size {
            found.gone.push(format!("the end of {}", old.name));
        }
    }
    found.gone.extend(
        saved
            .iter()
            .filter(|old| unused.contains_key(old.name.as_str()))
            .map(|old| old.name.clone()),
    );
    Ok(found)
}
