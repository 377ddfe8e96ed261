//! A stage and all under it as plain data, with every name resolved.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use compute_nodes_runtime::data::Value;
use compute_nodes_runtime::library::{Algorithm, Offer};
use compute_nodes_runtime::{
    Bytecode, Fault, Lane, Placement, ResourceId, Shader, Specialization, TextureShape,
};

use crate::arguments::Cell;
use crate::error::WiringError;
use crate::includes::layout_constant;
use crate::scope::{Resolver, Scope};
use crate::structs::follow_structs;
use crate::{
    Bound, EngineObject, KernelSettings, Kind, Library, Node, NodeId, Refresh, Resource, Scene,
    Size, SizeMode, Sources, Stage, User,
};

/// Which of a pipeline's stages a run goes through.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    All,
    /// All but those that run every frame and are paused.
    Unpaused,
    /// All but those that run every frame.
    Step,
    /// Only those, once each, unless they are paused.
    Frame,
}

pub struct Description {
    pub(crate) root: Described,
    /// The nearest pipeline around the stage, whose clock it reads when it runs alone.
    pub(crate) enclosing: Option<Arc<Stage>>,
    pub(crate) sources: Sources,
    pub(crate) objects: Vec<Arc<dyn EngineObject>>,
    pub(crate) updates: Vec<Update>,
    /// For a run between two steps, the library stages of those steps, each with its label.
    pub(crate) stepped: Vec<(Arc<str>, Box<dyn Algorithm>)>,
    /// Whether a run has made the copies of the engine's textures, and has logged the warnings.
    pub(crate) is_refreshed: AtomicBool,
    pub(crate) has_warned: AtomicBool,
}

/// Brings a stage's input up to date before a run.
pub(crate) type Update = Box<dyn Fn() -> Result<(), Fault> + Send + Sync>;

/// One appearance of a stage.
pub(crate) struct Described {
    pub stage: Arc<Stage>,
    /// Its place among all of the description's stages.
    pub index: usize,
    pub label: Arc<str>,
    pub name: Arc<str>,
    pub placement: Placement,
    /// A disabled stage is described only for a survey.
    pub is_enabled: bool,
    pub only_when_changed: bool,
    pub pipeline: Option<NodeId>,
    pub body: Result<Body, Fault>,
    /// The resources that a library stage has looked up, each with its property.
    pub links: Vec<(String, Resource)>,
    /// The copies that it needs of the engine's textures.
    pub refreshes: Vec<(ResourceId, TextureShape, Refresh)>,
    /// See [`EngineObject::edition`].
    pub editions: Vec<u64>,
}

pub(crate) enum Body {
    Kernel(Box<KernelDescription>),
    Library(Box<dyn Algorithm>),
    Pipeline {
        stages: Vec<Described>,
        iterations: u32,
        profile: bool,
        cleared: Vec<ResourceId>,
    },
}

pub(crate) struct KernelDescription {
    pub settings: KernelSettings,
    pub shader: Arc<Shader>,
    /// The shader with its constants baked in.
    pub code: Result<Arc<Bytecode>, Fault>,
    pub ports: Vec<Result<Option<Bound>, Fault>>,
    /// What a message about a port that nothing fills goes on with.
    pub unbound_hint: String,
    /// For each parameter, its value if it has been given one.
    pub cells: Vec<Option<Arc<Cell>>>,
    pub has_clock: bool,
    /// A fault matters only to a run that brings no size of its own.
    pub size: Result<Size, Fault>,
}

/// Finds the resources that a library stage's properties name.
pub struct Links<'a, 'b>(
    &'a mut Scope<'b>,
    &'a Arc<Stage>,
    &'a mut Vec<(String, Resource)>,
);

impl Links<'_, '_> {
    pub fn resource(&mut self, property: &str, node: Option<NodeId>) -> Result<Resource, Fault> {
        let node = node.ok_or_else(|| Fault::unset(property))?;
        let resource = self
            .0
            .resolver
            .resource(node)
            .map_err(|fault| fault.at(property))?;
        if !self.2.iter().any(|(known, _)| known == property) {
            self.2.push((property.into(), resource.clone()));
        }
        Ok(resource)
    }

