//! `BACKEND_BACKGROUND`: one local device, which lives and dies on its worker thread.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use compute_nodes_runtime::{BlockingExecutor, Count, Fault, Lane, Piece, Runtime, Stamp};
use godot::classes::{Engine, RenderingDevice, RenderingServer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::gpu::Gpu;
use super::timestamps::Timestamps;
use super::{Device, limits_of};
use crate::device::error::DeviceError;

/// A frame waits for the slice that is on the GPU, so that takes this share of a frame's time, within
/// these seconds. While no frame comes, as in a `wait()`, the slices grow to the longest.
const SHARE_OF_FRAME: f64 = 0.25;
const SLICE_SECONDS: [f64; 2] = [0.003, 0.02];
/// How long a measured wait for the GPU is taken to hold, on a device with no timestamps.
const WAIT_LIFETIME: Duration = Duration::from_millis(250);

/// Set once the worker has tried to make the device.
static LOCAL: OnceLock<Option<InstanceId>> = OnceLock::new();

/// Keeps the compile threads from waiting for ever if making the device panics.
struct Attempt;

impl Drop for Attempt {
    fn drop(&mut self) {
        let _ = LOCAL.set(None);
    }
}

/// Waits until the worker, which must have been started, has made the device.
pub fn device() -> Result<Gd<RenderingDevice>, Fault> {
    let made = LOCAL
        .wait()
        .and_then(|id| Gd::try_from_instance_id(id).ok());
    made.ok_or_else(|| Fault::from(DeviceError::NoLocalDevice))
}

/// Only the thread that makes a device may use it.
pub fn create_device() -> Option<Gd<RenderingDevice>> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    RenderingServer::singleton().create_local_rendering_device()
}

pub fn serve(runtime: &Arc<Runtime>) {
    let create = || {
        let _attempt = Attempt;
        let rd = create_device();
        let _ = LOCAL.set(rd.map(|rd| rd.instance_id()));
        Ok(Device::new(device()?, Lane::Background))
    };
    if let Some(mut device) = compute_nodes_runtime::serve(runtime, Lane::Background, create) {
        device.free_all();
        device.gpu.rd.clone().free();
    }
}

/// What only a local device keeps.
pub struct Local {
    max_groups: [u32; 3],
    /// The stamp before the first dispatch of the submission that is being recorded.
    start: Option<Stamp>,
    /// The stamps around the dispatches of each submission since the last slice.
    spans: Vec<[Stamp; 2]>,
    /// How long an empty submission has taken, and when.
    wait: Option<(f64, Instant)>,
    /// The engine's count of frames, when that was first seen, and the seconds of a frame before then.
    frames: (u64, Instant, f64),
}

impl Local {
    pub fn new(rd: &RenderingDevice) -> Self {
        Self {
            max_groups: limits_of(rd).max_groups,
            start: None,
            spans: Vec::new(),
            wait: None,
            frames: (
                Engine::singleton().get_process_frames(),
                Instant::now(),
                0.0,
            ),
        }
    }

    pub fn before_dispatch(
        &mut self,
        gpu: &mut Gpu,
        timestamps: &mut Timestamps,
        piece: &Piece,
    ) -> Result<(), Fault> {
        if piece.count == Count::Fixed
            && (0..3).any(|axis| piece.groups[axis] > self.max_groups[axis])
        {
            return Err(DeviceError::FewerGroups(gpu.rd.get_device_name().to_string()).into());
        }
        if self.start.is_none() {
            timestamps.capture_past_limit(&mut gpu.rd, self.start.insert(Stamp::default()).clone());
        }
        Ok(())
    }

    pub fn before_submission(&mut self, gpu: &mut Gpu, timestamps: &mut Timestamps) {
        if let Some(start) = self.start.take() {
            let end = Stamp::default();
            timestamps.capture_past_limit(&mut gpu.rd, end.clone());
            self.spans.push([start, end]);
        }
    }

    /// Absent on Metal, whose stamps are all zero.
    fn take_gpu_seconds(&mut self) -> Option<f64> {
        let spans = std::mem::take(&mut self.spans).into_iter();
        let spans =
            spans.map(|[start, end]| end.milliseconds_since(&start).filter(|span| *span > 0.0));
        Some(spans.sum::<Option<f64>>()? / 1000.0)
    }
}

impl Device {
    fn local(&mut self) -> &mut Local {
        self.local
            .as_mut()
            .expect("only a local device has a worker")
    }

    /// How long a submission waits for the GPU.
    fn wait_seconds(&mut self) -> f64 {
        let known = self
            .local()
            .wait
            .filter(|(_, measured)| measured.elapsed() < WAIT_LIFETIME);
        known.map(|(seconds, _)| seconds).unwrap_or_else(|| {
            let started = Instant::now();
            Device::sync(self);
            self.local()
                .wait
                .insert((started.elapsed().as_secs_f64(), Instant::now()))
                .0
        })
    }
}

impl BlockingExecutor for Device {
    fn slice_seconds(&mut self) -> f64 {
        let (count, (seen, since, frame)) = (
            Engine::singleton().get_process_frames(),
            &mut self.local().frames,
        );
        if count > *seen {
            *frame = since.elapsed().as_secs_f64() / (count - *seen) as f64;
            (*seen, *since) = (count, Instant::now());
        }
        (frame.max(since.elapsed().as_secs_f64()) * SHARE_OF_FRAME)
            .clamp(SLICE_SECONDS[0], SLICE_SECONDS[1])
    }

    fn sync(&mut self) {
        Device::sync(self);
    }

    fn work_seconds(&mut self, elapsed: f64) -> f64 {
        let on_gpu = self.local().take_gpu_seconds();
        // The waits differ, and a slice that seems to take no time would grow too fast.
        on_gpu
            .unwrap_or_else(|| (elapsed - self.wait_seconds()).max(elapsed / 32.0))
            .min(elapsed)
    }
}
