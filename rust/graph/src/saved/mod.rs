//! Saving, loading and resetting all that lies under a pipeline.

mod format;
mod load;
mod save;

use std::collections::HashMap;
use std::sync::Arc;

use compute_nodes_runtime::data::Layout;
use compute_nodes_runtime::{ResourceId, TextureKind};
use compute_nodes_shader::{Struct, Type};
pub use load::Restored;
pub use save::Saving;

use self::format::Field;
use crate::{Node, NodeId, Scene, Stage};

const TEXTURE_KINDS: [TextureKind; 3] =
    [TextureKind::Flat, TextureKind::Array, TextureKind::Volume];

enum Part {
    Resource(ResourceId),
    Stage(Arc<Stage>),
}

/// A pipeline, which is ".", and the resources and stages under it, each with its path.
fn parts(scene: &dyn Scene, root: NodeId) -> Vec<(String, NodeId, Part)> {
    let (mut found, mut pending) = (Vec::new(), vec![(".".to_owned(), root)]);
    while let Some((path, node)) = pending.pop() {
        let mut unnamed = HashMap::<String, usize>::new();
        for child in scene.children(node) {
            let mut name = scene.name(child);
            // The engine's own names differ from one run to the next.
            if name.starts_with('@') {
                let class = scene.class(child).unwrap_or_default();
                let number = unnamed
                    .entry(class.clone())
                    .and_modify(|last| *last += 1)
                    .or_default();
                name = format!("@{class}@{number}");
            }
            pending.push((
                if node == root {
                    name
                } else {
                    format!("{path}/{name}")
                },
                child,
            ));
        }
        let part = match scene.find(node) {
            Some(Node::Stage(stage)) => Some(Part::Stage(stage)),
            Some(Node::Resource(resource, _)) => resource.id().map(Part::Resource),
            _ => None,
        };
        found.extend(part.map(|part| (path, node, part)));
    }
    found
}

/// The fields of a layout's header, and those of its elements.
fn fields_of(layout: &Layout) -> [Vec<Field>; 2] {
    fn add_members(fields: &mut Vec<Field>, prefix: &str, members: &Struct, offset: u32) {
        for member in &members.members {
            add(
                fields,
                format!("{prefix}{}", member.name),
                &member.ty,
                offset + member.offset,
            );
        }
    }
    fn add(fields: &mut Vec<Field>, name: String, ty: &Type, offset: u32) {
        match ty {
            Type::Struct(members) if name.is_empty() => add_members(fields, "", members, offset),
            Type::Struct(members) => add_members(fields, &(name + "."), members, offset),
            _ => fields.push(Field {
                name,
                ty: ty.to_string(),
                offset,
                size: ty.size(),
            }),
        }
    }
    let [mut header, mut element] = [Vec::new(), Vec::new()];
    add_members(&mut header, "", &layout.header, 0);
    add(&mut element, String::new(), &layout.element, 0);
    [header, element]
}
