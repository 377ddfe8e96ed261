//! Timestamps that a lane fills in as it passes them.

use std::sync::{Arc, OnceLock};

#[derive(Clone, Default)]
pub struct Stamp(Arc<OnceLock<Option<u64>>>);

impl Stamp {
    /// Sets the time in nanoseconds from any origin, or `None` if the device could not take it.
    pub fn set(&self, nanoseconds: Option<u64>) {
        self.0.get_or_init(|| nanoseconds);
    }

    pub fn is_set(&self) -> bool {
        self.0.get().is_some()
    }

    pub fn milliseconds_since(&self, start: &Self) -> Option<f64> {
        let (start, end) = ((*start.0.get()?)?, (*self.0.get()?)?);
        Some(end.saturating_sub(start) as f64 / 1e6)
    }
}
