//! Where each storage's newest contents are, and the transfers that bring them where needed.
//!
//! The record is updated when a task is queued, not when it runs, so it describes what the next
//! task on that storage will find.

use std::ops::Range;
use std::sync::Arc;

use super::lineage::Version;
use super::tasks::Users;
use super::{Host, JobId, Lane, Rank, Reservation, Scheduler, TaskId, TaskKind, Transfer};
use crate::data::{Region, copy_rows};
use crate::{
    Bytes, Command, Coverage, Helper, LiveRange, Pattern, Place, Source, StorageId, StorageSpec,
};

/// The most that one frame uploads in pieces. A larger upload to the main device is spread.
pub const FRAME_UPLOAD_BYTES: usize = 16 << 20;
pub(crate) const UPLOAD_PIECE_BYTES: usize = 4 << 20;
/// A patch up to this size is copied for its upload, so that the next write to the host's bytes
/// need not copy them all.
const SMALL_PATCH_BYTES: usize = 1 << 16;

/// A read of at most one part in this many of the host's bytes is copied out.
const SMALL_READ_SHARE: usize = 32;

pub(crate) struct Storage {
    pub spec: StorageSpec,
    /// The bytes in use. What a replica holds past them is undefined.
    pub size: usize,
    /// Whether a texture's first level has been written since the others were.
    pub has_stale_mipmaps: bool,
    pub(super) host: Host,
    pub(super) replicas: [Replica; Lane::COUNT],
    /// The lane that alone holds the newest contents, if one does.
    pub(super) owner: Option<Lane>,
    pub(super) version: Version,
    /// The version and the job of the last read that was noted.
    pub(super) last_reading: (Version, JobId),
}

/// A storage's copy on one lane.
#[derive(Default)]
pub(super) struct Replica {
    pub contents: Contents,
    users: Users,
    /// The task that allocates it and first fills it; none until one is queued.
    creator: Option<TaskId>,
}

#[derive(Default)]
pub(super) enum Contents {
    #[default]
    Stale,
    /// Up to date except for these ranges, which the host has.
    Current(Vec<Range<usize>>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    /// A read of whatever the lane holds, even if newer contents are on their way.
    Peek,
    Write,
}

/// Where a read finds its bytes.
pub(crate) enum Fetch {
    Filled(Pattern),
    Ready(Bytes, Region),
    Arriving(Transfer, Region),
}

impl Storage {
    /// What the host has, counting a download that has just arrived.
    pub fn host_now(&self) -> Host {
        match &self.host {
            Host::Arriving(transfer) => match transfer.outcome() {
                Some(outcome) => outcome.clone().map_or(Host::Stale, Host::Ready),
                None => self.host.clone(),
            },
            host => host.clone(),
        }
    }

    pub fn host(&mut self) -> &mut Host {
        if let Host::Arriving(_) = self.host {
            self.host = self.host_now();
        }
        &mut self.host
    }

    pub fn is_on_any_lane(&self) -> bool {
        self.replicas
            .iter()
            .any(|replica| replica.creator.is_some())
    }

    /// A lane that holds the contents when the host does not.
    pub(super) fn holder(&self) -> Lane {
        self.lane_in_use().expect("the contents are somewhere")
    }

    /// A lane whose copy is up to date, but perhaps for some small writes on the host.
    pub fn lane_in_use(&self) -> Option<Lane> {
        let holds =
            |lane: &Lane| matches!(self.replicas[*lane as usize].contents, Contents::Current(_));
        self.owner
            .or_else(|| Lane::ALL.into_iter().rev().find(holds))
    }

    pub(super) fn outdate_replicas(&mut self) {
        self.owner = None;
        for replica in &mut self.replicas {
            replica.contents = Contents::Stale;
        }
    }
}

impl Scheduler {
    pub(crate) fn new_storage(&mut self, spec: StorageSpec) -> StorageId {
        let is_borrowed = spec.borrowed.is_some();
        let storage = self.storages.insert(Storage {
            size: spec.size,
            spec,
            has_stale_mipmaps: false,
            host: Host::Filled(Pattern::ZERO),
            replicas: Default::default(),
            owner: None,
            version: Version::default(),
            last_reading: Default::default(),
        });
        if is_borrowed {
            let task = self
                .tasks
                .add(TaskKind::Brief, Lane::Frame, Rank::LOWEST, None);
            self.access(task, storage, Access::Write);
            self.tasks.release(task);
            self.mark_written(storage, Lane::Frame);
        }
        storage
    }

    /// Until its queued users have run, a storage that `counts` is held against the queues' limit.
    pub(crate) fn release_storage(&mut self, id: StorageId, counts: bool) {
        let mut storage = self.storages.remove(id).expect("a storage has one owner");
        let counts = counts && storage.spec.borrowed.is_none();
        for (lane, replica) in Lane::ALL.into_iter().zip(&mut storage.replicas) {
            if replica.creator.is_some() {
                let task = self.tasks.add(TaskKind::Brief, lane, Rank::LOWEST, None);
                replica.users.write(&mut self.tasks, task);
                let reserved = counts.then(|| Reservation::new(&self.traffic, storage.spec.size));
                self.push(task, Command::Release(id, reserved));
                self.tasks.release(task);
            }
        }
    }

