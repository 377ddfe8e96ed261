use crate::{Dispatch, Fault, Piece, Place, ProgramId, Stamp, StorageId, StorageSpec, Transfer};

/// Carries out a lane's commands, in order. They have been checked, every storage they name has
/// been created, and no region is empty.
pub trait Executor {
    fn create(&mut self, storage: StorageId, spec: &StorageSpec) -> Result<(), Fault>;
    fn release(&mut self, storage: StorageId);
    /// The program may never have been dispatched.
    fn release_program(&mut self, program: ProgramId);
    fn clear(&mut self, storage: StorageId) -> Result<(), Fault>;
    /// `rows` has no gaps.
    fn upload(&mut self, to: Place, rows: &[u8]) -> Result<(), Fault>;
    /// Fills `into` with the rows, with no gaps, by the time the work so far is done.
    fn download(&mut self, from: Place, into: Transfer) -> Result<(), Fault>;
    /// The storages differ.
    fn copy(&mut self, from: Place, to: Place) -> Result<(), Fault>;
    fn dispatch(&mut self, dispatch: &Dispatch, piece: &Piece) -> Result<(), Fault>;
    fn timestamp(&mut self, stamp: Stamp);
}

/// An executor with a thread of its own, which may block.
pub trait BlockingExecutor: Executor {
    /// Returns when everything so far is done and delivered.
    fn sync(&mut self);
    /// Whether the dispatch can be run in several pieces.
    fn can_slice(&self, dispatch: &Dispatch) -> bool;
}
