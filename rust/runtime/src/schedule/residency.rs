//! Where each storage's newest contents are, and the transfers that bring them where needed.
//!
//! The record is updated when a command is queued, not when it runs, so it describes what
//! the next command will find.

use std::ops::Range;
use std::sync::Arc;

use super::transfer::out_of_memory;
use super::{Bytes, Lane, Reservation, State, Transfer, zeroed};
use crate::data::{Region, Rows, copy_rows};
use crate::{Command, Fault, LiveRange, Place, Source, StorageId, StorageSpec};

/// Past this many separate host writes, one upload of their whole span is cheaper.
const MAX_PATCHES: usize = 32;

pub(crate) struct Storage {
    pub spec: StorageSpec,
    host: Host,
    replicas: [Replica; Lane::COUNT],
    /// The lane that alone holds the newest contents, if one does.
    owner: Option<Lane>,
}

enum Host {
    Zero,
    Ready(Bytes),
    Arriving(Transfer),
    Stale,
}

#[derive(Default)]
enum Replica {
    #[default]
    Absent,
    Stale,
    /// Up to date except for these ranges, which the host has.
    Current(Vec<Range<usize>>),
}

/// Where a read finds its bytes.
pub(crate) enum Fetch {
    Zero,
    Ready(Bytes, Region),
    Arriving(Transfer, Region),
}

impl Storage {
    fn whole(&self) -> Region {
        Region::range(0, self.spec.size)
    }

    fn host(&mut self) -> &mut Host {
        if let Host::Arriving(transfer) = &self.host
            && let Some(outcome) = transfer.outcome()
        {
            self.host = outcome.clone().map_or(Host::Stale, Host::Ready);
        }
        &mut self.host
    }

    /// A lane that holds the contents when the host does not.
    fn holder(&self) -> Lane {
        let holds = |lane: &Lane| matches!(self.replicas[*lane as usize], Replica::Current(_));
        let holder = self
            .owner
            .or_else(|| Lane::ALL.into_iter().rev().find(holds));
        holder.expect("the contents are somewhere")
    }

    fn outdate_replicas(&mut self) {
        self.owner = None;
        for replica in &mut self.replicas {
            if let Replica::Current(_) = replica {
                *replica = Replica::Stale;
            }
        }
    }

    fn patch_host(&mut self, to: Region, source: &[u8], from: Region) -> Result<(), Fault> {
        let is_whole = to.is_contiguous() && to.size() == self.spec.size;
        let reusable = match &mut self.host {
            Host::Ready(bytes) => !is_whole || Arc::get_mut(bytes).is_some(),
            _ => false,
        };
        if !reusable {
            self.host = Host::Ready(Arc::new(zeroed(self.spec.size)?));
        }
        if let Host::Ready(bytes) = &mut self.host {
            copy_rows(Arc::make_mut(bytes).as_mut_slice(), to, source, from);
        }
        self.owner = None;
        if to.span().len() * 2 > self.spec.size {
            self.outdate_replicas();
        }
        for replica in &mut self.replicas {
            if let Replica::Current(patches) = replica {
                add_patch(patches, to.span());
            }
        }
        Ok(())
    }
}

fn add_patch(patches: &mut Vec<Range<usize>>, mut new: Range<usize>) {
    let is_full = patches.len() >= MAX_PATCHES;
    patches.retain(|old| {
        let merges = is_full || (old.start <= new.end && new.start <= old.end);
        if merges {
            new = old.start.min(new.start)..old.end.max(new.end);
        }
        !merges
    });
    patches.push(new);
}

impl State {
    pub(crate) fn new_storage(&mut self, spec: StorageSpec) -> StorageId {
        let is_borrowed = spec.borrowed.is_some();
        let storage = self.storages.insert(Storage {
            spec,
            host: Host::Zero,
            replicas: Default::default(),
            owner: None,
        });
        if is_borrowed {
            self.allocate(storage, Lane::Frame);
            self.mark_written(storage, Lane::Frame);
        }
        storage
    }

    pub(crate) fn release_storage(&mut self, id: StorageId) {
        let storage = self.storages.remove(id).expect("a storage has one owner");
        for (lane, replica) in Lane::ALL.into_iter().zip(storage.replicas) {
            if !matches!(replica, Replica::Absent) {
                self.push(lane, Command::Release(id));
            }
        }
    }

