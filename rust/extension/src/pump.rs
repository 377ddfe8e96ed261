//! The main thread's heartbeat: it feeds the main device and emits signals, with no lock or
//! borrow held, so that handlers may free or call anything.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use compute_nodes_runtime::Job;
use godot::classes::object::ConnectFlags;
use godot::classes::{Engine, RenderingServer};
use godot::init::is_main_thread;
use godot::prelude::*;
use parking_lot::Mutex;

use crate::classes::{self, ComputeJob};
use crate::context::{Shared, started_runtime};
use crate::{device, drawing};

/// The engine submits nothing while it does not draw, so after this many ticks we drain.
const UNDRAWN_TICKS: u64 = 2;
/// A script that loops without yielding never lets a tick come; past this many listeners, those
/// that nobody could hear are dropped.
const CROWDED: usize = 1 << 18;

/// Who is told when a job has ended.
pub enum Listener {
    Job(Shared<Gd<ComputeJob>>),
    Call(Box<dyn FnOnce(&Job) + Send>),
}

static LISTENERS: Mutex<Vec<(Arc<Job>, Listener)>> = Mutex::new(Vec::new());
static CONNECTIONS: Mutex<Vec<Shared<(Signal, Callable)>>> = Mutex::new(Vec::new());
static CONNECTED: AtomicBool = AtomicBool::new(false);
static TICKS: AtomicU64 = AtomicU64::new(0);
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
    let listeners = std::mem::take(&mut *LISTENERS.lock());
    drop(listeners);
}

pub fn callable(name: &'static str, function: fn()) -> Callable {
    Callable::from_sync_fn(name, move |_| function())
}

/// Connects once the scene tree exists.
pub fn start() {
    callable("ComputeNodes.connect", connect).call_deferred(&[]);
}

pub fn scene_tree() -> Option<Gd<SceneTree>> {
    Engine::singleton().get_main_loop()?.try_cast().ok()
}

fn connect() {
    let Some(mut tree) = scene_tree().filter(|_| !CONNECTED.swap(true, Relaxed)) else {
        return;
    };
    let guard = ListenersGuard;
    let holder = Callable::from_sync_fn(GUARD_META, move |_| _ = &guard);
    tree.set_meta(GUARD_META, &holder.to_variant());
    // Deferred, it follows the frame's other handlers, and it still comes while paused.
    connect_for_good(tree.upcast(), "process_frame", tick, ConnectFlags::DEFERRED);
    let server = RenderingServer::singleton().upcast();
    connect_for_good(
        server,
        "frame_pre_draw",
        before_draw,
        ConnectFlags::default(),
    );
    classes::add_monitors();
}

fn connect_for_good(
    mut object: Gd<Object>,
    signal: &'static str,
    handler: fn(),
    flags: ConnectFlags,
) {
    let handler = callable(signal, handler);
    connect_quietly(&mut object, signal, &handler, flags);
    let signal = Signal::from_object_signal(&object, signal);
    CONNECTIONS.lock().push(Shared((signal, handler)));
}

/// Connects a Rust callable past godot-rust, which in the editor would warn about it at exit.
/// The caller disconnects it before the library is unloaded.
pub fn connect_quietly(
    object: &mut Gd<Object>,
    signal: &str,
    handler: &Callable,
    flags: ConnectFlags,
) {
    object.call(
        "connect",
        vslice![signal, handler.clone(), flags.ord() as i64],
    );
}

pub fn stop() {
    for Shared((signal, callable)) in std::mem::take(&mut *CONNECTIONS.lock()) {
        if signal.object().is_some() {
            signal.disconnect(&callable);
        }
    }
    if CONNECTED.swap(true, Relaxed) {
        classes::remove_monitors();
    }
    if let Some(mut tree) = scene_tree() {
        tree.remove_meta(GUARD_META);
    }
    drop_listeners();
}

/// The number of the current frame, drawn or not.
pub fn ticks() -> u64 {
    TICKS.load(Relaxed)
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
            !(job.is_done()
                && matches!(listener, Listener::Job(object) if ComputeJob::is_unheard(object)))
        });
        let kept = listeners.len();
        listeners.reserve(kept);
    }
}

fn tick() {
    let undrawn = TICKS.fetch_add(1, Relaxed) - LAST_DRAWN.load(Relaxed);
    if undrawn > 0 {
        classes::watch_resources();
    }
    feed_main_device(undrawn >= UNDRAWN_TICKS);
    if undrawn > 0 {
        drawing::present_all();
    }
    classes::expire_cache();

    let mut listeners = LISTENERS.lock();
    let ended: Vec<_> = listeners.extract_if(.., |(job, _)| job.is_done()).collect();
    drop(listeners);
    for (job, listener) in ended {
        match listener {
            Listener::Job(Shared(object)) => ComputeJob::announce(object, &job),
            Listener::Call(call) => call(&job),
        }
    }
}

fn before_draw() {
    LAST_DRAWN.store(ticks(), Relaxed);
    classes::watch_resources();
    feed_main_device(false);
    drawing::present_all();
}

fn feed_main_device(drain: bool) {
    if started_runtime().is_some_and(|runtime| runtime.tidy() || device::frame::has_backlog()) {
        device::frame::run(drain);
    }
}
