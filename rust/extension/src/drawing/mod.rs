//! The engine's own textures and MultiMeshes, as inputs and as ways onto the screen.

mod attachments;
mod display;
mod engine_texture;
mod multimesh;
mod views;

use std::sync::{Arc, Weak};

pub use attachments::*;
use compute_nodes_runtime::{Bytes, Fault, Job, Reading, ResourceId, State, StorageId};
pub use display::*;
pub use engine_texture::EngineTexture;
use parking_lot::Mutex;
pub use views::ComputeView2D;

use crate::context::runtime;

/// Something that the main thread brings up to date before a frame is drawn.
pub trait Presenter: Send + Sync {
    fn present(&self);
}

static PRESENTERS: Mutex<Vec<Weak<dyn Presenter>>> = Mutex::new(Vec::new());

pub fn add_presenter(presenter: Weak<dyn Presenter>) {
    PRESENTERS.lock().push(presenter);
}

/// Call when the frame's work has gone to the main device.
pub fn present_all() {
    multimesh::forget_freed();
    let mut presenters = PRESENTERS.lock();
    presenters.retain(|presenter| presenter.strong_count() > 0);
    let alive: Vec<_> = presenters.iter().filter_map(Weak::upgrade).collect();
    drop(presenters);
    alive.iter().for_each(|presenter| presenter.present());
}

/// A resource's contents, for showing.
enum Contents<T> {
    OnMainDevice(StorageId, T),
    OnHost(Bytes, T),
}

/// Follows a resource's writes. Contents from another backend come by a read of their own, so
/// that the main device's queue never waits for a long job there.
struct Follower<T> {
    seen: Option<(u64, StorageId)>,
    reading: Option<(Arc<Job>, Reading, T)>,
}

impl<T> Follower<T> {
    fn new() -> Self {
        Self {
            seen: None,
            reading: None,
        }
    }

    /// The contents if they are new, with what `describe` said of them when they were taken.
    fn poll(
        &mut self,
        id: ResourceId,
        describe: impl FnOnce(&State) -> T,
        can_share: impl FnOnce(&T) -> bool,
    ) -> Result<Option<Contents<T>>, Fault> {
        let mut state = runtime().lock();
        let version = Some((state.write_count(id), state.lent_storage(id)));
        if self.seen != version {
            let description = describe(&state);
            if let Some(storage) = state.on_main_device(id).filter(|_| can_share(&description)) {
                // While the queue waits for another backend, the storage may not exist yet.
                self.seen = version.filter(|_| !state.is_frame_blocked());
                self.reading = None;
                return Ok(Some(Contents::OnMainDevice(storage, description)));
            }
            if self.reading.is_none() {
                self.seen = version;
                let (job, reading) = state.read_whole(id)?;
                self.reading = Some((job, reading, description));
            }
        }
        drop(state);
        match self.reading.take_if(|(job, ..)| job.is_done()) {
            Some((job, reading, description)) if job.fault().is_none() => {
                Ok(Some(Contents::OnHost(reading.finish()?.bytes, description)))
            }
            // The job that failed has said so.
            _ => Ok(None),
        }
    }
}