    pub fn buffer(&mut self, property: &str, node: Option<NodeId>) -> Result<ResourceId, Fault> {
        match self.resource(property, node)? {
            Resource::Buffer(buffer) => Ok(buffer),
            _ => Err(WiringError::NoBuffer(property.into()).into()),
        }
    }

    /// A texture of ours that holds what one of the engine's does.
    pub fn texture(
        &mut self,
        property: &str,
        object: Arc<dyn EngineObject>,
    ) -> Result<ResourceId, Fault> {
        let texture = match self.0.resolver.scene.find(object.id()) {
            // A ComputeTexture's view stands for the ComputeTexture.
            Some(Node::Resource(..)) => self.resource(property, Some(object.id()))?,
            _ => (self.0.resolver.attach(object, EngineObject::contents))
                .map_err(|fault| fault.at(property))?,
        };
        texture.id().ok_or_else(|| WiringError::NoTexture.into())
    }

    /// The library stage itself.
    pub fn stage(&self) -> &Arc<Stage> {
        self.1
    }

    /// The settings of the last stage before this one that makes the offer.
    pub fn provider(&mut self, offer: &'static Offer) -> Option<Arc<dyn Library>> {
        match &self.0.provider(self.1, offer, None)?.kind {
            Kind::Library(library) => Some(library.clone()),
            _ => None,
        }
    }

    /// Calls `update` at the start of each run. Describing only looks, so work that takes time or
    /// changes anything belongs there.
    pub fn before_each_run(
        &mut self,
        update: impl Fn() -> Result<(), Fault> + Send + Sync + 'static,
    ) {
        let label = self.1.label(self.0.resolver.scene);
        self.0
            .updates
            .push(Box::new(move || update().map_err(|fault| fault.at(&label))));
    }

    /// The node at a path from the stage.
    pub fn at_path(&self, property: &str, path: &str) -> Result<NodeId, Fault> {
        let missing = || Fault::from(WiringError::NoNode(path.to_string())).at(property);
        self.0
            .resolver
            .scene
            .at_path(self.1.node, path)
            .ok_or_else(missing)
    }

    pub fn sources(&mut self) -> &mut Sources {
        &mut self.0.resolver.sources
    }
}

struct Describer<'a> {
    includes_disabled: bool,
    phase: Phase,
    count: usize,
    stepped: Vec<(Arc<str>, Box<dyn Algorithm>)>,
    scene: &'a dyn Scene,
}

impl Description {
    /// The stage as a run of it sees it.
    pub fn of(scene: &dyn Scene, stage: &Arc<Stage>) -> Self {
        Self::new(scene, stage, false, Phase::All)
    }

    pub(crate) fn new(
        scene: &dyn Scene,
        stage: &Arc<Stage>,
        includes_disabled: bool,
        phase: Phase,
    ) -> Self {
        let mut scope = Scope::around(scene, stage);
        let enclosing = scope.nearest_pipeline().cloned();
        let mut describer = Describer {
            includes_disabled,
            phase,
            count: 0,
            stepped: Vec::new(),
            scene,
        };
        let mut root = describer.stage(&mut scope, stage);
        root.is_enabled = true;
        Self {
            root,
            enclosing,
            sources: scope.resolver.sources,
            objects: scope.resolver.objects,
            updates: scope.updates,
            stepped: describer.stepped,
            is_refreshed: AtomicBool::new(false),
            has_warned: AtomicBool::new(false),
        }
    }
}

impl Described {
    /// This stage and all under it, in the order in which they run.
    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Self)) {
        visitor(self);
        self.stages().iter().for_each(|stage| stage.visit(visitor));
    }

    pub fn stages(&self) -> &[Self] {
        match &self.body {
            Ok(Body::Pipeline { stages, .. }) => stages,
            _ => &[],
        }
    }

    pub fn kernel(&self) -> Option<&KernelDescription> {
        match &self.body {
            Ok(Body::Kernel(kernel)) => Some(kernel),
            _ => None,
        }
    }
}

