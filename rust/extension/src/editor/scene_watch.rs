//! Keeps the scene dock's warnings and the viewport up with the open scene.

use std::collections::HashSet;
use std::sync::Arc;

use compute_nodes_graph::{NodeId, Report, Survey};
use godot::classes::EditorInterface;
use godot::prelude::*;

use crate::classes::warnings::{survey_around, take_outdated};
use crate::device::started_runtime;
use crate::engine::erase_instances;
use crate::registry::{self, id_of};

#[derive(Default)]
pub struct SceneWatch {
    survey: Arc<Survey>,
    /// The root that it is of.
    root: Option<NodeId>,
    /// The commands issued and the jobs in flight at the last redraw.
    work: (u64, usize),
}

impl SceneWatch {
    pub fn update(&mut self) {
        let root = EditorInterface::singleton().get_edited_scene_root();
        let Some(root) = root.filter(|_| started_runtime().is_some()) else {
            return;
        };
        let old = std::mem::replace(&mut self.survey, survey_around(id_of(&root)));
        if Arc::ptr_eq(&old, &self.survey) {
            return;
        }
        // A preview that has lost its kernel would be saved with the scene.
        if self.root.replace(id_of(&root)) == self.root {
            let written = |survey: &Survey| {
                HashSet::from_iter(survey.reports.values().flat_map(Report::written))
            };
            let orphans: HashSet<_> = &written(&old) - &written(&self.survey);
            orphans.into_iter().for_each(erase_instances);
        }
        let outdated = take_outdated(&self.survey);
        for mut node in outdated.into_iter().filter_map(registry::node) {
            node.update_configuration_warnings();
        }
    }

    /// The editor draws only when it knows of a change, and it cannot see what a kernel writes.
    pub fn redraw_after_work(&mut self) {
        let Some(state) = started_runtime().map(|runtime| runtime.look()) else {
            return;
        };
        let work = (state.commands_issued(), state.jobs_in_flight());
        drop(state);
        if std::mem::replace(&mut self.work, work) != work
            && let Some(mut control) = EditorInterface::singleton().get_base_control()
        {
            control.queue_redraw();
        }
    }
}
