//! What every lane does with a command, whatever its executor.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use slotmap::SparseSecondaryMap;

use super::Executor;
use super::pieces::Pieces;
use super::stranded::Stranded;
use crate::{
    Binding, Code, Command, Count, Dispatch, Fault, Lane, Piece, Place, Runtime, Source, StorageId,
};

pub struct Driver<E> {
    pub executor: E,
    pub(super) runtime: Arc<Runtime>,
    /// Storages whose contents did not arrive.
    spoilt: SparseSecondaryMap<StorageId, Fault>,
    stranded: Stranded,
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
            stranded: Stranded::default(),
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
                if contained(|| self.executor.create(*storage, spec)).is_err() {
                    self.stranded.add(*storage, spec);
                }
            }
            Command::Release(storage) => {
                self.spoilt.remove(*storage);
                if !self.stranded.remove(*storage) {
                    self.executor.release(*storage);
                }
            }
            Command::ReleaseProgram(program) => self.executor.release_program(*program),
            Command::Clear(storage) => self.write(*storage, true, |driver| {
                match driver.stranded.replace(*storage, None) {
                    true => Ok(()),
                    false => driver.executor.clear(*storage),
                }
            }),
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
                if bytes.is_empty() || *whole && driver.stranded.replace(to.storage, Some(&bytes)) {
                    return Ok(());
                }
                driver.stranded.rescue(to.storage, &mut driver.executor)?;
                driver.executor.upload(*to, &bytes)
            }),
            Command::Copy { from, to } => self.copy(*from, *to),
            Command::Download { from, into, .. } => self.download(*from, into),
            Command::Timestamp(stamp) => self.executor.timestamp(stamp.clone()),
        }
    }

    pub(super) fn download(&mut self, from: Place, into: &crate::Transfer) {
        if !into.is_pending() {
            return;
        }
        let started = contained(|| {
            self.check(from.storage)?;
            match self.stranded.rows(from) {
                Some(rows) => into.fill(rows),
                None if from.region.size() == 0 => into.fill(Ok(Vec::new())),
                None => self.executor.download(from, into.clone())?,
            }
            Ok(())
        });
        if let Err(fault) = started {
            into.fill(Err(fault));
        }
    }

    fn copy(&mut self, from: Place, to: Place) {
        if from.region.size() > 0 {
            self.write(to.storage, false, |driver| {
                driver.check(from.storage)?;
                if driver.stranded.share(from, to) {
                    return Ok(());
                }
                driver.stranded.rescue(to.storage, &mut driver.executor)?;
                match driver.stranded.rows(from) {
                    Some(rows) => driver.executor.upload(to, &rows?),
                    None => driver.executor.copy(from, to),
                }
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
        if whole {
            self.spoilt.remove(storage);
        }
        if let Err(fault) = self.check(storage).and_then(|()| contained(|| write(self))) {
            self.spoilt.insert(storage, fault);
        }
    }

    fn check(&self, storage: StorageId) -> Result<(), Fault> {
        self.spoilt.get(storage).cloned().map_or(Ok(()), Err)
    }

    /// Makes sure that the executor has all that the dispatch uses, intact.
    fn check_all(&mut self, dispatch: &Dispatch) -> Result<(), Fault> {
        if self.spoilt.is_empty() && self.stranded.is_empty() {
            return Ok(());
        }
        let count = match dispatch.count {
            Count::Live(storage) | Count::Indirect(storage, _) => Some(storage),
            Count::Fixed => None,
        };
        let bound = dispatch.bindings.iter().filter_map(Binding::storage);
        bound.chain(count).try_for_each(|storage| {
            self.check(storage)?;
            contained(|| self.stranded.rescue(storage, &mut self.executor))
        })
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
