//! A storage's copy in main memory, and the writes that no job makes.

use std::ops::Range;
use std::sync::Arc;

use super::lineage::Version;
use super::residency::{Contents, Storage};
use super::{Lane, Scheduler, TaskKind, Transfer};
use crate::data::{Region, Rows, copy_rows};
use crate::{
    Bytes, Command, Coverage, Fault, Pattern, Place, Source, StorageId, StorageSpec, copied,
    out_of_memory, zeroed,
};

/// Past this many separate host writes, one upload of their whole span is cheaper.
const MAX_PATCHES: usize = 32;
/// What Vulkan promises for one binding. Spare capacity must not take a buffer past it.
const PORTABLE_BYTES: usize = 1 << 27;

#[derive(Clone)]
pub(crate) enum Host {
    /// Cleared, with no memory taken.
    Filled(Pattern),
    Ready(Bytes),
    Arriving(Transfer),
    /// Only a lane has the newest contents.
    Stale,
}

impl Host {
    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Filled(Pattern::ZERO))
    }

    pub fn has_contents(&self) -> bool {
        matches!(self, Self::Filled(_) | Self::Ready(_))
    }
}

impl Storage {
    /// The host's bytes, to be changed in place. The host must have the contents.
    fn host_bytes(&mut self) -> Result<&mut Vec<u8>, Fault> {
        let own = match &mut self.host {
            Host::Filled(pattern) => Some(pattern.repeated(self.size)?),
            Host::Ready(bytes) if Arc::strong_count(bytes) > 1 => Some(copied(bytes)?),
            _ => None,
        };
        if let Some(own) = own {
            self.host = Host::Ready(Arc::new(own));
        }
        match &mut self.host {
            Host::Ready(bytes) => Ok(Arc::make_mut(bytes)),
            _ => unreachable!("the host has the contents"),
        }
    }

