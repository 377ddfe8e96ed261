//! Reads the live part of a buffer from the main device, which cannot wait to learn how large it is.
//!
//! The count comes together with a head that is a little larger than the last read was. The rest is
//! copied aside on the device, and fetched only if the head turns out too short.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::{Fault, Lane, LiveRange, StorageId, Transfer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::downloads::Downloads;
use super::gpu::{Allocation, BufferKind, Gpu};
use super::runtime;

const LEAST_HEAD_BYTES: usize = 4096;

#[derive(Default)]
pub struct LiveReads {
    /// How many elements each counter last showed.
    last_counts: HashMap<StorageId, Arc<AtomicUsize>>,
    /// The copies whose heads have arrived, and those whose heads have not.
    answered: Arc<Mutex<Vec<Rest>>>,
    unanswered: usize,
}

struct Rest {
    copy: Allocation,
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
        downloads.start_then(
            gpu,
            counter,
            0..4,
            Vec::new(),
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
            return downloads.start(gpu, buffer, range, into);
        }
        let copy = gpu.allocate(BufferKind::Storage, size - head, "Compute Nodes read")?;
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
                copy,
                missing,
                into,
            });
        });
        gpu.copy((buffer, middle), (copy.rid, 0), size - head)
            .and_then(|()| {
                downloads.start_then(gpu, buffer, range.start..middle, Vec::new(), arrived)
            })
            .inspect_err(|_| gpu.free(copy))?;
        self.unanswered += 1;
        Ok(())
    }

    /// Fetches what the heads that have arrived were too short for.
    pub fn advance(&mut self, gpu: &mut Gpu, downloads: &mut Downloads) {
        for Rest {
            copy,
            missing,
            into,
        } in std::mem::take(&mut *self.answered.lock())
        {
            self.unanswered -= 1;
            if let Some((head, more)) = missing {
                let whole = into.clone();
                let asked = downloads.start_then(
                    gpu,
                    copy.rid,
                    0..more,
                    head,
                    Box::new(move |bytes| whole.fill(bytes)),
                );
                if let Err(fault) = asked {
                    into.fill(Err(fault));
                    runtime().complete(Lane::Frame, 0);
                }
            }
            // The engine keeps it until the read is done.
            gpu.free(copy);
        }
    }
}
