//! GPU timestamps. The engine shows a frame's only during one later frame, mixed with its own.

use std::collections::BTreeMap;

use compute_nodes_runtime::Stamp;
use godot::classes::{Engine, RenderingDevice};
use godot::prelude::*;

const PREFIX: &str = "Compute Nodes ";
/// The engine has 256 a frame by default, and needs many for its own profiler.
const MAX_PENDING: usize = 128;
/// A stamp that has not shown up after this many frames was wiped by someone's blocking read.
const PATIENCE: u64 = 16;

#[derive(Default)]
pub struct Timestamps {
    next: u64,
    /// By serial number, with the frame that asked.
    pending: BTreeMap<u64, (Stamp, u64)>,
}

impl Timestamps {
    pub fn is_full(&self) -> bool {
        self.pending.len() >= MAX_PENDING
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn capture(&mut self, rd: &mut Gd<RenderingDevice>, stamp: Stamp) {
        match self.is_full() {
            true => stamp.set(None),
            false => self.capture_past_limit(rd, stamp),
        }
    }

    /// For the two that time a local device's submission.
    pub fn capture_past_limit(&mut self, rd: &mut Gd<RenderingDevice>, stamp: Stamp) {
        self.next += 1;
        rd.capture_timestamp(&format!("{PREFIX}{}", self.next));
        self.pending
            .insert(self.next, (stamp, Engine::singleton().get_process_frames()));
    }

    /// Fills in the stamps that the engine shows now. With `is_final`, the rest never come.
    pub fn collect(&mut self, rd: &Gd<RenderingDevice>, is_final: bool) {
        if self.pending.is_empty() {
            return;
        }
        for index in 0..rd.get_captured_timestamps_count() {
            let name = rd.get_captured_timestamp_name(index).to_string();
            let serial = name
                .strip_prefix(PREFIX)
                .and_then(|serial| serial.parse().ok());
            if let Some((stamp, _)) = serial.and_then(|serial| self.pending.remove(&serial)) {
                // Nanoseconds, though the class reference says otherwise.
                stamp.set(Some(rd.get_captured_timestamp_gpu_time(index)));
            }
        }
        let now = Engine::singleton().get_process_frames();
        for (_, (stamp, _)) in self
            .pending
            .extract_if(.., |_, (_, asked)| is_final || now > *asked + PATIENCE)
        {
            stamp.set(None);
        }
    }
}