    pub(crate) fn storage_size(&self, id: StorageId) -> usize {
        self.storages[id].spec.size
    }

    pub(crate) fn whole(&self, storage: StorageId) -> Place {
        let region = self.storages[storage].whole();
        Place { storage, region }
    }

    pub(crate) fn is_zero(&self, id: StorageId) -> bool {
        matches!(self.storages[id].host, Host::Zero)
    }

    /// The lane that a read has to ask, if the host cannot answer.
    pub(crate) fn reading_lane(&mut self, id: StorageId) -> Option<Lane> {
        let storage = &mut self.storages[id];
        matches!(storage.host(), Host::Stale).then(|| storage.holder())
    }

    fn allocate(&mut self, id: StorageId, lane: Lane) {
        let storage = &mut self.storages[id];
        if let replica @ Replica::Absent = &mut storage.replicas[lane as usize] {
            *replica = Replica::Stale;
            let mut spec = storage.spec.clone();
            spec.borrowed.take_if(|_| lane != Lane::Frame);
            self.push(lane, Command::Create(id, spec));
        }
    }

    #[inline]
    pub(crate) fn is_current(&self, id: StorageId, lane: Lane) -> bool {
        matches!(&self.storages[id].replicas[lane as usize], Replica::Current(patches) if patches.is_empty())
    }

    /// Queues what it takes for `lane` to hold the newest contents.
    #[inline]
    pub(crate) fn require(&mut self, id: StorageId, lane: Lane) {
        if !self.is_current(id, lane) {
            self.bring(id, lane);
        }
    }

    fn bring(&mut self, id: StorageId, lane: Lane) {
        self.allocate(id, lane);
        let whole = self.whole(id);
        let contents = self.fetch(whole, None);
        let storage = &mut self.storages[id];
        storage.owner = None;
        let replica = &mut storage.replicas[lane as usize];
        match (
            std::mem::replace(replica, Replica::Current(Vec::new())),
            contents,
        ) {
            (Replica::Current(patches), Fetch::Ready(bytes, _)) => {
                for patch in patches {
                    let region = Region::range(patch.start, patch.len());
                    // A copy, so that the next host write need not copy the whole.
                    let source = Source::Ready(Arc::new(bytes[patch].to_vec()));
                    self.upload(lane, Place { region, ..whole }, source);
                }
            }
            (_, Fetch::Zero) => drop(self.push(lane, Command::Clear(id))),
            (_, Fetch::Ready(bytes, _)) => self.upload(lane, whole, Source::Ready(bytes)),
            (_, Fetch::Arriving(transfer, _)) => {
                self.upload(lane, whole, Source::Arriving(transfer))
            }
        }
    }

    fn upload(&mut self, lane: Lane, to: Place, source: Source) {
        let whole = to.region.size() == self.storage_size(to.storage);
        let reserved = Reservation::new(&self.traffic, to.region.size());
        self.push(
            lane,
            Command::Upload {
                to,
                source,
                whole,
                reserved,
            },
        );
    }

    /// Notes that only `lane` holds the newest contents.
    #[inline]
    pub(crate) fn mark_written(&mut self, id: StorageId, lane: Lane) {
        let storage = &mut self.storages[id];
        if storage.owner != Some(lane) {
            storage.outdate_replicas();
            storage.replicas[lane as usize] = Replica::Current(Vec::new());
            storage.host = Host::Stale;
            storage.owner = Some(lane);
        }
    }

    /// Finds some bytes on the host, or queues their download.
    pub(crate) fn fetch(&mut self, from: Place, live: Option<LiveRange>) -> Fetch {
        let storage = &mut self.storages[from.storage];
        match storage.host() {
            _ if from.region.size() == 0 => return Fetch::Zero,
            Host::Zero => return Fetch::Zero,
            Host::Ready(bytes) => return Fetch::Ready(bytes.clone(), from.region),
            Host::Arriving(transfer) => return Fetch::Arriving(transfer.clone(), from.region),
            Host::Stale => {}
        }
        let lane = storage.holder();
        let origin = (lane, self.queues[lane as usize].issued + 1);
        let reserved = Reservation::new(&self.traffic, from.region.size());
        let into = Transfer::new(origin, Some(reserved));
        if live.is_none() && from.region.size() == storage.spec.size {
            into.share();
            storage.host = Host::Arriving(into.clone());
            storage.owner = None;
        }
        let fetch = Fetch::Arriving(into.clone(), from.region.tight());
        self.push(lane, Command::Download { from, live, into });
        fetch
    }

