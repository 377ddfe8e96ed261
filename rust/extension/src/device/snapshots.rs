//! Keeps bytes of a buffer as they were at one place in the command stream, for a read that takes
//! several frames. They are copied only when something is about to change them.

use std::collections::HashSet;
use std::ops::Range;

use compute_nodes_runtime::Fault;
use godot::prelude::*;
use slotmap::SlotMap;

use super::gpu::{Allocation, BufferKind, Gpu};

pub const COPY_LABEL: &str = "Compute Nodes read";

slotmap::new_key_type! { pub struct SnapshotId; }

#[derive(Default)]
pub struct Snapshots {
    all: SlotMap<SnapshotId, Snapshot>,
    /// The buffers that nothing changes without a call of [`Self::before_change`].
    guarded: HashSet<Rid>,
}

struct Snapshot {
    buffer: Rid,
    unread: Range<usize>,
    copy: Option<Result<Allocation, Fault>>,
}

impl Snapshot {
    fn copy_aside(&mut self, gpu: &mut Gpu) {
        let size = self.unread.len();
        let copy = gpu.allocate(BufferKind::Storage, size, COPY_LABEL);
        self.copy = Some(copy.and_then(|copy| {
            gpu.copy((self.buffer, self.unread.start), (copy.rid, 0), size)
                .inspect_err(|_| gpu.free(copy))?;
            (self.buffer, self.unread) = (copy.rid, 0..size);
            Ok(copy)
        }));
    }
}

impl Snapshots {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn guard(&mut self, buffer: Rid) {
        self.guarded.insert(buffer);
    }

    pub fn is_guarded(&self, buffer: Rid) -> bool {
        self.guarded.contains(&buffer)
    }

    /// For a buffer that is about to be freed, or that a script can write from now on.
    pub fn unguard(&mut self, gpu: &mut Gpu, buffer: Rid) {
        self.guarded.remove(&buffer);
        self.before_change(gpu, buffer);
    }

    pub fn before_change(&mut self, gpu: &mut Gpu, buffer: Rid) {
        self.all
            .values_mut()
            .filter(|snapshot| snapshot.buffer == buffer && snapshot.copy.is_none())
            .for_each(|snapshot| snapshot.copy_aside(gpu));
    }

    pub fn take(&mut self, gpu: &mut Gpu, buffer: Rid, unread: Range<usize>) -> SnapshotId {
        let mut snapshot = Snapshot {
            buffer,
            unread,
            copy: None,
        };
        // A local device finishes a read before its next command.
        if !self.is_guarded(buffer) && !gpu.is_local() {
            snapshot.copy_aside(gpu);
        }
        self.all.insert(snapshot)
    }

    /// Where the next `size` bytes are, until the next command is recorded.
    pub fn next(&mut self, id: SnapshotId, size: usize) -> Result<(Rid, Range<usize>), Fault> {
        let snapshot = &mut self.all[id];
        snapshot.copy.clone().transpose()?;
        snapshot.unread.start += size;
        let end = snapshot.unread.start;
        Ok((snapshot.buffer, end - size..end))
    }

    /// The engine keeps a copy until the reads that were asked for are done.
    pub fn release(&mut self, gpu: &mut Gpu, id: SnapshotId) {
        if let Some(Ok(copy)) = self.all.remove(id).and_then(|snapshot| snapshot.copy) {
            gpu.free(copy);
        }
    }

    pub fn free_all(&mut self, gpu: &mut Gpu) {
        for id in Vec::from_iter(self.all.keys()) {
            self.release(gpu, id);
        }
    }
}
