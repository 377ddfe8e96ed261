//! One executor's queue. A command's ticket is its number on the lane, from 1.

use std::collections::VecDeque;

use super::{Draft, Transfer};
use crate::{Command, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// The engine's main device.
    Frame,
    /// A local device on a worker thread.
    Background,
    Cpu,
}

impl Lane {
    pub const COUNT: usize = 3;
    pub const ALL: [Self; Self::COUNT] = [Self::Frame, Self::Background, Self::Cpu];
}

/// What a lane's device can run.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_groups: [u32; 3],
    pub max_local_size: [u32; 3],
    pub max_invocations: u32,
    pub max_shared_bytes: u64,
    pub max_uniform_bytes: usize,
    pub max_sets: u32,
    pub max_texture_size: u32,
    pub max_texture_size_3d: u32,
    pub max_texture_layers: u32,
    /// The `TexelFormat::bit` of each format that a storage image can have.
    pub storage_formats: u64,
}

#[derive(Default)]
pub(crate) struct Queue {
    commands: Vec<Command>,
    pub issued: u64,
    pub taken: u64,
    pub completed: u64,
    /// The uploads whose bytes come from another lane, by ticket.
    pub imports: VecDeque<(u64, Transfer)>,
    /// The jobs that wait for this lane next, by ticket.
    pub waiting: VecDeque<Draft>,
}

impl Queue {
    #[inline]
    pub fn push(&mut self, command: Command) -> u64 {
        self.issued += 1;
        if let Command::Upload {
            source: Source::Arriving(transfer),
            ..
        } = &command
        {
            self.imports.push_back((self.issued, transfer.clone()));
        }
        self.commands.push(command);
        self.issued
    }

    /// How many commands come before the first whose bytes have not arrived.
    pub fn runnable(&mut self) -> usize {
        while self
            .imports
            .pop_front_if(|(_, transfer)| !transfer.is_pending())
            .is_some()
        {}
        let end = self
            .imports
            .front()
            .map_or(self.issued, |(ticket, _)| ticket - 1);
        (end - self.taken) as usize
    }

    /// Moves the runnable commands to the empty `batch`.
    pub fn take(&mut self, batch: &mut Vec<Command>) {
        let count = self.runnable();
        self.taken += count as u64;
        if count == self.commands.len() {
            std::mem::swap(batch, &mut self.commands);
        } else {
            batch.extend(self.commands.drain(..count));
        }
    }

    pub fn unfinished(&self) -> u64 {
        self.issued - self.completed
    }
}
