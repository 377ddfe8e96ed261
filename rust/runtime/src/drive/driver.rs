//! What every lane does with a command, whatever its executor.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Executor;
use super::pieces::Pieces;
use super::unallocated::{Deferred, Unallocated};
use crate::fault::contained;
use crate::{
    Command, Count, Coverage, Dispatch, Fault, Job, JobError, Lane, Piece, Place, Runtime, Source,
    StorageId, Transfer,
};

pub(super) struct Driver<E> {
    pub executor: E,
    pub runtime: Arc<Runtime>,
    pub lane: Lane,
    /// Storages whose contents did not arrive, each with the reason.
    invalid: HashMap<StorageId, Fault>,
    unallocated: Unallocated,
}

/// The job whose commands are being run.
#[derive(Default)]
pub(super) struct Owner {
    pub job: Option<Arc<Job>>,
    /// How many of its next dispatches run even if it has been cancelled.
    committed: usize,
}

impl Owner {
    pub fn new(job: Option<Arc<Job>>) -> Self {
        Self { job, committed: 0 }
    }

    #[inline]
    pub fn has_stopped(&self, runtime: &Runtime) -> bool {
        self.job.as_ref().is_none_or(|job| job.is_done())
            && (self.committed == 0 || runtime.is_stopped.load(Relaxed))
    }
}

impl<E: Executor> Driver<E> {
    pub fn new(runtime: Arc<Runtime>, lane: Lane, executor: E) -> Self {
        Self {
            executor,
            runtime,
            lane,
            invalid: HashMap::new(),
            unallocated: Unallocated::default(),
        }
    }

    /// Runs the first of these commands.
    #[inline]
    pub fn execute(&mut self, owner: &mut Owner, commands: &[Command]) {
        match &commands[0] {
            Command::Dispatch(dispatch) => self.dispatch(owner, dispatch),
            Command::Host(_) => unreachable!("the worker runs it"),
            Command::Atomic(count) => self.commit(owner, &commands[1..=*count]),
            Command::Create(storage, spec) => {
                if contained(|| self.executor.create(*storage, spec)).is_err() {
                    self.unallocated.add(*storage, spec);
                }
            }
            Command::Release(storage, _) => {
                self.invalid.remove(storage);
                if !self.unallocated.remove(*storage) {
                    self.try_to(|executor| executor.release(*storage));
                }
            }
            Command::ReleaseInstance(key) => {
                self.try_to(|executor| executor.release_instance(*key))
            }
            Command::ReleaseProgram(program) => {
                self.try_to(|executor| executor.release_program(program))
            }
            Command::Clear {
                to,
                pattern,
                coverage,
            } => {
                let whole = (*coverage == Coverage::Whole).then_some(Deferred::Filled(*pattern));
                self.write(*to, whole.is_some(), whole, |executor| {
                    executor.clear(to.storage, to.region.span(), *pattern)
                });
            }
            Command::Upload {
                to,
                source,
                range,
                coverage,
                ..
            } => self.upload(*to, source, range.clone(), *coverage),
            Command::Copy { from, to, coverage } => self.copy(*from, *to, *coverage),
            Command::Download { from, live, into } => self.download(*from, *live, into),
            Command::Timestamp(stamp) => self.try_to(|executor| executor.timestamp(stamp.clone())),
        }
    }

    /// For work whose failure nobody is told of; a panic's message has been printed.
    fn try_to(&mut self, work: impl FnOnce(&mut E)) {
        let _ = contained(|| {
            work(&mut self.executor);
            Ok(())
        });
    }

    /// Gives a storage wholly new contents that the lane has made itself.
    pub fn replace(&mut self, to: Place, bytes: &[u8]) {
        self.write(to, true, None, |executor| executor.upload(to, bytes));
    }

    fn upload(&mut self, to: Place, source: &Source, range: Range<usize>, coverage: Coverage) {
        let bytes = match source {
            Source::Ready(bytes) => bytes,
            Source::Arriving(transfer) => match transfer.outcome().expect("its gate has passed") {
                Ok(bytes) => bytes,
                Err(fault) => return drop(self.invalid.insert(to.storage, fault.clone())),
            },
        };
        self.runtime
            .traffic
            .uploaded
            .fetch_add(range.len() as u64, Relaxed);
        let whole = (coverage == Coverage::Whole).then(|| Deferred::Bytes(bytes.clone()));
        let starts_anew = whole.is_some() && range.start == 0;
        self.write(to, starts_anew, whole, |executor| {
            executor.upload(to, &bytes[range])
        });
    }

    pub fn download(&mut self, from: Place, live: Option<crate::LiveRange>, into: &Transfer) {
        if !into.is_pending() {
            return;
        }
        let started = contained(|| {
            self.check(from.storage)?;
            match self.unallocated.rows(from) {
                Some(rows) => into.fill(rows),
                None if from.region.size() == 0 => into.fill(Ok(Vec::new())),
                None => match live.filter(|live| self.has(live.counter)) {
                    Some(live) => self.executor.download_live(from, live, into.clone())?,
                    None => self.executor.download(from, into.clone())?,
                },
            }
            Ok(())
        });
        if let Err(fault) = started {
            into.fill(Err(fault));
        }
    }

