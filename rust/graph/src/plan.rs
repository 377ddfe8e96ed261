//! Planning: a pure function of a description and a read-only view of the resources' shapes.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::data::{Layout, Value};
use compute_nodes_runtime::library::{Algorithm, Missing, Recipe, TextureCopy};
use compute_nodes_runtime::{
    BuiltIn, BuiltInForm, Bytecode, Claim, Devices, Fault, Fit, Geometry, Input, KernelCall, Lane,
    Native, Operation, Preview, ResourceId, Sampling, Shapes, TextureShape,
};

use crate::bound::BoundKernel;
use crate::clock::clock_reading;
use crate::debugging;
use crate::describe::{Body, Described, KernelDescription};
use crate::port::{at_port, check_count, preview_adoption};
use crate::size::{Sizer, check_indirect, counted_buffer};
use crate::step::{KernelStep, Step, Work};
use crate::{Description, InstanceLayout, NodeId, Refresh, Resource, Size, Stage, Tiling};

/// After this many iterations, a loop's outputs must have settled on their sizes.
const MAX_UNROLLED: usize = 8;
/// As in `hide_dead.glsl`.
const HIDE_DEAD_LOCAL_SIZE: u32 = 128;

/// Why a stage cannot run.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub stage: NodeId,
    pub label: Arc<str>,
    /// What is wrong, without where.
    pub fault: Fault,
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        problem.fault.at(problem.label)
    }
}

/// Something that must be done, with no lock held, before a run can be planned for good.
pub(crate) enum Preparation {
    /// A resource takes the type of a kernel's port.
    Adopt {
        code: Arc<Bytecode>,
        port: usize,
        item: Resource,
        claim: Claim,
    },
    /// A resource that stands in for an object of the engine's takes that object's shape.
    Fit(ResourceId, Fit),
    Refresh(Arc<dyn Fn() -> Result<(), Fault> + Send + Sync>),
    Create(Arc<Stage>, Missing),
}

/// What planning has found out about one appearance of a stage.
#[derive(Clone, Default)]
pub(crate) struct Finding {
    /// Its own, or that of the first enabled stage under it that has one.
    pub problem: Option<Problem>,
    /// These are also logged at the first run.
    pub warnings: Vec<String>,
    /// What is wrong between this stage and others, which its pipeline shows too.
    pub pitfalls: Vec<String>,
    pub tiling: Option<Tiling>,
    /// What a library stage stores to; see [`crate::uses::written_by`].
    pub written: Vec<(ResourceId, bool)>,
}

pub struct Plan {
    /// Every problem of an enabled stage, in the order of the stages. With any, nothing may run.
    pub problems: Vec<Problem>,
    /// It leaves out the stages that have a problem.
    pub(crate) root: Option<Step>,
    /// Each with the label of the stage that needs it.
    pub(crate) preparations: Vec<(Arc<str>, Preparation)>,
    /// By the index of the described stage.
    pub(crate) findings: HashMap<usize, Finding>,
    /// The resources that it was made from.
    pub(crate) stamps: Vec<(ResourceId, Option<u64>)>,
}

struct Planner<'a> {
    preview: Preview<'a>,
    is_refreshed: bool,
    preparations: Vec<(Arc<str>, Preparation)>,
    findings: HashMap<usize, Finding>,
    problems: Vec<Problem>,
    /// The outputs that the stages so far resize or retype.
    fitted: Vec<ResourceId>,
    indexes: crate::pitfalls::Indexes,
}

impl Plan {
    /// `size` replaces that of a kernel which runs alone.
    pub fn new(
        description: &Description,
        shapes: &dyn Shapes,
        devices: &Devices,
        size: Option<Size>,
    ) -> Self {
        let mut planner = Planner {
            preview: Preview::new(shapes, devices),
            is_refreshed: description.is_refreshed.load(Relaxed),
            preparations: Vec::new(),
            findings: HashMap::new(),
            problems: Vec::new(),
            fitted: Vec::new(),
            indexes: Default::default(),
        };
        // First, as a library stage may work on a buffer that only a later kernel gives a type.
        planner.adopt_all(&description.root);
        let root = planner.step(&description.root, size);
        Self {
            problems: planner.problems,
            root,
            preparations: planner.preparations,
            findings: planner.findings,
            stamps: planner.preview.stamps(),
        }
    }
}

