//! How a kernel's ports find their resources: by a binding, or by name in the pipelines around it.

use std::sync::Arc;

use compute_nodes_runtime::library::words;
use compute_nodes_runtime::{
    Fault, Location, NameError, PortInfo, Sampling, Shapes, Signature, quoted,
};
use compute_nodes_shader::PortKind;

use super::{Scope, fold};
use crate::arguments::Cell;
use crate::error::WiringError;
use crate::includes::is_unused;
use crate::port::Origin;
use crate::{Bound, Node, Resource, Stage, Target, User, offered};

const PREVIOUS: &str = "previous";
const COUNT: &str = "count";
/// No include declares a block with more before its array.
const UNUSED_WORDS: usize = 24;

/// The age at which a port finds a node of this name, if it does.
pub(crate) fn age_by_name(port: &PortInfo, node: &str) -> Option<usize> {
    [fold(node), fold(node) + PREVIOUS]
        .iter()
        .position(|wanted| port.names.iter().any(|name| fold(name) == *wanted))
}

impl Scope<'_> {
    /// What fills each port. One named `x_count` that finds nothing takes the counter of the buffer
    /// at port `x`, unless parameters have been set to fill it.
    pub fn bindings(
        &mut self,
        own: &Arc<Stage>,
        signature: &Signature,
        cells: &[Option<Arc<Cell>>],
        user: Option<User>,
    ) -> Vec<Result<Option<Bound>, Fault>> {
        self.nameless.clear();
        let mut found: Vec<_> = signature
            .ports
            .iter()
            .map(|port| self.binding(own, port, user))
            .collect();
        for (index, port) in signature.ports.iter().enumerate() {
            let is_set = signature.parameters.iter().zip(cells).any(|(parameter, cell)| {
                cell.is_some() && matches!(parameter.location, Location::Block { port, .. } if port == index)
            });
            if !matches!(found[index], Ok(None)) || port.layout.is_none() || is_set {
                continue;
            }
            let counts = |other: &PortInfo| {
                other
                    .names
                    .iter()
                    .any(|name| port.names.iter().any(|own| fold(own) == fold(name) + COUNT))
            };
            let counted = signature.ports.iter().position(counts);
            if let Some(Ok(Some(Bound {
                resource: Resource::Buffer(buffer) | Resource::Instances(buffer, _),
                ..
            }))) = counted.map(|other| &found[other])
            {
                let (runtime, buffer) = (self.resolver.scene.runtime().clone(), *buffer);
                let counter = runtime.counter_of(buffer);
                self.resolver
                    .sources
                    .probe(move || runtime.counter_of(buffer) == counter);
                found[index] = match counter {
                    None if port.is_for_append() => Err(WiringError::NoCounter.into()),
                    counter => Ok(counter.map(|counter| Bound::new(Resource::Buffer(counter)))),
                };
            }
        }
        found
    }

    /// What fills a port: the stage's own binding, a pipeline's, or a resource of that name.
    pub fn binding(
        &mut self,
        own: &Arc<Stage>,
        port: &PortInfo,
        user: Option<User>,
    ) -> Result<Option<Bound>, Fault> {
        let owners = std::iter::once(own).chain(self.pipelines());
        let explicit: Vec<_> = owners
            .filter_map(|owner| Some((owner.node, owner.binding(|name| port.is_named(name))?)))
            .collect();
        let bindings = || explicit.iter().map(|(_, binding)| binding);
        // An age alone also applies to a resource that is found further out.
        let age = bindings()
            .find(|binding| binding.age > 0 || binding.target.is_some())
            .map(|binding| binding.age);
        let sampling = Sampling {
            linear: bindings().find_map(|binding| binding.sampling.linear),
            repeat: bindings().find_map(|binding| binding.sampling.repeat),
        };
        let is_newest = |name: &str| age_by_name(port, name) == Some(1);
        let target = (explicit
            .iter()
            .find_map(|(owner, binding)| Some((*owner, binding.target.clone()?, 0))))
        .or_else(|| {
            self.pipelines()
                .find_map(|owner| Some((owner.node, owner.binding(is_newest)?.target?, 1)))
        });
        let found = match (target, offered(port)) {
            (Some((owner, target, age)), _) => {
                let resource = self.resolver.resolve(&target, Some(owner), port, user)?;
                let origin = match target {
                    Target::Object(object) => Origin::Object(object.id()),
                    _ => Origin::Named,
                };
                Some((resource, age, origin))
            }
            // An offered buffer takes no port's layout, so wiring has no need to look for it.
            (None, Some(_)) if user.is_none() || is_unused(port) => None,
            (None, Some(offered)) => Some((
                offered.buffer_of(&*self.stage_for(own, offered)?)?,
                0,
                Origin::Offered(offered.offer),
            )),
            (None, None) => self
                .by_name(port)?
                .map(|(resource, age)| (resource, age, Origin::Named)),
        };
        if let Some((resource, implied, origin)) = found {
            return Ok(Some(Bound {
                resource,
                age: age.unwrap_or(implied),
                sampling,
                origin,
            }));
        }
        if is_unused(port) && user.is_some() {
            let zeros = own.zeros.get_or_init(|| {
                (self.resolver.scene.runtime())
                    .change(|state| state.new_typed_buffer("zeros", words().into(), UNUSED_WORDS))
            });
            return Ok(Some(Bound {
                origin: Origin::Unused,
                ..Bound::new(Resource::Buffer(zeros.id()))
            }));
        }
        let provided = own
            .kernel()
            .into_iter()
            .flat_map(|kernel| kernel.provided)
            .find(|(name, _)| port.is_named(name));
        let fallback = provided.map(|(_, bound)| bound).or_else(|| {
            (port.port.kind == PortKind::Sampler).then(|| Bound::new(Resource::Sampler))
        });
        Ok(fallback.map(|bound| Bound {
            sampling: Sampling {
                linear: sampling.linear.or(bound.sampling.linear),
                ..sampling
            },
            ..bound
        }))
    }

    fn by_name(&self, port: &PortInfo) -> Result<Option<(Resource, usize)>, Fault> {
        for pipeline in self.pipelines().filter_map(|outer| outer.pipeline()) {
            let resources = pipeline.resources.lock();
            for name in &port.names {
                let folded = fold(name);
                for (age, wanted) in [Some(folded.as_str()), folded.strip_suffix(PREVIOUS)]
                    .into_iter()
                    .enumerate()
                {
                    match wanted
                        .and_then(|wanted| resources.get(wanted))
                        .map(Vec::as_slice)
                    {
                        None => {}
                        Some([only]) => return Ok(Some((only.resource.clone(), age))),
                        Some(several) => {
                            let names = several.iter().map(|child| &child.name);
                            return Err(NameError::new("the node for port", name, names, []).into());
                        }
                    }
                }
            }
        }
        Ok(None)
    }

    /// What follows "nothing is bound to port x" in a pipeline, where a node could have been found.
    pub fn unbound_hint(&self) -> String {
        let scene = self.resolver.scene;
        let children = self
            .pipelines()
            .flat_map(|outer| scene.children(outer.node));
        let resources =
            children.filter(|child| matches!(scene.find(*child), Some(Node::Resource(..))));
        let names: Vec<_> = resources.map(|child| scene.name(child)).collect();
        match (self.nearest_pipeline(), names.is_empty()) {
            (None, _) => String::new(),
            (_, true) => ", and no node has that name".into(),
            (_, false) => format!(
                ", and no node has that name; the resource nodes are {}",
                quoted(names)
            ),
        }
    }
}