    pub(crate) fn whole(&self, storage: StorageId) -> Place {
        let region = Region::range(0, self.storages[storage].size);
        Place { storage, region }
    }

    pub(crate) fn is_whole(&self, place: Place) -> bool {
        place.region.size() == self.storages[place.storage].size
    }

    /// The lane that a read has to ask, if the host cannot answer.
    pub(crate) fn reading_lane(&mut self, id: StorageId) -> Option<Lane> {
        let storage = &mut self.storages[id];
        matches!(storage.host(), Host::Stale).then(|| storage.holder())
    }

    #[inline]
    pub(crate) fn is_current(&self, id: StorageId, lane: Lane) -> bool {
        let contents = &self.storages[id].replicas[lane as usize].contents;
        matches!(contents, Contents::Current(patches) if patches.is_empty())
    }

    /// The queued task that is last to write a storage on a lane.
    pub(crate) fn pending_writer(&self, id: StorageId, lane: Lane) -> Option<TaskId> {
        let writer = self.storages[id].replicas[lane as usize].users.writer;
        self.tasks.is_queued(writer).then_some(writer)
    }

    /// Orders a held task among the others that use a storage on its lane. The first to write it
    /// there allocates it too.
    #[inline]
    pub(crate) fn access(&mut self, task: TaskId, id: StorageId, access: Access) {
        let lane = self.tasks[task].lane;
        let storage = &mut self.storages[id];
        let Replica { users, creator, .. } = &mut storage.replicas[lane as usize];
        match (access, *creator) {
            (Access::Read, _) => users.read(&mut self.tasks, task),
            (Access::Write, Some(_)) => users.write(&mut self.tasks, task),
            (Access::Write, None) => {
                (users.writer, *creator) = (task, Some(task));
                let mut spec = storage.spec.clone();
                spec.borrowed.take_if(|_| lane != Lane::Frame);
                self.push(task, Command::Create(id, spec));
            }
            (Access::Peek, creator) => {
                self.tasks.follow(task, creator.unwrap_or_default());
                users.add_reader(&self.tasks, task);
            }
        }
    }

    /// Queues a command that moves data as a task of its own.
    pub(super) fn queue(&mut self, kind: TaskKind, lane: Lane, command: Command) -> TaskId {
        let (from, to, counter, arrival) = match &command {
            Command::Upload {
                to,
                source: Source::Arriving(transfer),
                ..
            } => (None, Some(*to), None, transfer.gate()),
            Command::Clear { to, .. } | Command::Upload { to, .. } => {
                (None, Some(*to), None, TaskId::default())
            }
            Command::Download { from, live, .. } => (Some(*from), None, *live, TaskId::default()),
            Command::Copy { from, to, .. } => (Some(*from), Some(*to), None, TaskId::default()),
            _ => unreachable!("it moves data"),
        };
        let needs_no_kernel = |place: &Place| {
            place.region.is_contiguous() || self.storages[place.storage].spec.texture.is_some()
        };
        let rows = match from.iter().chain(&to).all(needs_no_kernel) {
            true => TaskId::default(),
            false => self.helper_gate(lane, Helper::Rows),
        };
        let task = self.tasks.add(kind, lane, Rank::LOWEST, None);
        self.tasks.follow(task, arrival);
        self.tasks.follow(task, rows);
        let read = from.map(|from| from.storage).into_iter();
        for storage in read.chain(counter.map(|live| live.counter)) {
            self.access(task, storage, Access::Read);
        }
        to.into_iter()
            .for_each(|to| self.access(task, to.storage, Access::Write));
        self.push(task, command);
        self.tasks.release(task);
        task
    }

    /// Queues what it takes for `lane` to hold the newest contents.
    #[inline]
    pub(crate) fn require(&mut self, id: StorageId, lane: Lane) {
        if !self.is_current(id, lane) {
            self.bring(id, lane);
        }
    }

    fn bring(&mut self, id: StorageId, lane: Lane) {
        let whole = self.whole(id);
        let found = self.fetch(whole, None);
        let storage = &mut self.storages[id];
        storage.owner = None;
        let contents = &mut storage.replicas[lane as usize].contents;
        let source = match (
            std::mem::replace(contents, Contents::Current(Vec::new())),
            found,
        ) {
            (Contents::Current(patches), Fetch::Ready(bytes, _)) => {
                return patches
                    .into_iter()
                    .for_each(|patch| self.patch(lane, id, &bytes, patch));
            }
            (_, Fetch::Filled(pattern)) => {
                let coverage = Coverage::Whole;
                self.queue(
                    TaskKind::Supply,
                    lane,
                    Command::Clear {
                        to: whole,
                        pattern,
                        coverage,
                    },
                );
                return;
            }
            (_, Fetch::Ready(bytes, _)) => Source::Ready(bytes),
            (_, Fetch::Arriving(transfer, _)) => Source::Arriving(transfer),
        };
        self.upload(TaskKind::Supply, lane, whole, source, whole.region.span());
    }

