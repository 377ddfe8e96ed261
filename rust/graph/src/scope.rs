//! The pipelines around a stage, and how its ports and parameters find their values in them.

use std::collections::HashSet;
use std::sync::Arc;

use compute_nodes_runtime::library::{Offer, words};
use compute_nodes_runtime::{
    Cause, Fault, Location, NameError, Placement, PortInfo, ResourceId, Sampling, Shapes,
    Signature, TextureShape, quoted,
};
use compute_nodes_shader::PortKind;

use crate::arguments::Cell;
use crate::error::WiringError;
use crate::includes::is_unused;
use crate::port::Origin;
use crate::{
    Bound, EngineObject, Given, Kind, Node, NodeId, Offered, Refresh, Resource, Scene, Sources,
    Stage, Target, User, offered,
};

pub(crate) const MAX_DEPTH: usize = 64;
pub(crate) const MAX_STAGES: usize = 1 << 16;
const PREVIOUS: &str = "previous";
const COUNT: &str = "count";
/// No include declares a block with more before its array.
const UNUSED_WORDS: usize = 24;

/// Lets `boid_data` meet `BoidData`.
pub(crate) fn fold(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// The age at which a port finds a node of this name, if it does.
pub(crate) fn age_by_name(port: &PortInfo, node: &str) -> Option<usize> {
    [fold(node), fold(node) + PREVIOUS]
        .iter()
        .position(|wanted| port.names.iter().any(|name| fold(name) == *wanted))
}

/// Turns targets into resources, and notes what that depends on.
pub(crate) struct Resolver<'a> {
    pub scene: &'a dyn Scene,
    pub sources: Sources,
    /// The copies of the engine's textures that the targets so far need.
    pub refreshes: Vec<(ResourceId, TextureShape, Refresh)>,
    pub objects: Vec<Arc<dyn EngineObject>>,
}

impl<'a> Resolver<'a> {
    pub fn new(scene: &'a dyn Scene) -> Self {
        Self {
            scene,
            sources: Sources::default(),
            refreshes: Vec::new(),
            objects: Vec::new(),
        }
    }

    /// The resource of a resource node.
    pub fn resource(&mut self, node: NodeId) -> Result<Resource, Fault> {
        match self.scene.find(node) {
            Some(Node::Resource(resource, revision)) => {
                self.sources.add(&revision);
                Ok(resource)
            }
            _ => Err(Cause::Freed.into()),
        }
    }

    /// What fills this port. A path starts from `owner`.
    pub fn resolve(
        &mut self,
        target: &Target,
        owner: Option<NodeId>,
        port: &PortInfo,
        user: Option<User>,
    ) -> Result<Resource, Fault> {
        let node = match target {
            Target::Resource(resource) => return Ok(resource.clone()),
            Target::List(items) => {
                let items = items
                    .iter()
                    .map(|item| self.resolve(item, owner, port, user));
                return items.collect::<Result<_, _>>().map(Resource::List);
            }
            Target::Path(path) => {
                let node = owner.and_then(|owner| self.scene.at_path(owner, path));
                let can_fill = |node: &NodeId| {
                    matches!(
                        self.scene.find(*node),
                        Some(Node::Resource(..) | Node::Object(_))
                    )
                };
                let missing = || Fault::from(WiringError::NoResourceNode(path.to_string()));
                node.filter(can_fill).ok_or_else(missing)?
            }
            Target::Node(node) => *node,
            // A ComputeTexture's view stands for the ComputeTexture.
            Target::Object(object) => object.id(),
        };
        let object = match (self.scene.find(node), target) {
            (Some(Node::Object(object)), _) => object,
            (None, Target::Object(object)) => object.clone(),
            (Some(Node::Stage(_)), _) => {
                return Err(WiringError::UnwantedStage(self.scene.title(node)).into());
            }
            _ => return self.resource(node),
        };
        self.objects.push(object.clone());
        let attachment = object.attach(port, user, &mut self.sources)?;
        let refresh = attachment.resource.id().zip(attachment.refresh);
        self.refreshes
            .extend(refresh.map(|(id, (shape, how))| (id, shape, how)));
        Ok(attachment.resource)
    }
}

struct Enclosing {
    pipeline: Arc<Stage>,
    /// Whether it is being gone through, as opposed to only standing around what is.
    is_running: bool,
}

pub(crate) struct Scope<'a> {
    pub resolver: Resolver<'a>,
    pub updates: Vec<crate::describe::Update>,
    /// Outermost first.
    enclosing: Vec<Enclosing>,
    stages_seen: usize,
    /// The stages that offer ports, among those that have been described or passed over.
    providers: Vec<Arc<Stage>>,
}

impl<'a> Scope<'a> {
    pub fn empty(scene: &'a dyn Scene) -> Self {
        Self {
            resolver: Resolver::new(scene),
            updates: Vec::new(),
            enclosing: Vec::new(),
            stages_seen: 0,
            providers: Vec::new(),
        }
    }