impl Describer<'_> {
    fn stage(&mut self, scope: &mut Scope, stage: &Arc<Stage>) -> Described {
        let (index, options, placement) = (self.count, stage.options(), scope.placement(stage));
        self.count += 1;
        // Such a pipeline is there only to lead to the stages in it that run every frame.
        let is_passed_through = self.phase == Phase::Frame;
        scope.count_stage();
        let (mut links, earlier_objects) = (Vec::new(), scope.resolver.objects.len());
        let body = match &stage.kind {
            Kind::Kernel(settings) => {
                let settings = settings.lock().clone();
                describe_kernel(scope, stage, settings, placement.lane)
                    .map(|kernel| Body::Kernel(Box::new(kernel)))
            }
            Kind::Library(library) => {
                scope.pass(vec![stage.clone()]);
                library
                    .algorithm(&mut Links(scope, stage, &mut links))
                    .map(Body::Library)
            }
            Kind::Pipeline(pipeline) => {
                let settings = pipeline.settings();
                let stages = scope
                    .within(stage, |scope| self.stages_in(scope, stage))
                    .flatten();
                stages.map(|stages| Body::Pipeline {
                    stages,
                    iterations: if is_passed_through {
                        1
                    } else {
                        settings.iterations
                    },
                    profile: settings.profile && !is_passed_through,
                    cleared: if is_passed_through {
                        Vec::new()
                    } else {
                        pipeline.cleared.lock().clone()
                    },
                })
            }
        };
        let objects = scope.resolver.objects[earlier_objects..].iter();
        let own_objects = objects.filter(|_| stage.pipeline().is_none());
        Described {
            editions: own_objects.map(|object| object.edition()).collect(),
            refreshes: std::mem::take(&mut scope.resolver.refreshes),
            stage: stage.clone(),
            index,
            label: stage.label(self.scene).into(),
            name: self.scene.name(stage.node).into(),
            placement,
            is_enabled: options.enabled,
            only_when_changed: options.only_when_changed && !is_passed_through,
            pipeline: scope.nearest_pipeline().map(|pipeline| pipeline.node),
            body,
            links,
        }
    }

    fn note_stepped(&mut self, scope: &mut Scope, stage: &Arc<Stage>) {
        if let Kind::Library(library) = &stage.kind {
            let updates = scope.updates.len();
            let algorithm = library.algorithm(&mut Links(scope, stage, &mut Vec::new()));
            scope.updates.truncate(updates);
            scope.resolver.refreshes.clear();
            let label = stage.label(self.scene).into();
            self.stepped.extend(algorithm.map(|it| (label, it)));
        }
    }

    fn stages_in(&mut self, scope: &mut Scope, pipeline: &Stage) -> Result<Vec<Described>, Fault> {
        let mut described = Vec::new();
        for stage in pipeline.stages(self.scene, &mut scope.resolver.sources)? {
            let (options, outer) = (stage.options(), self.phase);
            let is_paused = || {
                self.scene
                    .can_process(stage.node)
                    .or(self.scene.can_process(pipeline.node))
                    == Some(false)
            };
            let phase = match (outer, options.every_frame) {
                (Phase::Step, true) => None,
                (Phase::Frame | Phase::Unpaused, true) if is_paused() => None,
                (Phase::Frame, true) => Some(Phase::Unpaused),
                (Phase::Frame, false) => stage.pipeline().map(|_| outer),
                _ => Some(outer),
            };
            match phase.filter(|_| options.enabled || self.includes_disabled) {
                Some(phase) => {
                    self.phase = phase;
                    described.push(self.stage(scope, &stage));
                    self.phase = outer;
                }
                None => {
                    if outer == Phase::Frame && options.enabled && !options.every_frame {
                        self.note_stepped(scope, &stage);
                    }
                    scope.pass(vec![stage]);
                }
            }
        }
        Ok(described)
    }
}

