//! Objects that stand for structs: each member is the property of its name.

use std::fmt;
use std::sync::Arc;

use compute_nodes_shader::{Struct, Type};

use super::{PackError, PackProblem, Value};
use crate::LibraryStruct;

/// One of the engine's resources. Reading it may run a script, so the runtime's lock must not be held.
pub trait Object: fmt::Debug + Send + Sync {
    fn id(&self) -> i64;
    /// What it is, for a message.
    fn describe(&self) -> String;
    /// `None` if it has no such property.
    fn property(&self, name: &str) -> Option<(Arc<str>, Value)>;
}

impl PartialEq for dyn Object {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Value {
    pub fn has_objects(&self) -> bool {
        match self {
            Self::Object(_) => true,
            Self::List(items) => items.iter().any(Self::has_objects),
            Self::Record(entries) => entries.iter().any(|(_, value)| value.has_objects()),
            _ => false,
        }
    }

    /// The value with a record, of what it holds now, for each object where the type has a struct.
    pub fn read_objects(&self, ty: &Type) -> Result<Self, PackError> {
        Ok(match (ty, self) {
            (Type::Struct(fields), Self::Object(object)) => read_object(&**object, fields)?,
            // The inspector shows an empty slot before it is given a resource.
            (Type::Struct(_), Self::Other(what)) if what == "null" => Self::Record(Vec::new()),
            (Type::Struct(fields), Self::Record(entries)) => {
                let read = |(name, value): &(Arc<str>, Self)| {
                    let value = match fields.member(name) {
                        Some(member) => value.read_objects(&member.ty),
                        None => Ok(value.clone()),
                    };
                    Ok((name.clone(), value.map_err(|error| error.in_field(name))?))
                };
                Self::Record(entries.iter().map(read).collect::<Result<_, PackError>>()?)
            }
            (Type::Array { element, .. }, Self::List(items)) => {
                let read = |(index, item): (usize, &Self)| {
                    (item.read_objects(element)).map_err(|error| error.in_item(index))
                };
                let items = items.iter().enumerate().map(read);
                Self::List(items.collect::<Result<_, _>>()?)
            }
            _ => self.clone(),
        })
    }
}

fn read_object(object: &dyn Object, fields: &Struct) -> Result<Value, PackError> {
    let optional = LibraryStruct::of(fields).map_or(&[][..], |known| known.optional);
    let mut entries = Vec::with_capacity(fields.members.len());
    for member in &fields.members {
        match object.property(&member.name) {
            Some((name, value)) => {
                let value = value.read_objects(&member.ty);
                entries.push((name, value.map_err(|error| error.in_field(&member.name))?));
            }
            None if optional.contains(&&*member.name) => {}
            None => {
                return Err(PackProblem::MissingProperty {
                    object: object.describe(),
                    member: member.name.clone(),
                    owner: fields.name.clone(),
                }
                .into());
            }
        }
    }
    Ok(Value::Record(entries))
}
