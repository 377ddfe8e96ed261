//! The engine's own objects: the tree as planning sees it, and textures and MultiMeshes as inputs
//! and as ways onto the screen.

mod bake;
mod display;
mod duplicates;
mod follower;
mod indirect;
mod instances;
mod mesh;
mod multimesh;
mod noise_texture;
mod target;
mod texture;
mod tree;
mod views;
mod walls;

use std::sync::Weak;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use bake::{Bake, warn_of_unsaved};
pub use display::*;
pub use duplicates::Duplicate;
use godot::builtin::{Aabb, Vector3};
pub use instances::{
    forget_multimeshes, multimesh_behind, put_instances_back, set_instances_aside,
};
pub use mesh::{MeshOutput, MeshTargets, SurfaceData};
use parking_lot::Mutex;
pub use target::*;
pub use tree::*;
pub use views::ComputeView2D;
pub use walls::Walls;

/// Something that the main thread brings up to date before a frame is drawn.
pub trait Presenter: Send + Sync {
    fn present(&self);

    /// For calls that are due in every frame. At any other moment they would keep an idle editor drawing.
    fn before_draw(&self) {}
}

/// The bounds of what only the GPU knows the place of.
const EVERYWHERE: Aabb = Aabb::new(Vector3::splat(-1e6), Vector3::splat(2e6));

static PRESENTERS: Mutex<Vec<Weak<dyn Presenter>>> = Mutex::new(Vec::new());
static TICKS: AtomicU64 = AtomicU64::new(0);

pub fn add_presenter(presenter: Weak<dyn Presenter>) {
    PRESENTERS.lock().push(presenter);
}

/// Call when the frame's work has gone to the main device.
pub fn present_all(is_drawing: bool) {
    instances::forget_freed();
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
