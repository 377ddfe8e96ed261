//! `ComputeServer.self_test`: each check runs on the CPU backend, and then on each of the device's.
//!
//! It uses the nodes as a script would, so the main thread takes it from one trial to the next.

mod checks;
mod difference;
mod report;
mod rig;

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use compute_nodes_runtime::{Code, Fault, Job, Lane};
use godot::init::is_main_thread;
use godot::prelude::*;
use parking_lot::Mutex;

use super::job::Decoder;
use crate::device::runtime;
use checks::CHECKS;
use report::{Report, Trial};
use rig::Rig;

thread_local! {
    static RUNNING: RefCell<Vec<SelfTest>> = const { RefCell::new(Vec::new()) };
}

struct SelfTest {
    job: Arc<Job>,
    report: Arc<Mutex<Report>>,
    /// The check and the lane of each trial that has not begun.
    trials: std::vec::IntoIter<(usize, Lane)>,
    current: Option<(usize, Rig, Instant)>,
    /// What the CPU backend gave for the current check.
    expected: Result<VarArray, String>,
}

pub fn start() -> Result<(Arc<Job>, Decoder), Fault> {
    if !is_main_thread() {
        let message = "ComputeServer.self_test works only on the main thread";
        return Err(Fault::new(Code::Unavailable, message));
    }
    let lanes = match runtime().has_device() {
        true => &[Lane::Cpu, Lane::Frame, Lane::Background][..],
        false => &[Lane::Cpu],
    };
    let trials = (0..CHECKS.len()).flat_map(|check| lanes.iter().map(move |lane| (check, *lane)));
    let steps = (CHECKS.len() * lanes.len()) as u64;
    let (job, report) = (runtime().lock().open_job(steps)?, Arc::default());
    let test = SelfTest {
        job: job.clone(),
        report: Arc::clone(&report),
        trials: trials.collect::<Vec<_>>().into_iter(),
        current: None,
        expected: Ok(VarArray::new()),
    };
    RUNNING.with_borrow_mut(|running| running.push(test));
    Ok((job, Box::new(move || Ok(report.lock().to_result()))))
}

/// Starts the next trial of each test whose last one has ended.
pub fn advance() {
    // They are taken out, since a script's logger can call back in.
    let mut tests = RUNNING.take();
    tests.retain_mut(SelfTest::advance);
    RUNNING.with_borrow_mut(|running| running.append(&mut tests));
}

/// Blocks until the job has ended, if it is a self-test.
pub fn finish(job: &Arc<Job>) {
    let take = |running: &mut Vec<SelfTest>| {
        let position = running.iter().position(|it| Arc::ptr_eq(&it.job, job));
        Some(running.remove(position?))
    };
    if let Some(mut test) = RUNNING.with_borrow_mut(take) {
        while test.advance() {
            test.current.iter().for_each(|(_, rig, _)| rig.wait());
        }
    }
}

pub fn abandon() {
    for test in RUNNING.take() {
        runtime().lock().cancel(&test.job);
    }
}

impl SelfTest {
    /// Says whether there is more to do.
    fn advance(&mut self) -> bool {
        if self.job.is_done() {
            return false;
        }
        if let Some((check, rig, started)) = self.current.take_if(|(_, rig, _)| rig.is_done()) {
            let time = started.elapsed();
            let failure = self.judge(&rig).err();
            let (name, lane) = (CHECKS[check].0, rig.lane);
            // A check asks for nothing in an engine that lacks its classes.
            if rig.has_jobs() {
                self.report.lock().add(Trial {
                    name,
                    lane,
                    time,
                    failure,
                });
            }
            self.job.advance(1);
        }
        if self.current.is_none() {
            let Some((check, lane)) = self.trials.next() else {
                return false;
            };
            let (started, mut rig) = (Instant::now(), Rig::new(lane));
            CHECKS[check].1(&mut rig);
            self.current = Some((check, rig, started));
        }
        true
    }

    fn judge(&mut self, rig: &Rig) -> Result<(), String> {
        if rig.lane == Lane::Cpu {
            self.expected = rig.results();
            return self.expected.clone().map(drop);
        }
        let found = rig.results()?;
        let expected =
            (self.expected.as_ref()).map_err(|_| "there is nothing to compare it with")?;
        difference::find(&found.to_variant(), &expected.to_variant()).map_or(Ok(()), Err)
    }
}

impl Drop for SelfTest {
    fn drop(&mut self) {
        runtime().lock().close_job(&self.job);
    }
}
