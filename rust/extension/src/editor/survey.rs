//! Plans a scene's stages without running them, for warnings and for the inspector.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use compute_nodes_runtime::{Fault, Resolved, Size};
use godot::prelude::*;
use parking_lot::Mutex;

use super::advice;
use super::wiring::{self, Missing};
use crate::context::runtime;
use crate::registry::{self, Entry};
use crate::stage::kernel::Kernel;
use crate::stage::pipeline::Pipeline;
use crate::stage::{Scope, Stage, Step};

/// What is known about one node.
#[derive(Default)]
pub struct Report {
    pub warnings: Vec<String>,
    pub dispatch: Option<Dispatch>,
    /// By property: where a port or a parameter that is not set gets its value.
    pub notes: BTreeMap<String, String>,
    /// For a pipeline, those of all its stages.
    pub missing: Vec<Missing>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Dispatch {
    pub size: Size,
    pub local_size: [u32; 3],
    pub resolved: Resolved,
}

#[derive(Default)]
pub struct Survey {
    pub reports: HashMap<InstanceId, Report>,
}

/// The root that was surveyed, and the runtime's change counters after that.
type Key = (InstanceId, u64, u64);

static LATEST: Mutex<Option<(Key, Arc<Survey>)>> = Mutex::new(None);

/// For changes that the runtime does not count, such as one to a MultiMesh.
pub fn forget() {
    LATEST.lock().take();
}

/// A node's configuration warnings.
pub fn warnings(node: InstanceId) -> PackedStringArray {
    let survey = Survey::around(node);
    let report = survey.reports.get(&node);
    let warnings = report.iter().flat_map(|report| &report.warnings);
    warnings.map(GString::from).collect()
}

impl Survey {
    /// The survey of the scene that a node is in. It is the same object until something changes.
    pub fn around(node: InstanceId) -> Arc<Self> {
        let outward = |node: &Gd<Node>| {
            let is_stage = |parent: &Gd<Node>| registry::find_stage(parent.instance_id()).is_some();
            node.get_parent().filter(is_stage).or(node.get_owner())
        };
        let Some(root) = std::iter::successors(registry::node(node), outward).last() else {
            return Arc::default();
        };
        let key = || {
            (
                root.instance_id(),
                registry::epoch(),
                runtime().lock().shapes(),
            )
        };
        let latest = LATEST.lock().clone();
        if let Some((_, survey)) = latest.filter(|(known, _)| *known == key()) {
            return survey;
        }
        let survey = Arc::new(Self::of(&root));
        *LATEST.lock() = Some((key(), survey.clone()));
        survey
    }

    fn of(root: &Gd<Node>) -> Self {
        let descendants = root.find_children_ex("*").owned(false).done();
        let nodes = std::iter::once(root.clone()).chain(descendants.iter_shared());
        let entries = nodes.filter_map(|node| Some((registry::find(node.instance_id())?, node)));
        let (mut stages, mut resources) = (Vec::new(), Vec::new());
        for (entry, node) in entries {
            match entry {
                Entry::Stage(stage) => stages.push(stage),
                Entry::Resource(resource, _) => resources.push((node, resource)),
            }
        }
        // Pipelines first: a stage is judged where it runs, which need not be where it stands.
        stages.sort_by_key(|stage| stage.clone().as_pipeline().is_none());
        let mut survey = Self::default();
        for stage in stages {
            let node = stage.base().node;
            if !survey.reports.contains_key(&node) {
                let mut scope = Scope::around(node);
                let fallback = advice::about_renderer(&*stage);
                // The stage's report holds the fault.
                let _ = survey.visit(stage, &mut scope);
                survey.report(node).warnings.extend(fallback);
            }
        }
        for (node, resource) in resources {
            survey.report(node.instance_id()).warnings = advice::about_resource(&node, &resource);
        }
        survey
    }

    fn report(&mut self, node: InstanceId) -> &mut Report {
        self.reports.entry(node).or_default()
    }

    /// Gives the fault that a run would be refused with.
    fn visit(&mut self, stage: Arc<dyn Stage>, scope: &mut Scope) -> Result<(), Fault> {
        let mut found = Report::default();
        let checked = match (stage.clone().as_pipeline(), stage.as_kernel()) {
            (Some(pipeline), _) => self.visit_pipeline(&pipeline, scope, &mut found),
            (_, Some(kernel)) => check_kernel(kernel, scope, &mut found),
            _ => scope
                .plan(stage.clone())
                .and_then(|mut planned| planned.step.prepare(&mut runtime().lock()).map(drop)),
        };
        let fault = checked.clone().err().map(|fault| fault.message);
        let messages = fault.into_iter().chain(std::mem::take(&mut scope.warnings));
        let own_name = format!("{}: ", stage.label());
        let mut warnings: Vec<_> = messages
            .map(|message| match message.strip_prefix(&own_name) {
                Some(message) => sentence(message),
                None => format!("{message}."),
            })
            .collect();
        warnings.append(&mut found.warnings);

        // A stage that runs in several places has the warnings of each.
        let report = self.report(stage.base().node);
        warnings.retain(|warning| !report.warnings.contains(warning));
        found.warnings = [std::mem::take(&mut report.warnings), warnings].concat();
        *report = found;
        checked
    }

    fn visit_pipeline(
        &mut self,
        pipeline: &Arc<Pipeline>,
        scope: &mut Scope,
        found: &mut Report,
    ) -> Result<(), Fault> {
        scope.within(pipeline, |scope| {
            let stages = pipeline.stages_of(&pipeline.settings().stages.0.upcast_any_array())?;
            if stages.is_empty() {
                let cure = "It has no stages. Add a ComputeKernel or another stage as a child.";
                found.warnings.push(cure.into());
            }
            let mut first_fault = Ok(());
            for stage in stages {
                let checked = self.visit(stage.clone(), scope);
                let missing = &self.report(stage.base().node).missing;
                found.missing.extend(missing.iter().cloned());
                if stage.base().options().enabled {
                    first_fault = first_fault.and(checked);
                }
            }
            first_fault
        })
    }
}

fn check_kernel(kernel: &Kernel, scope: &mut Scope, found: &mut Report) -> Result<(), Fault> {
    let (settings, label) = (kernel.settings(), kernel.label());
    let at_kernel = |fault: Fault| fault.at(&label);
    let shader = settings.shader().map_err(at_kernel)?;
    if let Some(fault) = &settings.reload_fault {
        let fault = sentence(&fault.message);
        let warning = format!("{fault}\nThe last code that compiled stays in use for now.");
        found.warnings.push(warning);
    }
    wiring::explain(kernel, &shader, scope, found);
    let planned = kernel.plan_step(scope, &label).map_err(at_kernel);
    let dispatch = planned.and_then(|mut step| {
        let mut state = runtime().lock();
        step.prepare(&mut state)?;
        let size = step.size.clone()?;
        Ok(Dispatch {
            size,
            local_size: step.kernel.interface().local_size,
            resolved: step.kernel.resolved(&state, size)?,
        })
    });
    found.dispatch = dispatch.clone().ok();
    let code = kernel.specialized(&shader, scope);
    let interface = code.as_ref().map_or(shader.interface(), |c| c.interface());
    let advice = advice::about_shader(interface, &settings, found.dispatch.as_ref());
    found.warnings.extend(advice);
    dispatch.map(drop)
}

pub fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    let first = letters.next().map(|first| first.to_ascii_uppercase());
    first.into_iter().chain(letters).chain(['.']).collect()
}
