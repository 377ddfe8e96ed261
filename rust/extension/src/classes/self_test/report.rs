//! The self-test's result, as text for a bug report.

use std::time::Duration;

use compute_nodes_runtime::Lane;
use godot::classes::{Engine, Os, RenderingServer};
use godot::prelude::*;

use crate::classes::server::limits;

pub struct Trial {
    pub name: &'static str,
    pub lane: Lane,
    pub time: Duration,
    pub failure: Option<String>,
}

#[derive(Default)]
pub struct Report(Vec<Trial>);

fn backend(lane: Lane) -> String {
    format!("{lane:?}").to_uppercase()
}

impl Report {
    pub fn add(&mut self, trial: Trial) {
        self.0.push(trial);
    }

    pub fn to_result(&self) -> Variant {
        let failures = self.0.iter().filter_map(|trial| {
            let (name, failure) = (trial.name, trial.failure.as_ref()?);
            let subject = if failure.starts_with('[') {
                "result"
            } else {
                ""
            };
            Some(format!(
                "FAILED {name} on {}: {subject}{failure}",
                backend(trial.lane)
            ))
        });
        let failures: Vec<_> = failures.collect();
        let (passed, all) = (self.0.len() - failures.len(), self.0.len());
        let version = env!("CARGO_PKG_VERSION");
        let summary = format!("Compute Nodes {version} self-test: {passed} of {all} trials passed");
        let has_passed = failures.is_empty();
        let lines = [vec![summary], failures, describe_machine(), self.timings()].concat();
        vdict! { "passed" => has_passed, "report" => lines.join("\n") }.to_variant()
    }

    fn timings(&self) -> Vec<String> {
        let row = |trials: &[Trial]| {
            let cell = |trial: &Trial| {
                let mark = if trial.failure.is_some() {
                    " FAILED"
                } else {
                    ""
                };
                format!("{} {}{mark}", backend(trial.lane), trial.time.as_millis())
            };
            let cells: Vec<_> = trials.iter().map(cell).collect();
            format!("  {}: {}", trials[0].name, cells.join(", "))
        };
        let rows = self.0.chunk_by(|a, b| a.name == b.name).map(row);
        let title = "Milliseconds, with compiling and waiting for frames:".to_owned();
        [title].into_iter().chain(rows).collect()
    }
}

fn describe_machine() -> Vec<String> {
    let (engine, os, renderer) = (
        Engine::singleton(),
        Os::singleton(),
        RenderingServer::singleton(),
    );
    let build = if os.is_debug_build() {
        "debug"
    } else {
        "release"
    };
    let device = match renderer.get_rendering_device() {
        Some(rd) => format!(
            "{} ({}), API {} {}",
            rd.get_device_name(),
            rd.get_device_vendor_name(),
            renderer.get_video_adapter_api_version(),
            GString::from(" ").join(&os.get_video_adapter_driver_info()),
        ),
        None => "none, so only the CPU backend ran".into(),
    };
    let limits = limits();
    let limits = limits
        .iter_shared()
        .map(|(name, value)| format!("{name} {value}"));
    vec![
        format!(
            "Engine: Godot {}, {build}",
            engine.get_version_info().at("string")
        ),
        format!(
            "System: {} {}, {}",
            os.get_name(),
            os.get_version(),
            engine.get_architecture_name()
        ),
        format!(
            "Processor: {}, {} threads",
            os.get_processor_name(),
            os.get_processor_count()
        ),
        format!(
            "Driver: {}, {}",
            renderer.get_current_rendering_driver_name(),
            renderer.get_current_rendering_method()
        ),
        format!("Device: {}", device.trim_end()),
        format!("Limits: {}", limits.collect::<Vec<_>>().join(", ")),
    ]
}
