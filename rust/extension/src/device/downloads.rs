//! Reads of any size.
//!
//! The engine returns garbage, with no error, once a frame's reads overflow its staging pool.
//! So only part of the pool is ever in use, and a read that does not fit comes in pieces, from
//! a copy made at its place in the command stream.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use compute_nodes_runtime::{Code, Fault, Transfer};
use godot::classes::ProjectSettings;
use godot::prelude::*;
use parking_lot::Mutex;

use super::gpu::{Allocation, BufferKind, Gpu, checked};

/// Each request is aligned to this in the pool.
const REQUEST_OVERHEAD: usize = 32;

pub struct Downloads {
    /// Half the pool; the engine and scripts read through it too.
    budget: usize,
    in_flight: Arc<AtomicUsize>,
    backlog: VecDeque<Waiting>,
}

struct Waiting {
    buffer: Rid,
    rest: Range<usize>,
    copy: Option<Allocation>,
    assembly: Arc<Assembly>,
}

/// Collects a read's pieces, which arrive in order.
struct Assembly {
    bytes: Mutex<Vec<u8>>,
    size: usize,
    into: Transfer,
}

impl Assembly {
    fn add(&self, piece: &[u8]) {
        let mut bytes = self.bytes.lock();
        bytes.extend_from_slice(piece);
        if bytes.len() == self.size {
            self.into.fill(Ok(std::mem::take(&mut bytes)));
        }
    }
}

impl Downloads {
    pub fn new() -> Self {
        let setting = "rendering/rendering_device/staging_buffer/max_size_mb";
        let megabytes = ProjectSettings::singleton().get_setting_with_override(setting);
        Self {
            budget: (megabytes.try_to::<u32>().unwrap_or(1).clamp(1, 128) as usize) << 19,
            in_flight: Arc::default(),
            backlog: VecDeque::new(),
        }
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub fn start(
        &mut self,
        gpu: &mut Gpu,
        mut buffer: Rid,
        mut rest: Range<usize>,
        into: Transfer,
    ) -> Result<(), Fault> {
        let (size, mut bytes) = (rest.len(), Vec::new());
        bytes.try_reserve_exact(size).map_err(|_| {
            Fault::new(
                Code::OutOfMemory,
                format!("the system could not give {size} bytes for a read"),
            )
        })?;
        let bytes = Mutex::new(bytes);
        let assembly = Arc::new(Assembly { bytes, size, into });
        if size <= self.budget / 2 && self.in_flight.load(Relaxed) + size <= self.budget {
            return self.request(gpu, buffer, rest, assembly);
        }
        // A local device finishes the read before its next command, so it needs no copy.
        let mut copy = None;
        if !gpu.is_local {
            let allocation = gpu.allocate(BufferKind::Storage, size, "Compute Nodes read")?;
            gpu.copy((buffer, rest.start), (allocation.rid, 0), size)
                .inspect_err(|_| gpu.free(allocation))?;
            (buffer, rest, copy) = (allocation.rid, 0..size, Some(allocation));
        }
        self.backlog.push_back(Waiting {
            buffer,
            rest,
            copy,
            assembly,
        });
        Ok(())
    }

    /// Requests as much of the backlog as leaves room for small reads; says whether it did any.
    pub fn advance(&mut self, gpu: &mut Gpu) -> bool {
        let mut advanced = false;
        while self.in_flight.load(Relaxed) <= self.budget / 4
            && let Some(mut waiting) = self.backlog.pop_front()
        {
            let piece =
                waiting.rest.start..waiting.rest.end.min(waiting.rest.start + self.budget / 4);
            waiting.rest.start = piece.end;
            advanced = true;
            match self.request(gpu, waiting.buffer, piece, waiting.assembly.clone()) {
                Ok(()) if !waiting.rest.is_empty() => {
                    self.backlog.push_front(waiting);
                    continue;
                }
                Ok(()) => {}
                Err(fault) => waiting.assembly.into.fill(Err(fault)),
            }
            waiting.copy.into_iter().for_each(|copy| gpu.free(copy));
        }
        advanced
    }

    fn request(
        &mut self,
        gpu: &mut Gpu,
        buffer: Rid,
        range: Range<usize>,
        assembly: Arc<Assembly>,
    ) -> Result<(), Fault> {
        let (in_flight, cost) = (self.in_flight.clone(), range.len() + REQUEST_OVERHEAD);
        let arrived = Callable::from_sync_fn("ComputeNodes.arrived", move |arguments| {
            in_flight.fetch_sub(cost, Relaxed);
            assembly.add(arguments[0].to::<PackedByteArray>().as_slice());
        });
        let request = gpu.rd.buffer_get_data_async_ex(buffer, &arrived);
        checked(
            request
                .offset_bytes(range.start as u32)
                .size_bytes(range.len() as u32)
                .done(),
            "a read",
        )?;
        self.in_flight.fetch_add(cost, Relaxed);
        Ok(())
    }

    pub fn free_all(&mut self, gpu: &mut Gpu) {
        self.backlog
            .drain(..)
            .filter_map(|waiting| waiting.copy)
            .for_each(|copy| gpu.free(copy));
    }
}