    fn copy(&mut self, from: Place, to: Place, coverage: Coverage) {
        if let Err(fault) = self.check(from.storage) {
            return drop(self.invalid.insert(to.storage, fault));
        }
        let is_whole = coverage == Coverage::Whole;
        let whole = self.unallocated.contents(from.storage).filter(|_| is_whole);
        if whole
            .clone()
            .is_some_and(|contents| self.unallocated.replace(to.storage, contents))
        {
            return drop(self.invalid.remove(&to.storage));
        }
        let rows = self.unallocated.rows(from);
        self.write(to, is_whole, None, |executor| match rows {
            Some(rows) => executor.upload(to, &rows?),
            None => executor.copy(from, to),
        });
    }

    /// A write that no job makes has nobody to fail, so its fault stays with the storage for the
    /// next job that uses it. `whole` is all of the new contents, where they are at hand.
    fn write(
        &mut self,
        to: Place,
        starts_anew: bool,
        whole: Option<Deferred>,
        write: impl FnOnce(&mut E) -> Result<(), Fault>,
    ) {
        if starts_anew {
            self.invalid.remove(&to.storage);
        }
        if to.region.size() == 0
            || whole.is_some_and(|contents| self.unallocated.replace(to.storage, contents))
        {
            return;
        }
        let written = contained(|| {
            self.check(to.storage)?;
            self.unallocated.allocate(to.storage, &mut self.executor)?;
            write(&mut self.executor)
        });
        if let Err(fault) = written {
            self.invalid.insert(to.storage, fault);
        }
    }

    /// Whether the executor holds the storage, intact.
    fn has(&mut self, storage: StorageId) -> bool {
        self.check(storage).is_ok()
            && self
                .unallocated
                .allocate(storage, &mut self.executor)
                .is_ok()
    }

    fn check(&self, storage: StorageId) -> Result<(), Fault> {
        self.invalid.get(&storage).cloned().map_or(Ok(()), Err)
    }

    /// Makes sure that the executor has all that the dispatch uses, intact.
    #[inline]
    fn check_all(&mut self, dispatch: &Dispatch) -> Result<(), Fault> {
        dispatch.launch.compiled()?;
        if self.invalid.is_empty() && self.unallocated.is_empty() {
            return Ok(());
        }
        dispatch.storages().try_for_each(|storage| {
            self.check(storage)?;
            self.unallocated.allocate(storage, &mut self.executor)
        })
    }

    /// Commits to dispatches that must all run, unless one of them could not.
    fn commit(&mut self, owner: &mut Owner, commands: &[Command]) {
        for command in commands {
            if let Command::Dispatch(dispatch) = command
                && !owner.has_stopped(&self.runtime)
                && let Err(fault) = contained(|| self.check_all(dispatch))
            {
                self.fail(owner, dispatch, fault);
            }
        }
        if !owner.has_stopped(&self.runtime) {
            owner.committed = commands.len();
        }
    }

    pub fn fail(&mut self, owner: &mut Owner, dispatch: &Dispatch, fault: Fault) {
        owner.committed = 0;
        if let Some(job) = &owner.job {
            self.runtime
                .lock()
                .abort(job, fault.at(&dispatch.launch.label));
        }
    }

    /// Refuses workgroups past the device's limit for a shader that cannot be run in pieces.
    pub fn check_splittable(&self, dispatch: &Dispatch, whole: &Piece) -> Result<(), Fault> {
        let (groups, limit) = (whole.groups, dispatch.launch.max_groups);
        match (0..3).all(|axis| groups[axis] <= limit[axis]) || self.executor.can_split(dispatch) {
            true => Ok(()),
            false => Err(JobError::TooManyGroups { groups, limit }.into()),
        }
    }

    /// Runs a dispatch in as few pieces as the device's limits allow.
    #[inline]
    fn dispatch(&mut self, owner: &mut Owner, dispatch: &Dispatch) {
        let (whole, limit) = (dispatch.whole(), dispatch.launch.max_groups);
        let fits = (0..3).all(|axis| whole.groups[axis] <= limit[axis]);
        let has_run = if fits || matches!(whole.count, Count::Indirect(..)) {
            self.run_piece(owner, dispatch, &whole)
        } else {
            if let Err(fault) = self.check_splittable(dispatch, &whole) {
                self.fail(owner, dispatch, fault);
            }
            let mut pieces = Pieces::new(whole, limit);
            std::iter::from_fn(|| pieces.next(u64::MAX))
                .all(|piece| self.run_piece(owner, dispatch, &piece))
        };
        self.end_dispatch(owner, dispatch, has_run);
    }

    /// Runs a piece unless its job has stopped, and says whether it did.
    #[inline]
    pub fn run_piece(&mut self, owner: &mut Owner, dispatch: &Dispatch, piece: &Piece) -> bool {
        if owner.has_stopped(&self.runtime) {
            return false;
        }
        let outcome = contained(|| {
            self.check_all(dispatch)?;
            let (owner, runtime) = (&*owner, &*self.runtime);
            self.executor
                .dispatch(dispatch, piece, &|| owner.has_stopped(runtime))
        });
        outcome
            .map_err(|fault| self.fail(owner, dispatch, fault))
            .is_ok()
    }

    #[inline]
    pub fn end_dispatch(&mut self, owner: &mut Owner, dispatch: &Dispatch, has_run: bool) {
        owner.committed = owner.committed.saturating_sub(1);
        match (&owner.job, has_run) {
            (Some(job), true) => job.count_dispatch(self.lane),
            // A dispatch that was cut short leaves its output half written, so restore the
            // previous copy.
            _ => {
                for &(from, storage) in &dispatch.rotated {
                    self.copy(from, Place { storage, ..from }, Coverage::Whole);
                }
            }
        }
    }
}
