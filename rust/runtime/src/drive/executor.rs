use std::ops::Range;

use crate::{
    Dispatch, Executable, Fault, InstanceKey, Pattern, Piece, Place, Stamp, StorageId, StorageSpec,
    Transfer,
};

/// Says whether a dispatch that is under way should be given up.
pub type ShouldStop<'a> = &'a (dyn Fn() -> bool + Sync);

/// Carries out a lane's commands, in the order in which it gets them. They have been checked, every
/// storage they name has been created, every program has been compiled, and no region is empty.
pub trait Executor {
    fn create(&mut self, storage: StorageId, spec: &StorageSpec) -> Result<(), Fault>;
    fn release(&mut self, storage: StorageId);
    /// The instance may never have been dispatched.
    fn release_instance(&mut self, _instance: InstanceKey) {}
    fn release_program(&mut self, _program: &Executable) {}
    /// Only a texture has a pattern other than zero.
    fn clear(
        &mut self,
        storage: StorageId,
        range: Range<usize>,
        pattern: Pattern,
    ) -> Result<(), Fault>;
    /// `rows` has no gaps.
    fn upload(&mut self, to: Place, rows: &[u8]) -> Result<(), Fault>;
    /// Fills `into` with the rows, with no gaps, by the time the work so far is done.
    fn download(&mut self, from: Place, into: Transfer) -> Result<(), Fault>;
    /// As `download`, for an executor that is not told the live count beforehand. It may leave out
    /// the rows past that count.
    fn download_live(
        &mut self,
        from: Place,
        _live: crate::LiveRange,
        into: Transfer,
    ) -> Result<(), Fault> {
        self.download(from, into)
    }
    /// The storages differ.
    fn copy(&mut self, from: Place, to: Place) -> Result<(), Fault>;
    fn dispatch(
        &mut self,
        dispatch: &Dispatch,
        piece: &Piece,
        stop: ShouldStop,
    ) -> Result<(), Fault>;
    fn timestamp(&mut self, stamp: Stamp);

    /// Says that what follows may be submitted apart from what came before.
    fn begin_batch(&mut self) {}

    /// Whether the dispatch can be run in several pieces.
    fn can_split(&self, _dispatch: &Dispatch) -> bool {
        true
    }
}

/// An executor with a thread of its own, which may block.
pub trait BlockingExecutor: Executor {
    /// How long one slice of a dispatch should take. More urgent work takes over between slices.
    fn slice_seconds(&mut self) -> f64;

    /// Returns when everything so far is done and delivered.
    fn sync(&mut self);

    /// How much of the time that the last slice has taken was work, and no wait for the device.
    fn work_seconds(&mut self, elapsed: f64) -> f64 {
        elapsed
    }

    /// Whether the dispatch may be cut by the clock, and not only by the device's limits.
    fn can_slice(&self, dispatch: &Dispatch) -> bool {
        self.can_split(dispatch)
    }
}

/// Stands in for a device that could not be made. Contents wait on the host, and dispatches fail.
pub(super) struct NoExecutor(pub Fault);

impl Executor for NoExecutor {
    fn create(&mut self, _: StorageId, _: &StorageSpec) -> Result<(), Fault> {
        Err(self.0.clone())
    }

    fn release(&mut self, _: StorageId) {}

    fn clear(&mut self, _: StorageId, _: Range<usize>, _: Pattern) -> Result<(), Fault> {
        Err(self.0.clone())
    }

    fn upload(&mut self, _: Place, _: &[u8]) -> Result<(), Fault> {
        Err(self.0.clone())
    }

    fn download(&mut self, _: Place, _: Transfer) -> Result<(), Fault> {
        Err(self.0.clone())
    }

    fn copy(&mut self, _: Place, _: Place) -> Result<(), Fault> {
        Err(self.0.clone())
    }

    fn dispatch(&mut self, _: &Dispatch, _: &Piece, _: ShouldStop) -> Result<(), Fault> {
        Err(self.0.clone())
    }

    fn timestamp(&mut self, stamp: Stamp) {
        stamp.set(None);
    }
}

impl BlockingExecutor for NoExecutor {
    fn slice_seconds(&mut self) -> f64 {
        1.0
    }

    fn sync(&mut self) {}
}
