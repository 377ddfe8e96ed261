//! The main thread's heartbeat: it feeds the main device and emits signals, with no lock or
//! borrow held, so that handlers may free or call anything.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use compute_nodes_runtime::{Flush, Job};
use godot::classes::RenderingServer;
use godot::classes::object::ConnectFlags;
use godot::init::is_main_thread;
use godot::prelude::*;
use parking_lot::Mutex;

use super::job::JobObject;
use super::{printing, server, watch};
use crate::device::{self, started_runtime};
use crate::engine::{count_tick, finish_saves, present_all, scene_tree, ticks};
use crate::log::{LastFault, take_failure};
use crate::signals::{Connection, callable};

/// The engine submits nothing while it does not draw, so after this many ticks we drain.
const UNDRAWN_TICKS: u64 = 2;
/// A script that loops without yielding never lets a tick come; past this many listeners, those
/// that nobody could hear are dropped.
const CROWDED: usize = 1 << 18;

/// Who is told when a job has ended.
pub enum Listener {
    Job(JobObject),
    Call(Box<dyn FnOnce(&Job) + Send>),
}

static LISTENERS: Mutex<Vec<(Arc<Job>, Listener)>> = Mutex::new(Vec::new());
static CONNECTIONS: Mutex<Vec<Connection>> = Mutex::new(Vec::new());
static CONNECTED: AtomicBool = AtomicBool::new(false);
static LAST_DRAWN: AtomicU64 = AtomicU64::new(0);

const GUARD_META: &str = "_compute_nodes";

/// Drops the listeners when the scene tree, which holds it, is destroyed. A job can hold a
/// script's lambda, and the script languages are gone by the time an extension is told to stop.
struct ListenersGuard;

impl Drop for ListenersGuard {
    fn drop(&mut self) {
        drop_listeners();
    }
}

fn drop_listeners() {
    started_runtime().inspect(|runtime| runtime.abandon_main_steps());
    let listeners = std::mem::take(&mut *LISTENERS.lock());
    drop(listeners);
    printing::disconnect_all();
}

/// Connects once the scene tree exists.
pub fn start() {
    callable("ComputeNodes.connect", connect).call_deferred(&[]);
}

fn connect() {
    let Some(mut tree) = scene_tree().filter(|_| !CONNECTED.swap(true, Relaxed)) else {
        return;
    };
    let guard = ListenersGuard;
    let holder = Callable::from_sync_fn(GUARD_META, move |_| _ = &guard);
    tree.set_meta(GUARD_META, &holder.to_variant());
    let renderer = RenderingServer::singleton().upcast();
    let root = tree.get_root().map(|root| {
        Connection::new(
            root.upcast(),
            "tree_exiting",
            ConnectFlags::default(),
            finish_saves,
        )
    });
    *CONNECTIONS.lock() = vec![
        // Deferred, it follows the frame's other handlers, and it still comes while paused.
        Connection::new(tree.upcast(), "process_frame", ConnectFlags::DEFERRED, tick),
        Connection::new(
            renderer,
            "frame_pre_draw",
            ConnectFlags::default(),
            before_draw,
        ),
    ];
    CONNECTIONS.lock().extend(root);
    server::add_monitors();
}

pub fn stop() {
    CONNECTIONS.lock().clear();
    if CONNECTED.swap(true, Relaxed) {
        server::remove_monitors();
    }
    if let Some(mut tree) = scene_tree() {
        tree.remove_meta(GUARD_META);
    }
    drop_listeners();
}

/// Calls `action` on the main thread once the job has ended.
pub fn after(job: Arc<Job>, action: impl FnOnce(&Job) + Send + 'static) {
    listen(job, Listener::Call(Box::new(action)));
}

impl LastFault {
    /// Logs the job's fault once it has ended, unless the job before it had the same.
    pub fn follow(self: &Arc<Self>, job: Arc<Job>) {
        let (this, reports) = (self.clone(), self.reports());
        after(job, move |job| match job.fault() {
            // A later run may have been refused meanwhile.
            None if this.reports() != reports => {}
            None => this.clear(),
            Some(_) => take_failure(job).map_or((), |fault| this.report(fault)),
        });
    }
}

#[inline]
pub fn listen(job: Arc<Job>, listener: Listener) {
    if !CONNECTED.load(Relaxed) && is_main_thread() {
        connect();
    }
    let mut listeners = LISTENERS.lock();
    listeners.push((job, listener));
    if listeners.len() >= CROWDED && listeners.len() == listeners.capacity() {
        listeners.retain(|(job, listener)| {
            !(job.is_done() && matches!(listener, Listener::Job(object) if object.is_unheard()))
        });
        let kept = listeners.len();
        listeners.reserve(kept);
    }
}

fn tick() {
    let undrawn = count_tick() - LAST_DRAWN.load(Relaxed);
    if undrawn > 0 {
        watch::watch_resources();
    }
    feed_main_device(if undrawn >= UNDRAWN_TICKS {
        Flush::Drain
    } else {
        Flush::Paced
    });
    if undrawn > 0 {
        present_all(false);
    }
    device::log_compile_warnings();
    if let Some(runtime) = started_runtime() {
        static HAS_REPLANNED: AtomicBool = AtomicBool::new(false);
        if runtime.has_broken_barriers() && !HAS_REPLANNED.swap(true, Relaxed) {
            super::StageNode::forget_all_plans();
        }
        runtime.run_main_steps(main_step_budget());
    }

    let mut listeners = LISTENERS.lock();
    let ended: Vec<_> = listeners.extract_if(.., |(job, _)| job.is_done()).collect();
    drop(listeners);
    printing::announce();
    for (job, listener) in ended {
        match listener {
            Listener::Job(object) => object.announce(&job),
            Listener::Call(call) => call(&job),
        }
    }
}

/// A share of the last frame, so that slow frames do not also slow a world's loading.
fn main_step_budget() -> Duration {
    static LAST_TICK: Mutex<Option<Instant>> = Mutex::new(None);
    let frame = LAST_TICK
        .lock()
        .replace(Instant::now())
        .map(|last| last.elapsed());
    (frame.unwrap_or_default() / 4).clamp(Duration::from_millis(4), Duration::from_millis(30))
}

fn before_draw() {
    LAST_DRAWN.store(ticks(), Relaxed);
    watch::watch_resources();
    feed_main_device(Flush::Paced);
    present_all(true);
}

fn feed_main_device(flush: Flush) {
    if started_runtime().is_some_and(|runtime| runtime.tidy() || device::frame::has_backlog()) {
        device::frame::run(flush);
    }
}
