//! Tells whether the device has really done the reads that the engine delivers.
//!
//! On Metal the engine waits for a submission for one second, and then delivers whatever its staging
//! memory holds. So each batch of reads ends with one of a number that only that batch has written.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::Fault;
use godot::prelude::*;
use parking_lot::Mutex;

use super::gpu::Gpu;
use super::graphics_api::GraphicsApi;
use crate::device::error::DeviceError;

/// Is told whether its bytes can be trusted.
type OnChecked = Box<dyn FnOnce(Result<(), Fault>) + Send>;

pub struct Receipts {
    /// A tiny buffer. Reading it also tells when the work before the read is done.
    marker: Rid,
    /// It starts where no data is likely to be.
    number: u64,
    needs_ordering: bool,
    /// Whether reads have been asked for since the last receipt.
    pub has_unchecked_reads: bool,
    pub pending: Arc<PendingReads>,
}

#[derive(Default)]
pub struct PendingReads {
    callbacks: Mutex<Vec<OnChecked>>,
    was_late: AtomicBool,
}

impl PendingReads {
    /// For bytes that arrive before their receipt, as a buffer's do.
    pub fn hold(&self, callback: OnChecked) {
        self.callbacks.lock().push(callback);
    }

    /// For bytes that arrive after it, as a texture's do.
    pub fn last_check(&self) -> Result<(), Fault> {
        match self.was_late.load(Relaxed) {
            true => Err(DeviceError::ReadTimedOut.into()),
            false => Ok(()),
        }
    }
}

impl Receipts {
    pub fn new(gpu: &mut Gpu) -> Self {
        Self {
            marker: gpu.rd.storage_buffer_create(16),
            number: 0x7C0F_FEE5_0000_0000,
            needs_ordering: GraphicsApi::current() == GraphicsApi::Metal,
            has_unchecked_reads: false,
            pending: Arc::default(),
        }
    }

    /// Calls `then` once all that has been recorded is done. Callbacks come in the order of their
    /// requests, so it follows the reads.
    pub fn ask(&mut self, gpu: &mut Gpu, then: impl Fn() + Send + Sync + 'static) {
        let mut expected = None;
        if std::mem::take(&mut self.has_unchecked_reads) {
            if self.needs_ordering {
                // The engine moves no command across a timestamp.
                gpu.rd.capture_timestamp("Compute Nodes receipt");
            }
            self.number += 1;
            let number = self.number.to_le_bytes();
            expected = gpu.update(self.marker, 0, &number).ok().map(|()| number);
        }
        let pending = self.pending.clone();
        let arrived = Callable::from_sync_fn("ComputeNodes.passed", move |arguments| {
            if let Some(expected) = expected {
                let bytes = arguments[0].to::<PackedByteArray>();
                let is_late = !bytes.as_slice().starts_with(&expected);
                pending.was_late.store(is_late, Relaxed);
            }
            let callbacks = std::mem::take(&mut *pending.callbacks.lock());
            callbacks
                .into_iter()
                .for_each(|callback| callback(pending.last_check()));
            then();
        });
        gpu.rd.buffer_get_data_async(self.marker, &arrived);
    }

    /// A blocking read submits everything, waits for it and fires the pending callbacks.
    pub fn wait(&self, gpu: &mut Gpu) {
        gpu.rd.buffer_get_data(self.marker);
    }

    pub fn free(&self, gpu: &mut Gpu) {
        gpu.rd.free_rid(self.marker);
    }
}
