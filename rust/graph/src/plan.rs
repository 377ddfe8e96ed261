//! Planning: a pure function of a description and a read-only view of the resources' shapes.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::data::Layout;
use compute_nodes_runtime::library::{Algorithm, Missing, Recipe, TextureCopy};
use compute_nodes_runtime::{
    Bytecode, Claim, Devices, Fault, Input, Lane, Operation, Preview, Reshape, ResourceId,
    Sampling, Shapes,
};

use crate::bound::BoundKernel;
use crate::error::WiringError;
use crate::{Diagnostic, Severity};

use crate::describe::{Body, Described, KernelDescription};
use crate::port::{at_port, check_count, preview_adoption};
use crate::step::{Step, Work};
use crate::{Description, InstanceLayout, NodeId, Refresh, Resource, Size, Stage, Tiling};

/// After this many iterations, a loop's outputs must have settled on their sizes.
const MAX_UNROLLED: usize = 8;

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
    Reshape(ResourceId, Reshape),
    Refresh(Arc<dyn Fn() -> Result<(), Fault> + Send + Sync>),
    Create(Arc<Stage>, Missing),
}

/// What planning has found out about one appearance of a stage.
#[derive(Clone, Default)]
pub(crate) struct Finding {
    /// Its own, or that of the first enabled stage under it that has one.
    pub problem: Option<Problem>,
    /// The findings that do not stop the stage from running.
    pub diagnostics: Vec<Diagnostic>,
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
    indexes: crate::indexes::Indexes,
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
        planner.note_last_run(description);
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

    /// A kernel that comes before its grid or index meets that as the last run has left it.
    fn note_last_run(&mut self, description: &Description) {
        description.root.visit(&mut |stage| {
            if let (Ok(Body::Library(algorithm)), true) = (&stage.body, stage.is_enabled) {
                self.indexes.note(&self.preview, &**algorithm, &stage.label);
            }
        });
        for (label, algorithm) in &description.stepped {
            self.indexes.note(&self.preview, &**algorithm, label);
        }
    }

    fn adopt_all(&mut self, stage: &Described) {
        let copied = self.copy_textures(stage);
        let kernel = stage.kernel();
        if let Err(fault) = copied.and_then(|()| kernel.map_or(Ok(()), |it| self.adopt(stage, it)))
        {
            self.refuse(stage, fault);
        }
        let enabled = stage.stages().iter().filter(|inner| inner.is_enabled);
        enabled.for_each(|inner| self.adopt_all(inner));
    }

    /// Gives the copies of the engine's textures their shapes, and those from the host their contents.
    fn copy_textures(&mut self, stage: &Described) -> Result<(), Fault> {
        for (copy, shape, how) in &stage.refreshes {
            let preparation = match how {
                Refresh::OnHost(write) if !self.is_refreshed => Preparation::Refresh(write.clone()),
                Refresh::OnDevice(_) if self.preview.shape(*copy)?.texture() != Some(*shape) => {
                    Preparation::Reshape(*copy, Reshape::Texture(*shape))
                }
                _ => continue,
            };
            self.preview.fit(*copy, &Reshape::Texture(*shape))?;
            self.preparations.push((stage.label.clone(), preparation));
        }
        Ok(())
    }