impl Planner<'_> {
    fn finding(&mut self, stage: &Described) -> &mut Finding {
        self.findings.entry(stage.index).or_default()
    }

    fn refuse(&mut self, stage: &Described, fault: Fault) {
        let problem = Problem {
            stage: stage.stage.node,
            label: stage.label.clone(),
            fault,
        };
        self.finding(stage).problem.get_or_insert(problem);
    }

    fn adopt_all(&mut self, stage: &Described) {
        if let Some(Err(fault)) = stage.kernel().map(|kernel| self.adopt(stage, kernel)) {
            self.refuse(stage, fault);
        }
        let enabled = stage.stages().iter().filter(|inner| inner.is_enabled);
        enabled.for_each(|inner| self.adopt_all(inner));
    }

    /// Gives a kernel's resources the shapes that its ports and the engine's objects call for.
    fn adopt(&mut self, stage: &Described, kernel: &KernelDescription) -> Result<(), Fault> {
        let bound = BoundKernel::new(kernel, stage.placement.lane)?;
        let mut needed = Vec::new();
        for (copy, shape, how) in &kernel.refreshes {
            let preparation = match how {
                Refresh::OnHost(write) if !self.is_refreshed => Preparation::Refresh(write.clone()),
                Refresh::OnDevice(_) if self.preview.shape(*copy)?.texture() != Some(*shape) => {
                    Preparation::Fit(*copy, Fit::Texture(*shape))
                }
                _ => continue,
            };
            self.preview.fit(*copy, &Fit::Texture(*shape))?;
            needed.push(preparation);
        }
        for (index, (port, filling)) in bound.filled_ports().enumerate() {
            let Some(filling) = filling else { continue };
            check_count(port, &filling.resource).map_err(|fault| at_port(port, fault))?;
            for item in filling.typed_items() {
                let claim = &kernel.settings.claims[index];
                if preview_adoption(&mut self.preview, port, item, claim)
                    .map_err(|fault| at_port(port, fault))?
                {
                    let (code, item, claim) = (bound.code.clone(), item.clone(), claim.clone());
                    needed.push(Preparation::Adopt {
                        code,
                        port: index,
                        item,
                        claim,
                    });
                }
                if let Resource::Instances(buffer, layout) = item
                    && let Some(fit) = self.fit_for_instances(*buffer, layout)?
                {
                    // The count of the instances that are shown must never pass their number.
                    let none_shown = (self.shown_of(*buffer), Fit::Untyped(4, 1));
                    for (buffer, fit) in [(*buffer, fit), none_shown] {
                        self.preview.fit(buffer, &fit)?;
                        needed.push(Preparation::Fit(buffer, fit));
                    }
                }
            }
        }
        self.preparations.extend(
            needed
                .into_iter()
                .map(|preparation| (stage.label.clone(), preparation)),
        );
        Ok(())
    }

    /// When only their number changes, the instances that were there keep their values.
    fn fit_for_instances(
        &self,
        buffer: ResourceId,
        instances: &InstanceLayout,
    ) -> Result<Option<Fit>, Fault> {
        let shape = self.preview.shape(buffer)?;
        Ok(
            match shape
                .layout()
                .is_some_and(|layout| layout.stride == instances.stride())
            {
                true => (shape.count() != instances.count).then_some(Fit::Count(instances.count)),
                false => Some(Fit::Retype(
                    Arc::new(Layout::floats(instances.stride() / 4)),
                    instances.count,
                )),
            },
        )
    }

    fn step(&mut self, stage: &Described, size: Option<Size>) -> Option<Step> {
        let fitted = self.fitted.len();
        let refused = self
            .findings
            .get(&stage.index)
            .and_then(|finding| finding.problem.clone());
        let work = match (
            &stage.body,
            refused.filter(|problem| problem.stage == stage.stage.node),
        ) {
            (_, Some(problem)) => Err(problem.fault),
            (Err(fault), _) => Err(fault.clone()),
            (Ok(Body::Kernel(kernel)), _) => self.kernel(stage, kernel, size),
            (Ok(Body::Library(algorithm)), _) => self.library(stage, &**algorithm),
            (
                Ok(Body::Pipeline {
                    stages,
                    iterations,
                    profile,
                    cleared,
                }),
                _,
            ) => self
                .rounds(stage, stages, *iterations)
                .map(|rounds| Work::Sequence {
                    rounds,
                    iterations: *iterations,
                    profile: *profile,
                    cleared: cleared.clone(),
                }),
        };
        match work {
            Ok(work) => Some(Step::new(stage, work, self.fitted.len() > fitted)),
            Err(fault) => {
                let problem = Problem {
                    stage: stage.stage.node,
                    label: stage.label.clone(),
                    fault,
                };
                self.finding(stage).problem = Some(problem.clone());
                self.problems.push(problem);
                None
            }
        }
    }

    /// Judges a disabled stage as if it ran here, and leaves no trace of it but its findings.
    fn judge_disabled(&mut self, stage: &Described) {
        let mut aside = Planner {
            preview: self.preview.clone(),
            is_refreshed: self.is_refreshed,
            preparations: Vec::new(),
            findings: HashMap::new(),
            problems: Vec::new(),
            fitted: Vec::new(),
            indexes: Default::default(),
        };
        aside.adopt_all(stage);
        aside.step(stage, None);
        self.findings.extend(aside.findings);
    }

    /// An iteration meets the shapes that the one before has left, so iterations are planned one
    /// by one until they leave the shapes as they found them.
    fn rounds(
        &mut self,
        pipeline: &Described,
        stages: &[Described],
        iterations: u32,
    ) -> Result<Vec<Vec<Step>>, Fault> {
        let (mut rounds, problems) = (Vec::new(), self.problems.len());
        loop {
            let (before, fitted) = (
                (iterations > 1).then(|| self.preview.clone()),
                self.fitted.len(),
            );
            let mut steps = Vec::new();
            for stage in stages {
                match stage.is_enabled {
                    true => steps.extend(self.step(stage, None)),
                    false => self.judge_disabled(stage),
                }
            }
            rounds.push(steps);
            if let Some(first) = self.problems.get(problems).cloned() {
                self.finding(pipeline).problem = Some(first);
                break;
            }
            let touched = &self.fitted[fitted..];
            let has_settled =
                before.is_none_or(|before| before.digest(touched) == self.preview.digest(touched));
            if has_settled || rounds.len() == iterations as usize {
                break;
            }
            if rounds.len() == MAX_UNROLLED {
                return Err(Fault::invalid(
                    "its stages give their outputs other sizes in every iteration",
                ));
            }
        }
        Ok(rounds)
    }

    fn library(&mut self, stage: &Described, algorithm: &dyn Algorithm) -> Result<Work, Fault> {
        let place = (&stage.label, stage.placement);
        let composed =
            Recipe::compose(algorithm, &mut self.preview, &stage.stage.workspace, place)?;
        self.indexes.note(algorithm, &stage.label);
        self.finding(stage).written = crate::uses::written_by(&composed.operations);
        let create = |missing| {
            (
                stage.label.clone(),
                Preparation::Create(stage.stage.clone(), missing),
            )
        };
        self.preparations
            .extend(composed.missing.into_iter().map(create));
        self.fitted.extend(
            composed
                .operations
                .iter()
                .filter_map(|operation| match operation {
                    Operation::Fit(resource, _) => Some(*resource),
                    _ => None,
                }),
        );
        let mut hasher = DefaultHasher::new();
        (format!("{algorithm:?}"), composed.sizes).hash(&mut hasher);
        Ok(Work::Recording {
            operations: composed.operations,
            identity: hasher.finish(),
            kernel: None,
        })
    }

    fn kernel(
        &mut self,
        stage: &Described,
        kernel: &KernelDescription,
        size: Option<Size>,
    ) -> Result<Work, Fault> {
        let bound = BoundKernel::new(kernel, stage.placement.lane)?;
        self.finding(stage).warnings = bound.format_warnings(&self.preview);
        let size = size.map_or_else(|| kernel.size.clone(), Ok)?;
        let stale = self.indexes.check(&bound, &self.preview);
        let counters = crate::pitfalls::check_counters(&bound, &self.preview, size);
        let finding = self.finding(stage);
        finding.warnings.extend(stale.clone());
        finding.pitfalls = stale.into_iter().chain(counters).collect();
        let mut call = bound.call(&self.preview, &stage.label, stage.placement)?;
        let max_groups = self
            .preview
            .devices
            .limits(stage.placement.lane)?
            .max_groups;
        let sizer = Sizer::new(
            &bound,
            &self.preview,
            size,
            max_groups,
            kernel.settings.bounds_guard,
        );
        if let Size::Indirect(buffer, offset) = size {
            check_indirect(&self.preview, buffer, offset)?;
        }
        let tiling = sizer.apply(size, &mut call)?;
        let short = crate::pitfalls::check_lengths(&bound, &self.preview, &tiling);
        let finding = self.finding(stage);
        finding.tiling = Some(tiling);
        finding.pitfalls.extend(short);

        let (mut operations, read_log) = self.bind_log(stage, bound.code, &mut call)?;
        if kernel.settings.checks.values {
            debugging::bind_counters(&self.preview, &mut call, &bound);
        }
        let mut calls = Vec::new();
        for (copy, shape, how) in &kernel.refreshes {
            if let Refresh::OnDevice(source) = how {
                calls.push(self.copy_texture(stage, *source, *copy, shape)?);
            }
        }
        let mut step = KernelStep::new(
            operations.len() + calls.len(),
            sizer,
            size,
            kernel.size.clone(),
        );
        for (index, (parameter, cell)) in kernel
            .shader
            .signature
            .parameters
            .iter()
            .zip(&kernel.cells)
            .enumerate()
        {
            match cell {
                _ if parameter.is_constant() => {}
                Some(cell) => step.watch(index, cell.clone()),
                None => step.clocked.extend(
                    clock_reading(parameter)
                        .filter(|_| kernel.has_clock)
                        .map(|reading| (index, reading)),
                ),
            }
        }
        step.pass_parameters(&mut call)?;
        calls.push(call);
        for (_, filling) in bound
            .filled_ports()
            .filter(|(port, _)| port.is_append_buffer() && port.port.access.stores)
        {
            if let Some(Resource::Buffer(buffer)) = filling.map(|bound| &bound.resource) {
                let (place, capacity) = (
                    (&stage.label, stage.placement),
                    self.preview.shape(*buffer)?.count() as u32,
                );
                calls.extend(compute_nodes_runtime::library::count_overflow(
                    &self.preview,
                    place,
                    *buffer,
                    (capacity, 0),
                )?);
            }
        }
        operations.extend(
            calls
                .into_iter()
                .map(|call| Operation::Call(Box::new(call))),
        );
        let counter = counted_buffer(&bound, &self.preview, size)
            .and_then(|buffer| self.preview.counter_of(buffer));
        for item in bound
            .ports
            .iter()
            .flatten()
            .flat_map(|bound| bound.resource.items())
        {
            if let Resource::Instances(buffer, layout) = item {
                operations.push(self.hide_dead(stage, counter, *buffer, layout)?);
            }
        }
        operations.extend(read_log);

        let mut hasher = DefaultHasher::new();
        (kernel.shader.digest, &bound.code.specialization).hash(&mut hasher);
        bound
            .ports
            .iter()
            .flatten()
            .for_each(|bound| bound.hash_identity(&mut hasher));
        Ok(Work::Recording {
            operations,
            identity: hasher.finish(),
            kernel: Some(step),
        })
    }

    /// What comes before and after a call that prints or asserts.
    fn bind_log(
        &mut self,
        stage: &Described,
        code: &Bytecode,
        call: &mut KernelCall,
    ) -> Result<(Vec<Operation>, Option<Operation>), Fault> {
        let Some(log) = &code.log else {
            return Ok((Vec::new(), None));
        };
        let buffer = stage
            .stage
            .workspace
            .scratch(debugging::LOG)
            .unwrap_or_else(|| {
                let create =
                    Preparation::Create(stage.stage.clone(), Missing::Scratch(debugging::LOG));
                self.preparations.push((stage.label.clone(), create));
                self.preview.imagine_buffer(debugging::LOG)
            });
        let (fit, before, after) = debugging::bind_log(&mut self.preview, call, log, buffer)?;
        let is_real = stage.stage.workspace.scratch(debugging::LOG).is_some();
        self.preparations.extend(
            fit.filter(|_| is_real)
                .map(|fit| (stage.label.clone(), Preparation::Fit(buffer, fit))),
        );
        Ok((before, Some(after)))
    }

    /// Has the main device copy a texture of the engine's.
    fn copy_texture(
        &self,
        stage: &Described,
        source: Native,
        copy: ResourceId,
        shape: &TextureShape,
    ) -> Result<KernelCall, Fault> {
        let copy = TextureCopy {
            from: (Input::EngineTexture(source, Sampling::default()), 0),
            to: Input::Texture(copy, 0, Sampling::default()),
            kind: shape.kind,
            format: shape.format,
            size: shape.size,
            halves: false,
        };
        copy.call(&self.preview, (&stage.label, Lane::Frame.into()))
    }

    /// The buffer that says how many of a MultiMesh's instances are worth drawing.
    fn shown_of(&self, instances: ResourceId) -> ResourceId {
        self.preview
            .counter_of(instances)
            .expect("it comes with the instances")
    }

    /// Hides the instances of a MultiMesh that are past a live count. With no counter, all show.
    fn hide_dead(
        &self,
        stage: &Described,
        counter: Option<ResourceId>,
        buffer: ResourceId,
        layout: &InstanceLayout,
    ) -> Result<Operation, Fault> {
        let (shown, count) = (self.shown_of(buffer), layout.count as u32);
        let Some(counter) = counter else {
            return Ok(Operation::Table(
                shown,
                Arc::new(count.to_le_bytes().into()),
            ));
        };
        let parameters =
            [layout.rows(), layout.transform_rows(), layout.count].map(|n| Value::Int(n as i64));
        let mut call = KernelCall::built_in(
            &self.preview,
            (&stage.label, stage.placement),
            BuiltInForm::plain(&BuiltIn::HIDE_DEAD),
            [counter, buffer, shown].map(|id| Input::Buffer(id, 0)),
            &parameters,
        )?;
        let geometry = Geometry {
            groups: [count.div_ceil(HIDE_DEAD_LOCAL_SIZE), 1, 1],
            guard: [count, 1, 1],
            has_surplus: true,
            capacity: 0,
        };
        call.set_size(geometry, None);
        Ok(Operation::Call(Box::new(call)))
    }
}
