//! Makes a job of the self-test, whose scripts use only the public API.

use std::sync::{Arc, OnceLock};

use compute_nodes_runtime::{Cause, Fault, Job, MainStep};
use godot::classes::GDScript;
use godot::init::is_main_thread;
use godot::prelude::*;

use super::error::CallError;
use super::job::Decoder;
use crate::device::runtime;
use crate::shared::SharedValue;

pub const SELF_TEST_FOLDER: &str = "res://addons/compute_nodes/self_test";

pub fn start() -> Result<(Arc<Job>, Decoder), Fault> {
    if !is_main_thread() {
        return Err(CallError::SelfTestOnThread.into());
    }
    let script = try_load::<GDScript>(&format!("{SELF_TEST_FOLDER}/runner.gd")).ok();
    let mut script = script
        .filter(|script| script.is_tool())
        .ok_or(CallError::NoSelfTest)?;
    let runner = script.instantiate(&[]);
    let trials_left = |runner: &Variant| {
        runner
            .call("get", vslice!["trials_left"])
            .call("size", &[])
            .to::<i64>() as u64
    };
    let (trials, runner) = (trials_left(&runner), SharedValue::new(runner));
    let result = Arc::new(OnceLock::new());
    let finished = result.clone();
    let step = MainStep {
        is_free: Box::new(|| false),
        run: Box::new(move |job, is_awaited| {
            let has_ended = runner.call("advance", vslice![is_awaited]).try_to::<bool>();
            job.advance(has_ended.map_err(|_| Cause::Bug)?.into());
            if trials_left(&runner) == 0 {
                let outcome = runner.call("get_result", vslice![env!("CARGO_PKG_VERSION")]);
                finished.get_or_init(|| SharedValue::new(outcome));
            }
            Ok(finished.get().is_some())
        }),
    };
    let job = runtime().change(|state| state.submit_main_step(step, trials))?;
    Ok((
        job,
        Box::new(move || Ok(Variant::clone(result.get().ok_or(Cause::Bug)?))),
    ))
}
