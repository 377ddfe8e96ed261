//! The engine's own objects: the tree as planning sees it, and textures and MultiMeshes as inputs
//! and as ways onto the screen.

mod bake;
mod camera;
mod display;
mod duplicates;
pub(crate) mod error;
mod follower;
mod generated;
mod generator;
mod images;
mod indirect;
mod instances;
mod mesh;
mod multimesh;
mod overflow;
mod target;
mod texture;
mod tree;
mod views;
mod walls;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

pub use bake::{Bake, finish_saves, warn_of_unsaved};
use compute_nodes_graph::NodeId;
use compute_nodes_runtime::{Presentation, ResourceId};
pub use display::*;
pub use duplicates::Duplicate;
pub use generator::{Format, Generator, stored_images};
use godot::builtin::{Aabb, Vector3, vslice};
use godot::classes::{GeometryInstance3D, RenderingServer};
use godot::init::is_main_thread;
use godot::obj::{Gd, Singleton};
pub use images::{images_of, watch_texture};
pub use instances::{erase_instances, multimesh_behind, put_instances_back, set_instances_aside};
pub use mesh::{MeshTargets, SurfaceData};
pub use multimesh::{InheritedMultiMesh, note_user, separate_drawer};
use parking_lot::Mutex;

use crate::convert::enum_number;
use crate::device::runtime;
pub use target::*;
pub use tree::*;
pub use views::ComputeView2D;
pub use walls::{Region, WallSettings, Walls};

/// Something that the main thread brings up to date before a frame is drawn.
pub trait Presenter: Any + Send + Sync {
    fn present(&self);

    /// For calls that are due in every frame. At any other moment they would keep an idle editor drawing.
    fn before_draw(&self) {}

    /// For one that is kept: whether what it presents to is still there.
    fn is_wanted(&self) -> bool {
        true
    }
}

/// The bounds of what only the GPU knows the place of.
pub const EVERYWHERE: Aabb = Aabb::new(Vector3::splat(-1e6), Vector3::splat(2e6));

static PRESENTERS: Mutex<Vec<Weak<dyn Presenter>>> = Mutex::new(Vec::new());
/// Those that belong to what they present to, and so outlast the nodes that write for them.
static KEPT: Mutex<BTreeMap<NodeId, Arc<dyn Presenter>>> = Mutex::new(BTreeMap::new());
static TICKS: AtomicU64 = AtomicU64::new(0);

pub fn add_presenter(presenter: Weak<dyn Presenter>) {
    PRESENTERS.lock().push(presenter);
}

/// The presenter that is kept for an object of the engine's, which is made if there is none.
fn kept_for<P: Presenter>(object: NodeId, make: impl FnOnce() -> Arc<P>) -> Arc<P> {
    let known = KEPT.lock().get(&object).cloned();
    let presenter: Arc<dyn Any + Send + Sync> = known.unwrap_or_else(|| {
        let new = make();
        add_presenter(Arc::downgrade(&new) as _);
        KEPT.lock().entry(object).or_insert(new).clone()
    });
    presenter
        .downcast()
        .expect("an object has one kind of presenter")
}

fn all_kept<P: Presenter>() -> Vec<Arc<P>> {
    let all = KEPT.lock();
    all.values()
        .filter_map(|one| (one.clone() as Arc<dyn Any + Send + Sync>).downcast().ok())
        .collect()
}

pub fn stop_presenting() {
    let kept = std::mem::take(&mut *KEPT.lock());
    drop(kept);
}

/// Has jobs that write the resource end only once `presenter` has shown that.
fn presentation_of<P: Presenter>(resource: ResourceId, presenter: &Weak<P>) -> Arc<Presentation> {
    let presenter = presenter.clone();
    runtime().change(|state| {
        state.present(resource, move || {
            is_main_thread()
                && presenter
                    .upgrade()
                    .inspect(|presenter| presenter.present())
                    .is_some()
        })
    })
}

/// The engine measures a visibility range to the middle of the bounds, which for [`EVERYWHERE`] says
/// nothing of where anything is. So while `is_unbounded`, the range has no end.
fn lift_range_end(node: &Gd<GeometryInstance3D>, is_unbounded: bool) {
    let end = node.get_visibility_range_end();
    if end > 0.0 {
        let (begin, margins) = (
            node.get_visibility_range_begin(),
            [
                node.get_visibility_range_begin_margin(),
                node.get_visibility_range_end_margin(),
            ],
        );
        let (end, fade) = (
            if is_unbounded { 0.0 } else { end },
            enum_number(node, "get_visibility_range_fade_mode"),
        );
        RenderingServer::singleton().call(
            "instance_geometry_set_visibility_range",
            vslice![
                node.get_instance(),
                begin,
                end,
                margins[0],
                margins[1],
                fade
            ],
        );
    }
}

/// Call when the frame's work has gone to the main device.
pub fn present_all(is_drawing: bool) {
    let unwanted: Vec<_> = KEPT
        .lock()
        .extract_if(.., |_, presenter| !presenter.is_wanted())
        .collect();
    drop(unwanted);
    let mut presenters = PRESENTERS.lock();
    presenters.retain(|presenter| presenter.strong_count() > 0);
    let alive: Vec<_> = presenters.iter().filter_map(Weak::upgrade).collect();
    drop(presenters);
    for presenter in alive {
        presenter.present();
        if is_drawing {
            presenter.before_draw();
        }
    }
}

/// The number of the current frame, drawn or not.
pub fn ticks() -> u64 {
    TICKS.load(Relaxed)
}

/// Starts the next frame, and gives the number of the one that has ended.
pub fn count_tick() -> u64 {
    TICKS.fetch_add(1, Relaxed)
}
