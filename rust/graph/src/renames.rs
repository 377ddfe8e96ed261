//! Which bindings keep ports on a node that they find by name, once it has another name.

use std::collections::BTreeSet;

use compute_nodes_runtime::PortInfo;

use crate::scope::{Scope, age_by_name};
use crate::{Declarations, Node, NodeId, Scene, Stage};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeptBinding {
    /// The stage that is to hold the binding.
    pub stage: NodeId,
    pub port: String,
    pub age: usize,
}

/// Call it before the node gets `new_name`. The bindings go to the node's pipeline, unless they would
/// there also reach a port that has found something else.
pub fn bindings_for_rename(
    scene: &dyn Scene,
    node: NodeId,
    new_name: &str,
) -> BTreeSet<KeptBinding> {
    let parent = scene.parent(node).and_then(|parent| scene.stage(parent));
    let pipeline = parent.filter(|parent| parent.pipeline().is_some());
    let (Some(pipeline), Some(Node::Resource(resource, _))) = (pipeline, scene.find(node)) else {
        return BTreeSet::new();
    };
    let own = |stage: &Stage, port: &PortInfo| stage.binding(|name| port.is_named(name));
    let is_bound = |stage: &Stage, port| own(stage, port).is_some_and(|own| own.target.is_some());
    let (declared, old_name) = (Declarations::of(scene, &pipeline), scene.name(node));
    let (mut finders, mut is_shadowed) = (Vec::new(), false);
    for kernel in &declared.shaders {
        for port in &kernel.shader.signature.ports {
            let Some(age) = age_by_name(port, &old_name) else {
                continue;
            };
            if age_by_name(port, new_name) == Some(age)
                || is_bound(&kernel.stage, port)
                || is_bound(&pipeline, port)
            {
                continue;
            }
            match Scope::around(scene, &kernel.stage).binding(&kernel.stage, port, None) {
                Ok(Some(bound)) if bound.resource != resource => is_shadowed = true,
                _ => finders.push((&kernel.stage, port, age)),
            }
        }
    }
    let kept = finders.into_iter().map(|(kernel, port, age)| {
        let stage = if is_shadowed { kernel } else { &pipeline };
        KeptBinding {
            stage: stage.node,
            port: port.name.clone(),
            age: own(stage, port)
                .map(|own| own.age)
                .filter(|age| *age > 0)
                .unwrap_or(age),
        }
    });
    kept.collect()
}
