//! `BACKEND_FRAME`: the engine's main device, which only the render thread may record on.

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::{Flush, FrameDriver, Lane, StorageId};
use godot::classes::{Engine, RenderingServer};
use godot::init::is_main_thread;
use godot::prelude::*;
use parking_lot::ReentrantMutex;

use super::{Device, main_device, runtime};

struct Frame {
    driver: FrameDriver<Device>,
}

// SAFETY: it is behind a lock. Only the render thread calls the device through it; other threads
// only look up a RID.
unsafe impl Send for Frame {}

/// The engine can fire a script's read callback in the middle of our calls, and the script can
/// call us: hence a lock that the same thread can take again, and a cell that tells.
static FRAME: ReentrantMutex<RefCell<Option<Frame>>> = ReentrantMutex::new(RefCell::new(None));
static BACKLOG: AtomicBool = AtomicBool::new(false);
static CLOSED: AtomicBool = AtomicBool::new(false);

/// Whether there is work left that no command stands for.
pub fn has_backlog() -> bool {
    BACKLOG.load(Relaxed)
}

pub fn is_running_here() -> bool {
    FRAME.is_owned_by_current_thread()
}

/// Records the ready tasks. Only the main thread can drain.
pub fn run(flush: Flush) {
    let record = move |frame: &mut Frame| match flush {
        Flush::Drain => frame.drain(),
        _ => frame.record(flush),
    };
    on_render_thread(
        move || with_frame(record).unwrap_or_default(),
        flush == Flush::Drain,
    );
}

/// Records all ready tasks. On the main thread it returns only when that has happened.
pub fn record_now() {
    on_render_thread(
        || with_frame(|frame| frame.record(Flush::All)).unwrap_or_default(),
        true,
    );
}

/// The RID of a storage that has been required on the main device, for a script that may write to it.
pub fn lend(storage: StorageId) -> Option<Rid> {
    let find = |frame: &mut Frame| {
        let device = frame.driver.executor();
        let rid = device.rid(storage)?;
        Some((rid, device.downloads.snapshots.is_guarded(rid)))
    };
    let (rid, is_guarded) = with_frame(find).flatten().or_else(|| {
        record_now();
        with_frame(find).flatten()
    })?;
    if is_guarded {
        with_device(move |device| device.downloads.snapshots.unguard(&mut device.gpu, rid));
    }
    Some(rid)
}

/// Acts on the main device after the commands queued so far, and after earlier frames.
pub(super) fn with_device(action: impl FnOnce(&mut Device) + Send + 'static) {
    let act = |frame: &mut Frame| {
        frame.record(Flush::Paced);
        let device = frame.driver.executor();
        if let Some(barrier) = &mut device.barrier {
            _ = barrier.record_once_a_frame(&mut device.gpu);
        }
        action(device);
    };
    on_render_thread(|| with_frame(act).unwrap_or_default(), false);
}

pub fn shut_down() {
    on_render_thread(close, true);
}

fn close() {
    CLOSED.store(true, Relaxed);
    if let Some(mut frame) = FRAME.lock().take() {
        frame.drain();
        frame.driver.executor().free_all();
    }
}

/// Only the main thread can `wait` for it.
pub(super) fn on_render_thread(function: impl FnOnce() + Send + 'static, wait: bool) {
    let mut server = RenderingServer::singleton();
    if server.is_on_render_thread() {
        return function();
    }
    let function = parking_lot::Mutex::new(Some(function));
    let once = move |_: &[&Variant]| function.lock().take().map_or((), |function| function());
    server.call_on_render_thread(&Callable::from_sync_fn("ComputeNodes.render_thread", once));
    if wait && is_main_thread() {
        server.force_sync();
    }
}

fn with_frame<R>(action: impl FnOnce(&mut Frame) -> R) -> Option<R> {
    let cell = FRAME.lock();
    let mut frame = cell.try_borrow_mut().ok()?;
    if frame.is_none() && !CLOSED.load(Relaxed) {
        let rd = main_device()?;
        let driver = FrameDriver::new(runtime().clone(), Device::new(rd, Lane::Frame));
        *frame = Some(Frame { driver });
    }
    frame.as_mut().map(action)
}

impl Frame {
    fn record(&mut self, flush: Flush) {
        let frame = Engine::singleton().get_process_frames();
        let ticket = self.driver.record(flush, frame);
        let device = self.driver.executor();
        device.timestamps.collect(&device.gpu.rd, false);
        (device.live_reads).advance(&mut device.gpu, &mut device.downloads);
        let paced_frame = (flush == Flush::Paced).then_some(frame);
        let has_advanced = device.downloads.advance(&mut device.gpu, paced_frame);
        let receipts = &mut device.downloads.receipts;
        if has_advanced || receipts.has_unchecked_reads || ticket.is_some() {
            let passed = move || runtime().complete(Lane::Frame, ticket.unwrap_or(0));
            receipts.ask(&mut device.gpu, passed);
        }
        BACKLOG.store(
            device.downloads.has_backlog()
                || device.live_reads.is_busy()
                || !device.timestamps.is_empty(),
            Relaxed,
        );
    }

    fn drain(&mut self) {
        loop {
            self.record(Flush::All);
            let device = self.driver.executor();
            device.downloads.receipts.wait(&mut device.gpu);
            device.timestamps.collect(&device.gpu.rd, true);
            if !device.downloads.has_backlog() && !device.live_reads.is_busy() {
                return;
            }
        }
    }
}
