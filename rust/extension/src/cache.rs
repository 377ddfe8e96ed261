//! Compiled shaders that outlive a call with no node, so that a stream of calls compiles once.

use std::time::{Duration, Instant};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

/// How long the contents outlive their last use.
const CACHE_TIME: Duration = Duration::from_secs(5);

pub struct Cache<T>(Mutex<Option<(T, Instant)>>);

impl<T: Default> Cache<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// The contents, which count as used now.
    pub fn lock(&self) -> MappedMutexGuard<'_, T> {
        MutexGuard::map(self.0.lock(), |slot| {
            let (contents, used) = slot.get_or_insert_with(|| (T::default(), Instant::now()));
            *used = Instant::now();
            contents
        })
    }

    pub fn release(&self) {
        self.0.lock().take();
    }

    pub fn expire(&self) {
        // A worker thread may be busy with it; the frame must not wait.
        if let Some(mut slot) = self.0.try_lock() {
            slot.take_if(|(_, used)| used.elapsed() > CACHE_TIME);
        }
    }
}