    /// Gives a kernel's resources the shapes that its ports call for.
    fn adopt(&mut self, stage: &Described, kernel: &KernelDescription) -> Result<(), Fault> {
        let bound = BoundKernel::new(kernel, stage.placement.lane)?;
        let mut needed = Vec::new();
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
                if let Resource::Instances(buffer, layout) = item {
                    for (buffer, fit) in self.fits_for_instances(*buffer, layout)? {
                        self.preview.fit(buffer, &fit)?;
                        needed.push(Preparation::Reshape(buffer, fit));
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
    fn fits_for_instances(
        &self,
        buffer: ResourceId,
        instances: &InstanceLayout,
    ) -> Result<Vec<(ResourceId, Reshape)>, Fault> {
        let (shape, mut fits) = (self.preview.shape(buffer)?, Vec::new());
        if shape
            .layout()
            .is_none_or(|layout| layout.stride != instances.stride())
        {
            fits.push((
                buffer,
                Reshape::Retype(
                    Arc::new(Layout::floats(instances.stride() / 4)),
                    instances.count,
                ),
            ));
        } else if shape.scene_count() == instances.count {
            // A kernel may have grown the buffer, and the MultiMesh follows when it is next shown.
            return Ok(fits);
        }
        if !fits.is_empty() || shape.count() > instances.count {
            // The count of the instances that are shown must never pass their number.
            fits.extend(
                self.preview
                    .counter_of(buffer)
                    .map(|shown| (shown, Reshape::Untyped(4, 1))),
            );
        }
        fits.push((buffer, Reshape::DeclaredCount(instances.count)));
        Ok(fits)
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
            Ok(work) => {
                // New scratch memory loses no result.
                let has_fits = self.fitted[fitted..]
                    .iter()
                    .any(|id| stage.kernel().is_none() || !stage.stage.workspace.owns(*id));
                Some(Step::new(stage, work, has_fits))
            }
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
                return Err(WiringError::Unsettled.into());
            }
        }
        Ok(rounds)
    }

    /// Gives the operations of what `compose` adds, and a hash of the sizes that it has met.
    fn compose(
        &mut self,
        stage: &Described,
        compose: impl FnOnce(&mut Recipe, &mut Finding) -> Result<(), Fault>,
    ) -> Result<(Vec<Operation>, u64), Fault> {
        let (place, finding) = (
            (&stage.label, stage.placement),
            self.findings.entry(stage.index).or_default(),
        );
        let composed =
            Recipe::compose(&mut self.preview, &stage.stage.workspace, place, |recipe| {
                copy_on_device(recipe, stage)?;
                compose(recipe, finding)
            })?;
        finding.written = crate::uses::written_by(&composed.operations);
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
                    Operation::Reshape(resource, _) => Some(*resource),
                    _ => None,
                }),
        );
        Ok((composed.operations, composed.sizes))
    }

    fn library(&mut self, stage: &Described, algorithm: &dyn Algorithm) -> Result<Work, Fault> {
        let (operations, sizes) = self.compose(stage, |recipe, _| algorithm.compose(recipe))?;
        self.indexes.note(&self.preview, algorithm, &stage.label);
        let mut hasher = DefaultHasher::new();
        (format!("{algorithm:?}"), sizes).hash(&mut hasher);
        Ok(Work::Recording {
            operations,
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
        let formats = bound.format_warnings(&self.preview).into_iter();
        self.finding(stage).diagnostics = formats.map(|it| Severity::Warning.says(it)).collect();
        let size = size.map_or_else(|| kernel.size.clone(), Ok)?;
        self.indexes.check(&bound, &self.preview)?;
        let mut step = None;
        let (operations, _) = self.compose(stage, |recipe, finding| {
            bound
                .compose(recipe, kernel, size, finding)
                .map(|new| step = Some(new))
        })?;
        Ok(Work::Recording {
            kernel: step.map(|step| step.among(&operations)),
            operations,
            identity: bound.identity(),
        })
    }
}

/// Adds the passes that copy the renderer's textures which change with no signal.
fn copy_on_device(recipe: &mut Recipe, stage: &Described) -> Result<(), Fault> {
    for (copy, shape, how) in &stage.refreshes {
        if let Refresh::OnDevice(source) = how {
            let copy = TextureCopy {
                from: (Input::EngineTexture(*source, Sampling::default()), 0),
                to: Input::Texture(*copy, 0, Sampling::default()),
                kind: shape.kind,
                format: shape.format,
                size: shape.size,
                halves: false,
            };
            recipe.add_call(copy.call(recipe.preview, (&stage.label, Lane::Frame.into()))?);
        }
    }
    Ok(())
}
