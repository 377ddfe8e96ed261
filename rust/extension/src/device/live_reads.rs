//! Reads the live part of a buffer from the main device, which cannot wait to learn how large it is.
//!
//! The count comes together with a head that is a little larger than the last read was. The rest is
//! kept as a snapshot, and fetched only if the head turns out too short.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::{Fault, Lane, LiveRange, StorageId, Transfer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::downloads::{Downloads, delivery_to};
use super::gpu::Gpu;
use super::runtime;
use super::snapshots::SnapshotId;

const LEAST_HEAD_BYTES: usize = 4096;

#[derive(Default)]
pub struct LiveReads {
    /// How many elements each counter last showed.
    last_counts: HashMap<StorageId, Arc<AtomicUsize>>,
    /// The reads whose heads have arrived, and those whose heads have not.
    answered: Arc<Mutex<Vec<Rest>>>,
    unanswered: usize,
}

struct Rest {
    snapshot: SnapshotId,
    /// The head, and how many more bytes are alive, if any are.
    missing: Option<(Vec<u8>, usize)>,
    into: Transfer,
}

impl LiveReads {
    pub fn is_busy(&self) -> bool {
        self.unanswered > 0
    }

    pub fn forget(&mut self, counter: StorageId) {
        self.last_counts.remove(&counter);
    }

    /// Reads rows of `width` bytes from `range` of a buffer, as far as the counter says.
    pub fn start(
        &mut self,
        (gpu, downloads): (&mut Gpu, &mut Downloads),
        (buffer, range, width): (Rid, Range<usize>, usize),
        (counter, live): (Rid, LiveRange),
        into: Transfer,
    ) -> Result<(), Fault> {
        let last_count = self.last_counts.entry(live.counter).or_default().clone();
        let expected = last_count.load(Relaxed).saturating_sub(live.first);
        let head = (expected + expected / 4)
            .saturating_mul(width)
            .max(LEAST_HEAD_BYTES)
            .min(range.len());
        let alive = Arc::new(AtomicUsize::new(usize::MAX));
        let noted = alive.clone();
        downloads.start(
            gpu,
            counter,
            0..4,
            Box::new(move |count| {
                if let Ok(count) = count {
                    let count = bytemuck::pod_read_unaligned::<u32>(&count) as usize;
                    last_count.store(count, Relaxed);
                    noted.store(
                        count.saturating_sub(live.first).saturating_mul(width),
                        Relaxed,
                    );
                }
            }),
        )?;
        let (size, middle) = (range.len(), range.start + head);
        if head == size {
            return downloads.start(gpu, buffer, range, delivery_to(into));
        }
        let snapshot = downloads.snapshots.take(gpu, buffer, middle..range.end);
        let answered = self.answered.clone();
        let arrived = Box::new(move |bytes: Result<Vec<u8>, Fault>| {
            let missing = match (bytes, alive.load(Relaxed).min(size).saturating_sub(head)) {
                (Ok(bytes), more @ 1..) => Some((bytes, more)),
                (outcome, _) => {
                    into.fill(outcome);
                    None
                }
            };
            answered.lock().push(Rest {
                snapshot,
                missing,
                into,
            });
        });
        downloads
            .start(gpu, buffer, range.start..middle, arrived)
            .inspect_err(|_| downloads.snapshots.release(gpu, snapshot))?;
        self.unanswered += 1;
        Ok(())
    }

    /// Fetches what the heads that have arrived were too short for.
    pub fn advance(&mut self, gpu: &mut Gpu, downloads: &mut Downloads) {
        for Rest {
            snapshot,
            missing,
            into,
        } in std::mem::take(&mut *self.answered.lock())
        {
            self.unanswered -= 1;
            let Some((head, more)) = missing else {
                downloads.snapshots.release(gpu, snapshot);
                continue;
            };
            if let Err(fault) =
                downloads.finish(gpu, head, (snapshot, more), delivery_to(into.clone()))
            {
                into.fill(Err(fault));
                runtime().complete(Lane::Frame, 0);
            }
        }
    }
}
