//! Brings back what a dispatch has printed, and fails its job if an assertion did not hold.

use std::collections::HashMap;
use std::sync::Arc;

use compute_nodes_shader::DebugLog;

use super::{Job, Scheduler, TaskId};
use crate::{Fault, JobError, Reading};

/// The dispatches whose lines can wait to be shown. A script that never yields could queue any number.
const MAX_WAITING: usize = 1024;

/// A dispatch's log, on its way back.
pub(crate) struct Expected {
    pub job: Arc<Job>,
    pub reading: Reading,
    pub label: Arc<str>,
    pub log: Arc<DebugLog>,
    /// Rises from one dispatch to the next.
    pub order: u64,
}

struct Arrived {
    label: Arc<str>,
    log: Arc<DebugLog>,
    order: u64,
    words: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct Logs {
    /// By the gate that passes when the read has arrived.
    pub expected: HashMap<TaskId, Expected>,
    arrived: Printed,
}

/// What dispatches have printed, not yet as text.
#[derive(Default)]
pub struct Printed {
    logs: Vec<Arrived>,
    left_out: u64,
}

impl Printed {
    pub fn into_lines(mut self) -> Vec<String> {
        self.logs.sort_by_key(|arrived| arrived.order);
        let lines = self.logs.iter().flat_map(
            |Arrived {
                 label, log, words, ..
             }| {
                let lines = log.printed(words).into_iter();
                lines.map(move |line| format!("{label}: {line}"))
            },
        );
        let left_out = self.left_out;
        let last = (left_out > 0).then(|| {
            format!("The lines of {left_out} more dispatches were left out; a frame prints those of {MAX_WAITING}")
        });
        lines.chain(last).collect()
    }
}

impl Scheduler {
    pub fn take_printed(&mut self) -> Printed {
        std::mem::take(&mut self.logs.arrived)
    }

    /// Looks at the log that waits at this gate, if one does. Unlike a continuation it needs no other
    /// thread, which keeps the lines in order.
    #[inline]
    pub(super) fn receive_log(&mut self, gate: TaskId) {
        if !self.logs.expected.is_empty()
            && let Some(Expected { job, reading, label, log, order }) = self.logs.expected.remove(&gate)
            // A read that fails has failed the job.
            && let Ok(readout) = reading.finish()
        {
            let words: Vec<u32> =
                bytemuck::pod_collect_to_vec(&readout.bytes[readout.region.span()]);
            if let Some(failure) = log.failure(&words) {
                self.abort(&job, Fault::from(JobError::Assertion(failure)).at(&label));
            }
            let arrived = &mut self.logs.arrived;
            match arrived.logs.len() {
                _ if !DebugLog::has_printed(&words) => {}
                MAX_WAITING => arrived.left_out += 1,
                _ => arrived.logs.push(Arrived {
                    label,
                    log,
                    order,
                    words,
                }),
            }
        }
    }
}
