//! Feeds the main device, which has no thread of its own and never blocks.

use std::sync::Arc;

use super::Executor;
use super::driver::{Driver, Owner};
use crate::schedule::{Started, UPLOAD_PIECE_BYTES};
use crate::{Command, FRAME_UPLOAD_BYTES, Flush, Lane, Runtime};

pub struct FrameDriver<E> {
    driver: Driver<E>,
    batch: Vec<Started>,
    /// The bytes of large uploads that the current frame has taken, and that frame.
    uploaded: (usize, u64),
}

/// The bytes of a task that count against a frame's share. Small uploads are never held back.
fn large_upload(commands: &[Command]) -> usize {
    match commands.last() {
        Some(Command::Upload { range, .. }) if range.len() >= UPLOAD_PIECE_BYTES / 4 => range.len(),
        _ => 0,
    }
}

impl<E: Executor> FrameDriver<E> {
    pub fn new(runtime: Arc<Runtime>, executor: E) -> Self {
        Self {
            driver: Driver::new(runtime, Lane::Frame, executor),
            batch: Vec::new(),
            uploaded: (0, 0),
        }
    }

    pub fn executor(&mut self) -> &mut E {
        &mut self.driver.executor
    }

    /// Gives the executor every ready task, and those that they make ready. Returns the ticket to
    /// report to [`Runtime::complete`] when they are done, if there were any. `frame` is any number
    /// that differs from one frame to the next.
    pub fn record(&mut self, flush: Flush, frame: u64) -> Option<u64> {
        if self.uploaded.1 != frame {
            self.uploaded = (0, frame);
        }
        let (mut ticket, mut state) = (None, self.driver.runtime.lock());
        state.frame_dispatches = 0;
        loop {
            let has_room = flush != Flush::Paced || self.uploaded.0 < FRAME_UPLOAD_BYTES;
            let fits = |task: &_| has_room || large_upload(&state.tasks[*task].commands) == 0;
            let Some(task) = state.tasks.ready(Lane::Frame).find(fits) else {
                break;
            };
            let started = state.start(task);
            self.uploaded.0 += large_upload(&started.commands);
            ticket = Some(state.retire(task, started.commands.len()));
            self.batch.push(started);
        }
        drop(state);
        if !self.batch.is_empty() {
            self.driver.executor.begin_batch();
        }
        for Started { job, commands, .. } in self.batch.drain(..) {
            let mut owner = Owner::new(job);
            (0..commands.len())
                .for_each(|index| self.driver.execute(&mut owner, &commands[index..]));
        }
        ticket
    }
}
