//! Plans stages without running them, for warnings and for the inspector.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use compute_nodes_runtime::{Fault, Lane, ResourceId};

use crate::advice::CPU_FALLBACK;
use crate::describe::{Body, Described};
use crate::origins::{explain, explain_overrides};
use crate::{
    Description, Diagnostic, MissingNode, NodeId, Plan, Preferences, Scene, Severity, Stage,
    Tiling, Use, uses,
};

/// What is known about one node.
#[derive(Default)]
pub struct Report {
    pub diagnostics: Vec<Diagnostic>,
    pub tiling: Option<Tiling>,
    pub uses: Vec<Use>,
    /// A pipeline's stages, in the order in which they run.
    pub stages: Vec<NodeId>,
    /// By property: where a port or a parameter that is not set gets its value, or which stages
    /// override a pipeline's.
    pub origins: BTreeMap<String, String>,
    /// For a pipeline, those of all its stages.
    pub missing: Vec<MissingNode>,
}

#[derive(Default)]
pub struct Survey {
    pub reports: HashMap<NodeId, Report>,
}

impl Report {
    pub fn add(&mut self, severity: Severity, message: impl std::fmt::Display) {
        let diagnostic = severity.says(message);
        if !self.diagnostics.contains(&diagnostic) {
            self.diagnostics.push(diagnostic);
        }
    }

    pub fn written(&self) -> impl Iterator<Item = ResourceId> {
        let written = self.uses.iter().filter(|used| used.writes);
        written.filter_map(|used| used.resource.as_ref()?.id())
    }

    /// What the scene dock shows.
    pub fn warnings(&self) -> Vec<String> {
        let shown = self
            .diagnostics
            .iter()
            .filter(|it| it.severity > Severity::Note);
        shown.map(Diagnostic::sentence).collect()
    }

    pub fn notes(&self) -> Vec<String> {
        let shown = self
            .diagnostics
            .iter()
            .filter(|it| it.severity == Severity::Note);
        shown.map(Diagnostic::sentence).collect()
    }
}

impl Survey {
    /// `stages` are in the order of the tree.
    pub fn of(scene: &dyn Scene, mut stages: Vec<Arc<Stage>>, wanted: Preferences) -> Self {
        // Pipelines first: a stage is judged where it runs, which need not be where it stands.
        stages.sort_by_key(|stage| stage.pipeline().is_none());
        let (mut survey, runtime) = (Self::default(), scene.runtime());
        for stage in stages {
            if !survey.reports.contains_key(&stage.node) {
                let description = Description::new(scene, &stage, true, crate::Phase::All);
                let plan = Plan::new(&description, runtime, runtime.devices(), None);
                let report = survey.add(scene, &description.root, &plan, wanted);
                if wanted.cpu_fallback && stage.options().lane != Some(Lane::Cpu) {
                    report.add(Severity::Caution, CPU_FALLBACK);
                }
            }
        }
        survey
    }

    fn add(
        &mut self,
        scene: &dyn Scene,
        stage: &Described,
        plan: &Plan,
        wanted: Preferences,
    ) -> &mut Report {
        let finding = plan.findings.get(&stage.index).cloned().unwrap_or_default();
        // A stage that runs in several places has the diagnostics of each.
        let earlier = self.reports.remove(&stage.stage.node).unwrap_or_default();
        let mut found = Report {
            diagnostics: earlier.diagnostics,
            tiling: finding.tiling,
            stages: stage
                .stages()
                .iter()
                .map(|inner| inner.stage.node)
                .collect(),
            uses: stage.kernel().map_or_else(
                || uses::of_library(scene.runtime(), stage, &finding.written),
                uses::of_kernel,
            ),
            ..Report::default()
        };
        match finding.problem {
            Some(own) if own.stage == stage.stage.node => found.add(Severity::Error, own.fault),
            Some(inner) => found.add(Severity::Error, Fault::from(inner)),
            None => {}
        }
        stage.visit(&mut |inner| {
            let finding = plan.findings.get(&inner.index);
            for Diagnostic { severity, message } in finding.iter().flat_map(|it| &it.diagnostics) {
                match inner.index == stage.index {
                    true => found.add(*severity, message),
                    false => found.add(*severity, format_args!("{}: {message}", inner.label)),
                }
            }
        });
        match &stage.body {
            Ok(Body::Kernel(kernel)) => {
                let code = kernel.code.as_ref().ok();
                let on_gpu = code.filter(|_| stage.placement.lane != Lane::Cpu);
                if let Some(warning) = on_gpu.and_then(|code| code.warning()) {
                    found.add(Severity::Warning, warning);
                }
                if let Some(fault) = &kernel.settings.reload_fault {
                    found.add(
                        Severity::Warning,
                        format_args!("{fault}.\nThe last code that compiled stays in use for now"),
                    );
                }
                let interface = code.map_or(kernel.shader.interface(), |code| code.interface());
                found.advise_on_shader(wanted, interface, &kernel.settings);
                explain(scene.runtime(), stage, kernel, &mut found);
            }
            Ok(Body::Pipeline { stages, .. }) => {
                explain_overrides(scene, stage, &mut found);
                if stages.is_empty() {
                    found.add(
                        Severity::Caution,
                        "it has no stages. Add a ComputeKernel or another stage as a child",
                    );
                }
                for inner in stages {
                    found
                        .missing
                        .extend(self.add(scene, inner, plan, wanted).missing.iter().cloned());
                }
            }
            _ => {}
        }
        self.reports
            .entry(stage.stage.node)
            .insert_entry(found)
            .into_mut()
    }
}