    fn patch(&mut self, lane: Lane, storage: StorageId, host: &Bytes, patch: Range<usize>) {
        let region = Region::range(patch.start, patch.len());
        let (bytes, range) = match patch.len() {
            size @ ..=SMALL_PATCH_BYTES => (Arc::new(host[patch].to_vec()), 0..size),
            _ => (host.clone(), patch),
        };
        self.upload(
            TaskKind::Supply,
            lane,
            Place { storage, region },
            Source::Ready(bytes),
            range,
        );
    }

    /// Uploads `range` of the source. A large upload to the main device is queued in pieces.
    pub(super) fn upload(
        &mut self,
        kind: TaskKind,
        lane: Lane,
        to: Place,
        source: Source,
        range: Range<usize>,
    ) {
        let coverage = if self.is_whole(to) {
            Coverage::Whole
        } else {
            Coverage::Part
        };
        let is_large = lane == Lane::Frame && range.len() > FRAME_UPLOAD_BYTES;
        let cut = |part: Range<usize>, step: usize| {
            part.clone()
                .step_by(step)
                .map(move |start| start..part.end.min(start + step))
        };
        let pieces: smallvec::SmallVec<[_; 1]> = match self.storages[to.storage].spec.texture {
            _ if range.is_empty() => return,
            _ if !is_large || !to.region.is_contiguous() => smallvec::smallvec![range.clone()],
            Some(shape) if coverage == Coverage::Part => {
                let step = UPLOAD_PIECE_BYTES.next_multiple_of(shape.row_bytes());
                cut(range.clone(), step).collect()
            }
            Some(shape) => (0..shape.levels)
                .flat_map(|level| {
                    let step = UPLOAD_PIECE_BYTES.next_multiple_of(shape.level(level).row_bytes());
                    cut(
                        shape.level_offset(level)..shape.level_offset(level + 1),
                        step,
                    )
                })
                .collect(),
            None => cut(range.clone(), UPLOAD_PIECE_BYTES).collect(),
        };
        for piece in pieces {
            let region = match piece == range {
                true => to.region,
                false => Region::range(to.region.offset + piece.start - range.start, piece.len()),
            };
            let upload = Command::Upload {
                to: Place { region, ..to },
                source: source.clone(),
                reserved: Reservation::new(&self.traffic, piece.len()),
                range: piece,
                coverage,
            };
            self.queue(kind, lane, upload);
        }
    }

    /// Notes that only `lane` holds the newest contents.
    #[inline]
    pub(crate) fn mark_written(&mut self, id: StorageId, lane: Lane) {
        let storage = &mut self.storages[id];
        if storage.owner != Some(lane) {
            storage.outdate_replicas();
            storage.replicas[lane as usize].contents = Contents::Current(Vec::new());
            storage.host = Host::Stale;
            storage.owner = Some(lane);
        }
    }

    /// Notes that the contents no longer depend on any queued job.
    pub(crate) fn forget_lineage(&mut self, id: StorageId) {
        self.storages[id].version = Version::default();
    }

    /// Finds some bytes on the host, or queues their download.
    pub(crate) fn fetch(&mut self, from: Place, live: Option<LiveRange>) -> Fetch {
        let storage = &mut self.storages[from.storage];
        match storage.host() {
            _ if from.region.size() == 0 => return Fetch::Filled(Pattern::ZERO),
            Host::Filled(pattern) => return Fetch::Filled(*pattern),
            // A hold on all the bytes would make the next write copy them, once for each small read.
            Host::Ready(bytes) if from.region.size() <= bytes.len() / SMALL_READ_SHARE => {
                let mut rows = vec![0; from.region.size()];
                copy_rows(&mut rows, from.region.tight(), bytes, from.region);
                return Fetch::Ready(Arc::new(rows), from.region.tight());
            }
            Host::Ready(bytes) => return Fetch::Ready(bytes.clone(), from.region),
            Host::Arriving(transfer) => return Fetch::Arriving(transfer.clone(), from.region),
            Host::Stale => {}
        }
        let lane = storage.holder();
        // The gate stays held until the bytes arrive.
        let gate = self.tasks.add(TaskKind::Gate, lane, Rank::LOWEST, None);
        let into = Transfer::new(gate, Reservation::new(&self.traffic, from.region.size()));
        if live.is_none() && from.region.size() == storage.size {
            into.share();
            storage.host = Host::Arriving(into.clone());
            storage.owner = None;
        }
        let fetch = Fetch::Arriving(into.clone(), from.region.tight());
        let download = self.queue(
            TaskKind::Brief,
            lane,
            Command::Download { from, live, into },
        );
        self.tasks.follow(gate, download);
        fetch
    }
}
