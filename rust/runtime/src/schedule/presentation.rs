//! A job that writes a picture or a MultiMesh ends only once that shows what it has written.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::{MainStep, ResourceId, State};

/// What the scheduler knows of the object that shows a resource.
pub struct Presentation {
    /// The resource's number of writes that is being shown.
    pub shown: AtomicU64,
    /// Whether anybody can be looking.
    pub is_watched: AtomicBool,
    /// That number after the last dispatch that has been queued.
    written: AtomicU64,
    /// Shows what has arrived, and says whether the calling thread could.
    show: Box<dyn Fn() -> bool + Send + Sync>,
}

impl State {
    pub fn present(
        &mut self,
        id: ResourceId,
        show: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Arc<Presentation> {
        let presentation = Presentation {
            shown: 0.into(),
            is_watched: true.into(),
            written: 0.into(),
            show: Box::new(show),
        };
        self.resources[id]
            .presentation
            .insert(Arc::new(presentation))
            .clone()
    }
}

impl Presentation {
    pub(crate) fn note_write(self: &Arc<Self>, job: &mut Vec<(Arc<Self>, u64)>, writes: u64) {
        self.written.store(writes, Relaxed);
        job.retain(|(known, _)| !Arc::ptr_eq(known, self));
        job.push((self.clone(), writes));
    }

    /// A write that a later one has overtaken is never shown, so nothing waits for it.
    fn lags(&self, writes: u64) -> bool {
        self.is_watched.load(Relaxed)
            && self.written.load(Relaxed) == writes
            && self.shown.load(Relaxed) < writes
    }

    /// What is left to do for a job whose other parts are done.
    #[inline]
    pub(super) fn catch_up(job: &mut Vec<(Arc<Self>, u64)>) -> Option<MainStep> {
        job.retain(|(presentation, writes)| presentation.lags(*writes));
        let mut lagging = (!job.is_empty()).then(|| std::mem::take(job))?;
        Some(MainStep {
            is_free: Box::new(|| true),
            run: Box::new(move |_, _| {
                lagging.retain(|(it, writes)| it.lags(*writes) && (it.show)() && it.lags(*writes));
                Ok(lagging.is_empty())
            }),
        })
    }
}
