//! How a port that takes a stage, such as a grid, finds that stage.

use std::collections::HashSet;
use std::sync::Arc;

use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::Offer;

use super::{Scope, fold};
use crate::error::WiringError;
use crate::{Kind, Node, NodeId, Offered, Stage, Target};

impl Scope<'_> {
    /// Notes what these stages, and those inside them, offer the ones that follow. A disabled
    /// stage counts too, as it still holds what it last made.
    pub fn pass(&mut self, stages: Vec<Arc<Stage>>) {
        let providers = self.providers_among(stages);
        self.providers.extend(providers);
    }

    fn providers_among(&mut self, mut stages: Vec<Arc<Stage>>) -> Vec<Arc<Stage>> {
        let (mut providers, mut seen) = (Vec::new(), HashSet::new());
        while let Some(stage) = stages.pop() {
            match &stage.kind {
                _ if stage.offer().is_some() => providers.insert(0, stage),
                Kind::Pipeline(_) if seen.insert(stage.node) => {
                    stages.extend(
                        stage
                            .stages(self.resolver.scene, &mut self.resolver.sources)
                            .unwrap_or_default(),
                    );
                }
                _ => {}
            }
        }
        providers
    }

    /// The stages before a node among those of its parent.
    fn stages_before(&mut self, node: NodeId, parent: NodeId) -> Vec<Arc<Stage>> {
        let scene = self.resolver.scene;
        let listed = scene
            .stage(parent)
            .and_then(|parent| parent.stages(scene, &mut self.resolver.sources).ok());
        match listed.filter(|listed| listed.iter().any(|stage| stage.node == node)) {
            Some(listed) => listed
                .into_iter()
                .take_while(|stage| stage.node != node)
                .collect(),
            None => {
                let earlier = scene
                    .children(parent)
                    .into_iter()
                    .take_while(|sibling| *sibling != node);
                earlier.filter_map(|sibling| scene.stage(sibling)).collect()
            }
        }
    }

    /// The last stage that makes this offer, under this name if one is given: in the run so far,
    /// or else before `user` or one of its ancestors in the tree.
    pub fn provider(
        &mut self,
        user: &Stage,
        offer: &'static Offer,
        name: Option<&str>,
    ) -> Option<Arc<Stage>> {
        let scene = self.resolver.scene;
        let is_named =
            |stage: &Stage| name.is_none_or(|name| fold(name) == fold(&scene.name(stage.node)));
        let last_of = |providers: &[Arc<Stage>]| {
            providers
                .iter()
                .rfind(|stage| stage.offer().is_some_and(|own| own.0 == offer) && is_named(stage))
                .cloned()
        };
        let (mut found, mut node) = (last_of(&self.providers), user.node);
        while let (None, Some(parent)) = (&found, self.resolver.scene.parent(node)) {
            let earlier = self.stages_before(node, parent);
            (found, node) = (last_of(&self.providers_among(earlier)), parent);
        }
        found.inspect(|stage| self.resolver.sources.add(&stage.revision))
    }

    /// A stage of this name that comes after the kernel, and so still holds what its last run made.
    fn later_provider(&mut self, offer: &'static Offer, name: &str) -> Option<Arc<Stage>> {
        let (scene, around) = (self.resolver.scene, self.pipelines().cloned().collect());
        let mut providers = self.providers_among(around).into_iter();
        let found = providers.find(|stage| {
            stage.offer().is_some_and(|own| own.0 == offer)
                && fold(name) == fold(&scene.name(stage.node))
        });
        found.inspect(|stage| self.resolver.sources.add(&stage.revision))
    }

    /// The stage at a kernel's port: one that is bound, one of the port's name, or else the last.
    pub(super) fn stage_for(
        &mut self,
        kernel: &Arc<Stage>,
        Offered { offer, name, .. }: Offered,
    ) -> Result<Arc<Stage>, Fault> {
        let scene = self.resolver.scene;
        // A resource under that name is meant for a port of the shader's own.
        let bound = std::iter::once(kernel)
            .chain(self.pipelines())
            .find_map(|owner| {
                let node = match owner.binding(|port| port == name)?.target? {
                    Target::Node(node) => Some(node),
                    Target::Path(path) => scene.at_path(owner.node, &path),
                    _ => return None,
                };
                match node.and_then(|node| scene.find(node)) {
                    Some(Node::Stage(stage)) => Some(Ok(stage)),
                    Some(_) => None,
                    None => Some(Err(WiringError::StageGone(offer.class, name.into()).into())),
                }
            });
        if let Some(bound) = bound {
            return bound.inspect(|stage| self.resolver.sources.add(&stage.revision));
        }
        // The port that comes with the include itself has no name of the user's choosing.
        let named = (name != offer.name)
            .then(|| {
                let earlier = self.provider(kernel, offer, Some(name));
                earlier.or_else(|| self.later_provider(offer, name))
            })
            .flatten();
        if let Some(named) = named {
            return Ok(named);
        }
        let last = self.provider(kernel, offer, None);
        let last = last.ok_or(WiringError::NoStageBefore(offer.name, offer.class))?;
        if name != offer.name {
            let mut others = self.nameless.iter();
            if let Some((_, other)) = others.find(|it| it.0 == offer && it.1 != name) {
                return Err(WiringError::SameStage(offer.class, other.clone()).into());
            }
            self.nameless.push((offer, name.into()));
        }
        Ok(last)
    }
}