    /// Notes that the host has changed these bytes, which the lanes get when they next need them.
    fn patch_replicas(&mut self, new: Range<usize>) {
        self.owner = None;
        for replica in &mut self.replicas {
            if let Contents::Current(patches) = &mut replica.contents {
                add_patch(patches, new.clone());
                if patches.iter().any(|patch| patch.len() * 2 > self.size) {
                    replica.contents = Contents::Stale;
                }
            }
        }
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

impl Scheduler {
    /// Gives a storage wholly new contents on the host.
    pub(crate) fn replace_contents(&mut self, id: StorageId, contents: Host) {
        let storage = &mut self.storages[id];
        (storage.version, storage.has_stale_mipmaps) = (Version::default(), false);
        if !(contents.is_zero() && storage.host.is_zero()) {
            storage.host = contents;
            storage.outdate_replicas();
        }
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
        let tight = || {
            let mut bytes = zeroed(to.region.size())?;
            copy_rows(
                &mut bytes,
                narrow(to.region.tight()),
                &rows.bytes,
                rows.region(),
            );
            Ok::<_, Fault>(Source::Ready(Arc::new(bytes)))
        };
        let all = 0..to.region.size();
        if !storage.host().has_contents() {
            let lane = storage.holder();
            self.upload(TaskKind::Brief, lane, to, tight()?, all);
            self.mark_written(to.storage, lane);
            return Ok(());
        }
        // A patch is a range, which would take in the texels beside a rectangle. So the lanes that
        // have a texture are given the rectangle now.
        let is_forwarded = storage.spec.texture.is_some() && storage.lane_in_use().is_some();
        let forwarded = is_forwarded.then(tight).transpose()?;
        copy_rows(
            storage.host_bytes()?,
            narrow(to.region),
            &rows.bytes,
            rows.region(),
        );
        let Some(source) = forwarded else {
            storage.patch_replicas(to.region.span());
            return Ok(());
        };
        for lane in Lane::ALL {
            if self.is_current(to.storage, lane) {
                self.upload(TaskKind::Brief, lane, to, source.clone(), all.clone());
            }
        }
        Ok(())
    }

    /// Copies between two storages, where the source's contents are. Unless it is covered whole,
    /// the target is zero or has only been given other parts of the same source.
    pub(crate) fn copy(&mut self, from: Place, to: Place) -> Result<(), Fault> {
        if from.region.size() == 0 {
            return Ok(());
        }
        let are_whole = self.is_whole(from) && self.is_whole(to);
        match self.storages[from.storage].host().clone() {
            contents if contents.has_contents() && are_whole => {
                self.replace_contents(to.storage, contents)
            }
            Host::Filled(_) => {}
            Host::Ready(bytes) => {
                let mut rows = zeroed(from.region.size())?;
                copy_rows(&mut rows, from.region.tight(), &bytes, from.region);
                self.write_rows(to, &Rows::bytes(&rows, from.region.width)?)?;
            }
            Host::Arriving(_) | Host::Stale => {
                let lane = self.storages[from.storage].holder();
                let coverage = if are_whole {
                    Coverage::Whole
                } else {
                    Coverage::Part
                };
                if !are_whole {
                    self.require(to.storage, lane);
                }
                self.queue(TaskKind::Brief, lane, Command::Copy { from, to, coverage });
                self.mark_written(to.storage, lane);
            }
        }
        let Storage {
            version,
            has_stale_mipmaps,
            ..
        } = self.storages[from.storage];
        let target = &mut self.storages[to.storage];
        (target.version, target.has_stale_mipmaps) = (version, has_stale_mipmaps);
        Ok(())
    }

    /// The bytes to allocate for a storage that is resized, or `None` if it can stay as it is.
    /// Growing by half at the least keeps appending element by element linear.
    pub(crate) fn capacity_for(&self, id: StorageId, size: usize) -> Option<usize> {
        let capacity = self.storages[id].spec.size;
        let limit = match size {
            ..=PORTABLE_BYTES => PORTABLE_BYTES,
            _ => crate::data::MAX_BUFFER_BYTES,
        };
        match size > capacity {
            true => Some(size.max((capacity + capacity / 2).next_multiple_of(16).min(limit))),
            false => (size <= capacity / 2 || capacity > limit).then_some(size),
        }
    }

    /// Takes all the host memory that resizing a storage to `size` bytes needs.
    pub(crate) fn reserve_host(&mut self, id: StorageId, size: usize) -> Result<(), Fault> {
        let storage = &mut self.storages[id];
        if !matches!(storage.host(), Host::Ready(_)) {
            return Ok(());
        }
        let bytes = storage.host_bytes()?;
        let growth = size.saturating_sub(bytes.len());
        (bytes.try_reserve(growth))
            .or_else(|_| bytes.try_reserve_exact(growth))
            .map_err(|_| out_of_memory(size))
    }

    /// Gives a storage another size within its capacity. New bytes are zero.
    pub(crate) fn resize_in_place(&mut self, id: StorageId, size: usize) -> Result<(), Fault> {
        let storage = &mut self.storages[id];
        let old = storage.size;
        match storage.host() {
            Host::Ready(_) => storage.host_bytes()?.resize(size, 0),
            Host::Arriving(_) => storage.host = Host::Stale,
            _ => {}
        }
        storage.size = size;
        if size <= old {
            for replica in &mut storage.replicas {
                if let Contents::Current(patches) = &mut replica.contents {
                    patches
                        .iter_mut()
                        .for_each(|patch| patch.end = patch.end.min(size));
                    patches.retain(|patch| patch.start < size);
                }
            }
            return Ok(());
        }
        match storage.host {
            Host::Ready(_) => storage.patch_replicas(old..size),
            Host::Filled(_) => storage.outdate_replicas(),
            _ => {
                let lane = storage.holder();
                self.clear_on(lane, id, old..size);
            }
        }
        Ok(())
    }

    fn clear_on(&mut self, lane: Lane, storage: StorageId, range: Range<usize>) {
        let region = Region::range(range.start, range.len());
        let clear = Command::Clear {
            to: Place { storage, region },
            pattern: Pattern::ZERO,
            coverage: Coverage::Part,
        };
        self.queue(TaskKind::Brief, lane, clear);
        self.mark_written(storage, lane);
    }

    /// Replaces a storage with one of another size and capacity that starts with the same bytes.
    pub(crate) fn reallocate(
        &mut self,
        old: StorageId,
        spec: StorageSpec,
        size: usize,
    ) -> Result<StorageId, Fault> {
        let storage = &mut self.storages[old];
        if let Host::Ready(_) = storage.host() {
            let bytes = storage.host_bytes()?;
            bytes.resize(size, 0);
            bytes.shrink_to(size * 2);
        }
        let (host, version, kept) = (
            storage.host.clone(),
            storage.version,
            storage.size.min(size),
        );
        let new = self.new_storage(spec);
        self.storages[new].size = size;
        if host.has_contents() {
            (self.storages[new].host, self.storages[new].version) = (host, version);
        } else {
            let region = Region::range(0, kept);
            let place = |storage| Place { storage, region };
            self.copy(place(old), place(new))?;
        }
        self.release_storage(old, true);
        Ok(new)
    }
}
