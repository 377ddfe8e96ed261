//! Plans stages without running them, for warnings and for the inspector.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use compute_nodes_runtime::Lane;

use crate::advice::CPU_FALLBACK;
use crate::describe::{Body, Described};
use crate::notes::explain;
use crate::{Description, MissingNode, NodeId, Plan, Preferences, Scene, Stage, Tiling, Use, uses};

/// What is known about one node.
#[derive(Default)]
pub struct Report {
    pub warnings: Vec<String>,
    /// What is worth knowing, but will not go wrong on the project's targets.
    pub advice: Vec<String>,
    /// Whether a run would be refused for this stage, or for one under it.
    pub is_refused: bool,
    pub tiling: Option<Tiling>,
    pub uses: Vec<Use>,
    /// A pipeline's stages, in the order in which they run.
    pub stages: Vec<NodeId>,
    /// By property: where a port or a parameter that is not set gets its value.
    pub notes: BTreeMap<String, String>,
    /// For a pipeline, those of all its stages.
    pub missing: Vec<MissingNode>,
}

#[derive(Default)]
pub struct Survey {
    pub reports: HashMap<NodeId, Report>,
}

pub fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    let first = letters.next().map(|first| first.to_ascii_uppercase());
    first.into_iter().chain(letters).chain(['.']).collect()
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
                    report.warnings.push(CPU_FALLBACK.into());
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
        let mut found = Report {
            tiling: finding.tiling,
            is_refused: finding.problem.is_some(),
            stages: stage
                .stages()
                .iter()
                .map(|inner| inner.stage.node)
                .collect(),
            uses: stage.kernel().map_or_else(
                || uses::of_library(stage, &finding.written),
                uses::of_kernel,
            ),
            ..Report::default()
        };
        found.warnings.extend(finding.problem.map(|problem| {
            match problem.stage == stage.stage.node {
                true => sentence(&problem.fault.message),
                false => format!("{}: {}.", problem.label, problem.fault),
            }
        }));
        found
            .warnings
            .extend(finding.warnings.iter().map(|warning| sentence(warning)));
        stage.visit(&mut |inner| {
            let pitfalls = plan
                .findings
                .get(&inner.index)
                .into_iter()
                .flat_map(|finding| &finding.pitfalls);
            for pitfall in pitfalls {
                match inner.index == stage.index {
                    true if finding.warnings.contains(pitfall) => {}
                    true => found.warnings.push(sentence(pitfall)),
                    false => found.warnings.push(format!("{}: {pitfall}.", inner.label)),
                }
            }
        });
        match &stage.body {
            Ok(Body::Kernel(kernel)) => {
                let code = kernel.code.as_ref().ok();
                let on_gpu = code.filter(|_| stage.placement.lane != Lane::Cpu);
                found.warnings.extend(
                    on_gpu
                        .and_then(|code| code.warning())
                        .map(|warning| sentence(&warning)),
                );
                found
                    .warnings
                    .extend(kernel.settings.reload_fault.as_ref().map(|fault| {
                        format!(
                            "{}\nThe last code that compiled stays in use for now.",
                            sentence(&fault.message)
                        )
                    }));
                let interface = code.map_or(kernel.shader.interface(), |code| code.interface());
                found.advise_on_shader(wanted, interface, &kernel.settings);
                explain(scene.runtime(), stage, kernel, &mut found);
            }
            Ok(Body::Pipeline { stages, .. }) => {
                if stages.is_empty() {
                    found.warnings.push(
                        "It has no stages. Add a ComputeKernel or another stage as a child.".into(),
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
        // A stage that runs in several places has the warnings of each.
        let report = self.reports.entry(stage.stage.node).or_default();
        found
            .warnings
            .retain(|warning| !report.warnings.contains(warning));
        found.warnings.splice(..0, report.warnings.drain(..));
        *report = found;
        report
    }
}
