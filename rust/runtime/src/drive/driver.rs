//! What every lane does with a command, whatever its executor.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use slotmap::SparseSecondaryMap;

use super::Executor;
use super::pieces::Pieces;
use crate::{
    Binding, Code, Command, Count, Dispatch, Fault, Lane, Piece, Place, Runtime, Source, StorageId,
};

pub struct Driver<E> {
    pub executor: E,
    pub(super) runtime: Arc<Runtime>,
    /// Storages whose contents did not arrive, and whether they exist at all.
    spoilt: SparseSecondaryMap<StorageId, (Fault, bool)>,
    batch: Vec<Command>,
}

/// A bug in an executor fails one command. Unwinding further would leave the lane's jobs hanging.
#[inline]
fn contained(work: impl FnOnce() -> Result<(), Fault>) -> Result<(), Fault> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let message = "Compute Nodes met a bug of its own; please report the message above";
        Err(Fault::new(Code::CantCreate, message))
    })
}

impl<E: Executor> Driver<E> {
    pub fn new(runtime: Arc<Runtime>, executor: E) -> Self {
        Self {
            executor,
            runtime,
            spoilt: SparseSecondaryMap::new(),
            batch: Vec::new(),
        }
    }

    /// Gives the executor every runnable command of the main device, without blocking. Returns
    /// the ticket to report to [`Runtime::complete`] when they are done, if there were any.
    pub fn record_frame(&mut self) -> Option<u64> {
        let mut batch = std::mem::take(&mut self.batch);
        let before = self.runtime.take(Lane::Frame, &mut batch);
        let ticket = (!batch.is_empty()).then_some(before + batch.len() as u64);
        for command in &batch {
            self.execute(command);
        }
        batch.clear();
        self.batch = batch;
        ticket
    }

    #[inline]
    pub(super) fn execute(&mut self, command: &Command) {
        match command {
            Command::Dispatch(dispatch) => {
                let (whole, limit) = (dispatch.whole(), dispatch.launch.max_groups);
                if (0..3).all(|axis| whole.groups[axis] <= limit[axis]) {
                    self.run_piece(dispatch, &whole);
                } else {
                    let mut pieces = Pieces::new(whole, limit);
                    while pieces
                        .next(u64::MAX)
                        .is_some_and(|piece| self.run_piece(dispatch, &piece))
                    {}
                }
            }
            Command::Create(storage, spec) => {
                if let Err(fault) = contained(|| self.executor.create(*storage, spec)) {
                    self.spoilt.insert(*storage, (fault.at(&spec.label), false));
                }
            }
            Command::Release(storage) => {
                if self
                    .spoilt
                    .remove(*storage)
                    .is_none_or(|(_, exists)| exists)
                {
                    self.executor.release(*storage);
                }
            }
            Command::ReleaseProgram(program) => self.executor.release_program(*program),
            Command::Clear(storage) => {
                self.write(*storage, true, |driver| driver.executor.clear(*storage))
            }
            Command::Upload {
                to, source, whole, ..
            } => self.write(to.storage, *whole, |driver| {
                let bytes = match source {
                    Source::Ready(bytes) => bytes.clone(),
                    Source::Arriving(transfer) => {
                        transfer.outcome().expect("it is runnable").clone()?
                    }
                };
                driver
                    .runtime
                    .traffic
                    .uploaded
                    .fetch_add(bytes.len() as u64, Relaxed);
                match bytes.is_empty() {
                    true => Ok(()),
                    false => driver.executor.upload(*to, &bytes),
                }
            }),
            Command::Copy { from, to } => self.copy(*from, *to),
            Command::Download { from, into, .. } => self.download(*from, into),
            Command::Timestamp(stamp) => self.executor.timestamp(stamp.clone()),
        }
    }

    pub(super) fn download(&mut self, from: Place, into: &crate::Transfer) {
        match self.check(from.storage) {
            _ if !into.is_pending() => {}
            Ok(()) if from.region.size() == 0 => into.fill(Ok(Vec::new())),
            checked => {
                if let Err(fault) =
                    checked.and_then(|()| contained(|| self.executor.download(from, into.clone())))
                {
                    into.fill(Err(fault));
                }
            }
        }
    }

    fn copy(&mut self, from: Place, to: Place) {
        if from.region.size() > 0 {
            self.write(to.storage, false, |driver| {
                driver.check(from.storage)?;
                driver.executor.copy(from, to)
            });
        }
    }

    /// A write that no job makes has nobody to fail, so its fault stays with the storage for
    /// the next job that uses it.
    fn write(
        &mut self,
        storage: StorageId,
        whole: bool,
        write: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) {
        match self.spoilt.get(storage) {
            Some((_, true)) if whole => drop(self.spoilt.remove(storage)),
            Some(_) => return,
            None => {}
        }
        if let Err(fault) = contained(|| write(self)) {
            self.spoilt.insert(storage, (fault, true));
        }
    }

    fn check(&self, storage: StorageId) -> Result<(), Fault> {
        self.spoilt
            .get(storage)
            .map_or(Ok(()), |(fault, _)| Err(fault.clone()))
    }

    fn check_all(&self, dispatch: &Dispatch) -> Result<(), Fault> {
        if self.spoilt.is_empty() {
            return Ok(());
        }
        if let Count::Live(storage) | Count::Indirect(storage, _) = dispatch.count {
            self.check(storage)?;
        }
        let mut storages = dispatch.bindings.iter().filter_map(Binding::storage);
        storages.try_for_each(|storage| self.check(storage))
    }

    /// Runs a piece unless its job has ended, and says whether the next may follow.
    #[inline]
    pub(super) fn run_piece(&mut self, dispatch: &Dispatch, piece: &Piece) -> bool {
        if !dispatch.job.is_done() {
            match self
                .check_all(dispatch)
                .and_then(|()| contained(|| self.executor.dispatch(dispatch, piece)))
            {
                Ok(()) => return true,
                Err(fault) => self
                    .runtime
                    .abort(&dispatch.job, fault.at(&dispatch.launch.label)),
            }
        }
        // Half a step is no state at all, so this also follows a dispatch that was cut short.
        for &(from, storage) in &dispatch.rotated {
            self.copy(from, Place { storage, ..from });
        }
        false
    }
}