    /// Writes rows where the newest contents are, so that nothing is downloaded for it. The
    /// rows may be narrower than those of `to`; the rest of each is padding.
    pub(crate) fn write_rows(&mut self, to: Place, rows: &Rows) -> Result<(), Fault> {
        if to.region.size() == 0 {
            return Ok(());
        }
        let narrow = |region| Region {
            width: rows.width,
            ..region
        };
        let storage = &mut self.storages[to.storage];
        let is_on_host = matches!(storage.host(), Host::Zero | Host::Ready(_));
        if is_on_host || to.region.size() == storage.spec.size {
            if !is_on_host {
                storage.outdate_replicas();
            }
            return storage.patch_host(narrow(to.region), &rows.bytes, rows.region());
        }
        let lane = storage.holder();
        let mut bytes = zeroed(to.region.size())?;
        copy_rows(
            &mut bytes,
            narrow(to.region.tight()),
            &rows.bytes,
            rows.region(),
        );
        self.upload(lane, to, Source::Ready(Arc::new(bytes)));
        self.mark_written(to.storage, lane);
        Ok(())
    }

    pub(crate) fn clear_storage(&mut self, id: StorageId) {
        let storage = &mut self.storages[id];
        if !matches!(storage.host, Host::Zero) {
            storage.host = Host::Zero;
            storage.outdate_replicas();
        }
    }

    /// Copies between two storages, where the source's contents are. The target is zero or
    /// has only been given other parts of the same source.
    pub(crate) fn copy(&mut self, from: Place, to: Place) -> Result<(), Fault> {
        let is_whole = |place: Place| place.region.size() == self.storage_size(place.storage);
        let are_whole = is_whole(from) && is_whole(to);
        let source = &mut self.storages[from.storage];
        let bytes = match source.host() {
            _ if from.region.size() == 0 => return Ok(()),
            Host::Zero => return Ok(()),
            Host::Ready(bytes) => bytes.clone(),
            Host::Arriving(_) | Host::Stale => {
                let lane = source.holder();
                match are_whole {
                    true => self.allocate(to.storage, lane),
                    false => self.require(to.storage, lane),
                }
                self.push(lane, Command::Copy { from, to });
                self.mark_written(to.storage, lane);
                return Ok(());
            }
        };
        if are_whole {
            let target = &mut self.storages[to.storage];
            target.host = Host::Ready(bytes);
            target.outdate_replicas();
            return Ok(());
        }
        let mut rows = zeroed(from.region.size())?;
        copy_rows(&mut rows, from.region.tight(), &bytes, from.region);
        self.write_rows(to, &Rows::bytes(&rows, from.region.width)?)
    }

    /// Replaces a storage with one of another size that starts with the same bytes.
    pub(crate) fn resize_storage(
        &mut self,
        old: StorageId,
        spec: StorageSpec,
    ) -> Result<StorageId, Fault> {
        let size = spec.size;
        let host = match self.storages[old].host() {
            // In place, so that appending element by element stays linear.
            Host::Ready(bytes) => {
                let contents = Arc::make_mut(bytes);
                let growth = size.saturating_sub(contents.len());
                contents
                    .try_reserve(growth)
                    .map_err(|_| out_of_memory(size))?;
                contents.resize(size, 0);
                contents.shrink_to(size * 2);
                Some(Host::Ready(bytes.clone()))
            }
            _ => None,
        };
        let new = self.new_storage(spec);
        match host {
            Some(host) => self.storages[new].host = host,
            None => {
                let region = Region::range(0, size.min(self.storage_size(old)));
                let place = |storage| Place { storage, region };
                self.copy(place(old), place(new))?;
            }
        }
        self.release_storage(old);
        Ok(new)
    }
}
