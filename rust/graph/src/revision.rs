//! Tells a description when something that it was made from has changed.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

static EPOCH: AtomicU64 = AtomicU64::new(1);

/// Rises whenever anything that descriptions rely on changes.
pub fn epoch() -> u64 {
    EPOCH.load(SeqCst)
}

/// When something that descriptions rely on last changed.
#[derive(Default)]
pub struct Revision(AtomicU64);

impl Revision {
    pub fn touch(&self) {
        // Marked first: whoever sees the new epoch must also see what has changed.
        self.0.store(u64::MAX, SeqCst);
        self.0.store(EPOCH.fetch_add(1, SeqCst) + 1, SeqCst);
    }
}

/// What something was made from.
pub struct Sources {
    /// The last epoch at which none of the revisions had changed.
    checked: AtomicU64,
    revisions: Vec<Arc<Revision>>,
    probes: Vec<Box<dyn Fn() -> bool + Send + Sync>>,
}

impl Default for Sources {
    fn default() -> Self {
        Self {
            checked: epoch().into(),
            revisions: Vec::new(),
            probes: Vec::new(),
        }
    }
}

impl Sources {
    pub fn add(&mut self, revision: &Arc<Revision>) {
        self.revisions.push(revision.clone());
    }

    /// Adds a test that something which gives no signal is still as it was.
    pub fn probe(&mut self, is_unchanged: impl Fn() -> bool + Send + Sync + 'static) {
        self.probes.push(Box::new(is_unchanged));
    }

    #[inline]
    pub fn has_probes(&self) -> bool {
        !self.probes.is_empty()
    }

    #[inline]
    pub fn are_unchanged(&self) -> bool {
        let (epoch, checked) = (epoch(), self.checked.load(SeqCst));
        if epoch != checked {
            if self
                .revisions
                .iter()
                .any(|revision| revision.0.load(SeqCst) > checked)
            {
                return false;
            }
            self.checked.store(epoch, SeqCst);
        }
        self.probes.iter().all(|is_unchanged| is_unchanged())
    }
}