    /// The scope that a stage has from its ancestors.
    pub fn around(scene: &'a dyn Scene, stage: &Stage) -> Self {
        let mut scope = Self::empty(scene);
        scope.resolver.sources.add(&stage.revision);
        let ancestors = std::iter::successors(scene.parent(stage.node), |node| scene.parent(*node));
        for pipeline in ancestors
            .filter_map(|node| scene.stage(node))
            .filter(|stage| stage.pipeline().is_some())
        {
            scope.resolver.sources.add(&pipeline.revision);
            scope.enclosing.insert(
                0,
                Enclosing {
                    pipeline,
                    is_running: false,
                },
            );
        }
        scope
    }

    /// Calls `inside` with the pipeline as the nearest one. A fault is the pipeline's own.
    pub fn within<R>(
        &mut self,
        pipeline: &Arc<Stage>,
        inside: impl FnOnce(&mut Self) -> R,
    ) -> Result<R, Fault> {
        let running = self
            .enclosing
            .iter()
            .filter(|outer| outer.is_running)
            .map(|outer| &outer.pipeline);
        let cycle = running.skip_while(|outer| !Arc::ptr_eq(outer, pipeline));
        let cycle: Vec<String> = cycle
            .map(|outer| outer.label(self.resolver.scene))
            .collect();
        if let Some(first) = cycle.first() {
            return Err(WiringError::Cycle {
                cycle: cycle.join(" > "),
                first: first.to_string(),
            }
            .into());
        }
        self.count_stage();
        if self.enclosing.len() >= MAX_DEPTH || self.stages_seen > MAX_STAGES {
            return Err(WiringError::TooManyStages.into());
        }
        self.enclosing.push(Enclosing {
            pipeline: pipeline.clone(),
            is_running: true,
        });
        let result = inside(self);
        self.enclosing.pop();
        Ok(result)
    }

    pub fn count_stage(&mut self) {
        self.stages_seen += 1;
    }

    /// Nearest first.
    fn pipelines(&self) -> impl Iterator<Item = &Arc<Stage>> + Clone {
        self.enclosing.iter().rev().map(|outer| &outer.pipeline)
    }

    pub fn nearest_pipeline(&self) -> Option<&Arc<Stage>> {
        self.pipelines().next()
    }

    /// Where a stage in this scope runs.
    pub fn placement(&self, stage: &Stage) -> Placement {
        let inherited = || self.pipelines().find_map(|outer| outer.options().lane);
        let runtime = self.resolver.scene.runtime();
        let placement = runtime.place(stage.options().lane.or_else(inherited));
        let needs_cpu = match &stage.kind {
            Kind::Kernel(settings) => {
                let settings = settings.lock();
                // An effect's own ports are only on the main device.
                settings.checks.any()
                    || runtime.has_broken_barriers()
                        && settings.provided.is_empty()
                        && settings
                            .shader()
                            .is_ok_and(|shader| shader.interface().uses_barriers)
            }
            Kind::Library(_) => runtime.has_broken_barriers(),
            _ => false,
        };
        match needs_cpu {
            true => Placement {
                lane: compute_nodes_runtime::Lane::Cpu,
                ..placement
            },
            false => placement,
        }
    }

    /// What fills each port. One named `x_count` that finds nothing takes the counter of the buffer
    /// at port `x`, unless parameters have been set to fill it.
    pub fn bindings(
        &mut self,
        own: &Arc<Stage>,
        signature: &Signature,
        cells: &[Option<Arc<Cell>>],
        user: Option<User>,
    ) -> Vec<Result<Option<Bound>, Fault>> {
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

    /// For each parameter, the value that the stage or the nearest pipeline has set.
    pub fn cells(&self, own: &Arc<Stage>, signature: &Signature) -> Vec<Option<Arc<Cell>>> {
        let mut cells = vec![None; signature.parameters.len()];
        for owner in self
            .enclosing
            .iter()
            .map(|outer| &outer.pipeline)
            .chain([own])
        {
            for (name, cell) in owner.cells() {
                if let Ok(index) = signature.parameter(&name) {
                    cells[index] = Some(cell);
                }
            }
        }
        cells
    }

    /// Gives a cell to each parameter that has none and that the scene fills in.
    pub fn supply(&mut self, own: &Stage, signature: &Signature, cells: &mut [Option<Arc<Cell>>]) {
        let all = signature.parameters.iter().zip(cells);
        for (parameter, cell) in all.filter(|(_, cell)| cell.is_none()) {
            if let Some(supplier) = self.resolver.scene.supplier(own.node, &parameter.name) {
                let given = move || Given {
                    value: supplier(),
                    original: None,
                };
                let cell = cell.insert(Cell::new(given())).clone();
                self.updates.push(Box::new(move || {
                    cell.set(given());
                    Ok(())
                }));
            }
        }
    }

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
        providers.find(|stage| {
            stage.offer().is_some_and(|own| own.0 == offer)
                && fold(name) == fold(&scene.name(stage.node))
        })
    }

    /// The stage at a kernel's port: one that is bound, one of the port's name, or else the last.
    fn stage_for(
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
        named
            .or_else(|| self.provider(kernel, offer, None))
            .ok_or_else(|| WiringError::NoStageBefore(offer.name, offer.class).into())
    }
}
