//! Saving, loading and resetting all that lies under a pipeline.

mod contents;
pub(crate) mod error;
mod fields;
mod format;
mod load;
mod save;

use std::collections::HashMap;
use std::sync::Arc;

use compute_nodes_runtime::{ResourceId, TextureKind};

use crate::{Node, NodeId, Scene, Stage};
pub use format::Saved;
pub use load::{Loaded, Restarted};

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