/// The id and bits of each specialization constant that has a value, which `sources` then depends on.
pub(crate) fn constants(
    shader: &Shader,
    cells: &[Option<Arc<Cell>>],
    sources: &mut Sources,
) -> Result<Vec<(u32, u64)>, Fault> {
    let set = shader.signature.parameters.iter().zip(cells);
    let constants = set.filter_map(|(parameter, cell)| {
        let constant = cell
            .as_ref()?
            .with_value(|value| parameter.as_constant(value))?;
        cell.as_ref()?.bake(sources);
        Some(constant)
    });
    constants.collect()
}

fn describe_kernel(
    scope: &mut Scope,
    stage: &Arc<Stage>,
    settings: KernelSettings,
    lane: Lane,
) -> Result<KernelDescription, Fault> {
    let shader = settings.shader()?;
    let (signature, user) = (
        &shader.signature,
        User {
            lane,
            shader: &shader,
        },
    );
    let mut cells = scope.cells(stage, signature);
    scope.supply(stage, signature, &mut cells);
    let ports = scope.bindings(stage, signature, &cells, Some(user));
    let mut filled = signature.ports.iter().zip(&ports);
    let has_unbound =
        filled.any(|(port, found)| matches!(found, Ok(None)) && port.parameter_block.is_none());
    let (sources, is_bound) = (&mut scope.resolver.sources, |port: usize| {
        !matches!(ports[port], Ok(None))
    });
    let given = constants(&shader, &cells, sources).and_then(|constants| {
        Ok(Specialization {
            constants,
            members: follow_structs(signature, &mut cells, is_bound, sources)?,
            checks: settings.checks,
            live_lengths: Vec::new(),
        })
    });
    Ok(KernelDescription {
        code: given.and_then(|given| specialize(&shader, given, &ports, lane)),
        unbound_hint: if has_unbound {
            scope.unbound_hint()
        } else {
            String::new()
        },
        has_clock: settings.has_clock || scope.nearest_pipeline().is_some(),
        size: own_size(&settings, &shader, &mut scope.resolver),
        ports,
        cells,
        settings,
        shader,
    })
}

fn specialize(
    shader: &Arc<Shader>,
    mut form: Specialization,
    ports: &[Result<Option<Bound>, Fault>],
    lane: Lane,
) -> Result<Arc<Bytecode>, Fault> {
    // Backwards, so that of several MultiMeshes with one constant the first counts.
    for (port, found) in shader.signature.ports.iter().zip(ports).rev() {
        if let Ok(Some(bound)) = found
            && let Resource::Instances(_, layout) = &bound.resource
            && let Ok(index) = shader.signature.parameter(&layout_constant(port))
            && let Some(constant) = shader.signature.parameters[index]
                .as_constant(&Value::Int(layout.bits()))
                .transpose()?
        {
            form.constants.retain(|other| other.0 != constant.0);
            form.constants.push(constant);
        }
    }
    let code = shader.specialize(&form)?;
    if lane == Lane::Cpu {
        compute_nodes_cpu::check_code(&code)?;
    }
    Ok(code)
}

fn own_size(
    settings: &KernelSettings,
    shader: &Shader,
    resolver: &mut Resolver,
) -> Result<Size, Fault> {
    Ok(match settings.size_mode {
        SizeMode::Auto => Size::Auto,
        SizeMode::Port => {
            let port = shader.signature.port(&settings.size_port);
            Size::Port(port.map_err(|error| Fault::from(error).at("size_port"))?)
        }
        SizeMode::Invocations => Size::Invocations(settings.size),
        SizeMode::Groups => Size::Groups(settings.size),
        SizeMode::Indirect => match settings.indirect_buffer.map(|node| resolver.resource(node)) {
            Some(Ok(Resource::Buffer(buffer))) => Size::Indirect(buffer, settings.indirect_offset),
            _ => {
                return Err(WiringError::NoIndirectBuffer.into());
            }
        },
    })
}
