//! What all resources have: a name, a storage for each age, and an owner.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::schedule::{Bin, Garbage};
use crate::{Code, Draft, Fault, Lane, Native, State, StorageId, StorageSpec};

pub const MAX_HISTORY: usize = 16;

slotmap::new_key_type! {
    pub struct ResourceId;
}

/// Keeps a resource alive. Queued work does not need it: a release takes its turn on each lane.
pub struct Handle {
    id: ResourceId,
    bin: Bin,
}

impl Handle {
    pub fn id(&self) -> ResourceId {
        self.id
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.bin.lock().push(Garbage::Resource(self.id));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    Private,
    /// Others hold its RID, so the main device always gets the newest contents.
    Lent,
    /// It is someone else's buffer, which they may change at any time.
    Borrowed,
}

pub(crate) struct Ring {
    pub label: Arc<str>,
    /// Newest first.
    pub ages: SmallVec<[StorageId; 2]>,
    pub sharing: Sharing,
    /// Rises with each write, on the host or on a lane.
    pub writes: u64,
    /// The last jobs that noted a read and a write of it.
    read_by: u64,
    written_by: u64,
}

impl State {
    pub(crate) fn new_resource(&mut self, spec: StorageSpec) -> Handle {
        let ring = Ring {
            label: spec.label.clone(),
            ages: smallvec::smallvec![self.new_storage(spec)],
            sharing: Sharing::Private,
            writes: 0,
            read_by: 0,
            written_by: 0,
        };
        let id = self.rings.insert(ring);
        let bin = self.bin.clone();
        Handle { id, bin }
    }

    pub(crate) fn remove_resource(&mut self, id: ResourceId) {
        self.buffers.remove(id);
        self.textures.remove(id);
        self.shapes += 1;
        for storage in self.rings.remove(id).into_iter().flat_map(|ring| ring.ages) {
            self.release_storage(storage);
        }
    }

    pub(crate) fn ring(&self, id: ResourceId) -> Result<&Ring, Fault> {
        let freed = || Fault::new(Code::Unconfigured, "its resource has been freed");
        self.rings.get(id).ok_or_else(freed)
    }

    pub(crate) fn newest(&self, id: ResourceId) -> StorageId {
        self.rings[id].ages[0]
    }

    pub(crate) fn spec(&self, id: ResourceId, size: usize) -> StorageSpec {
        StorageSpec {
            size,
            label: self.rings[id].label.clone(),
            borrowed: None,
            texture: self.textures.get(id).map(|texture| texture.shape),
        }
    }

    pub fn set_label(&mut self, id: ResourceId, label: &str) {
        let ring = &mut self.rings[id];
        ring.label = label.into();
        for &storage in &ring.ages {
            self.storages[storage].spec.label = ring.label.clone();
        }
    }

    /// Rises with each write to the resource.
    pub fn write_count(&self, id: ResourceId) -> u64 {
        self.rings[id].writes
    }

    pub fn is_borrowed(&self, id: ResourceId) -> bool {
        self.rings[id].sharing == Sharing::Borrowed
    }

    /// The newest storage, if the main device has all of it or is queued to.
    pub fn on_main_device(&self, id: ResourceId) -> Option<StorageId> {
        Some(self.newest(id)).filter(|newest| self.is_current(*newest, Lane::Frame))
    }

    pub fn history(&self, id: ResourceId) -> usize {
        self.rings[id].ages.len() - 1
    }

    /// Added ages start as copies of the oldest.
    pub fn set_history(&mut self, id: ResourceId, history: i64) -> Result<(), Fault> {
        let Some(history) = usize::try_from(history).ok().filter(|h| *h <= MAX_HISTORY) else {
            let message = format!("history must be from 0 to {MAX_HISTORY}, but got {history}");
            return Err(Fault::invalid(message));
        };
        if history > 0 && self.rings[id].sharing == Sharing::Borrowed {
            return Err(Fault::invalid("a borrowed RID can have no history"));
        }
        self.shapes += 1;
        while self.history(id) > history {
            let oldest = self.rings[id].ages.remove(history + 1);
            self.release_storage(oldest);
        }
        while self.history(id) < history {
            let oldest = self.whole(self.rings[id].ages[self.history(id)]);
            let added = self.new_storage(self.storages[oldest.storage].spec.clone());
            self.rings[id].ages.push(added);
            self.copy(oldest, self.whole(added))?;
        }
        Ok(())
    }

    /// Makes every copy one age older, and the oldest the newest.
    pub fn swap(&mut self, id: ResourceId) -> Result<(), Fault> {
        if self.history(id) == 0 {
            let message = "swap() needs a history of at least 1, but it is 0";
            return Err(Fault::new(Code::Unconfigured, message));
        }
        self.rings[id].ages.rotate_right(1);
        self.changed(id);
        Ok(())
    }

    pub fn clear(&mut self, id: ResourceId) -> Result<(), Fault> {
        self.admit(1)?;
        for storage in self.rings[id].ages.clone() {
            self.clear_storage(storage);
        }
        self.note_lineage(crate::Lineage::Replaced(id));
        self.changed(id);
        Ok(())
    }

    /// Gives every older age the newest contents.
    pub(crate) fn fill_history(&mut self, id: ResourceId) -> Result<(), Fault> {
        let ages = self.rings[id].ages.clone();
        ages[1..].iter().try_for_each(|&older| {
            self.clear_storage(older);
            self.copy(self.whole(ages[0]), self.whole(older))
        })
    }

    /// Replaces every age with a zeroed storage.
    pub(crate) fn renew(&mut self, id: ResourceId, spec: &StorageSpec) {
        for age in 0..self.rings[id].ages.len() {
            let new = self.new_storage(spec.clone());
            let old = std::mem::replace(&mut self.rings[id].ages[age], new);
            self.release_storage(old);
        }
        self.shapes += 1;
    }

    /// Notes a write that no job makes.
    pub(crate) fn changed(&mut self, id: ResourceId) {
        self.rings[id].writes += 1;
        self.keep_on_main_device(id);
    }

    #[inline]
    pub(crate) fn note_use(
        &mut self,
        draft: &mut Draft,
        id: ResourceId,
        reads: bool,
        writes: bool,
    ) {
        let ring = &mut self.rings[id];
        if ring.sharing != Sharing::Private && !draft.shared.contains(&id) {
            draft.shared.push(id);
        }
        if reads && std::mem::replace(&mut ring.read_by, draft.number) != draft.number {
            draft.reads.push(id);
        }
        if writes && std::mem::replace(&mut ring.written_by, draft.number) != draft.number {
            draft.writes.push(id);
        }
        ring.writes += u64::from(writes);
    }

    /// Brings a shared resource up to date on the main device, before others can look at it.
    pub(crate) fn keep_on_main_device(&mut self, id: ResourceId) {
        let (sharing, newest) = (self.rings[id].sharing, self.newest(id));
        if sharing != Sharing::Private {
            self.require(newest, Lane::Frame);
            self.urgent = true;
        }
        if sharing == Sharing::Borrowed {
            self.mark_written(newest, Lane::Frame);
        }
    }

    /// Keeps the resource on the main device from now on, and gives its newest storage.
    pub fn lend(&mut self, id: ResourceId) -> Result<StorageId, Fault> {
        self.limits(Lane::Frame)?;
        self.admit(1)?;
        if self.rings[id].sharing == Sharing::Private {
            self.rings[id].sharing = Sharing::Lent;
        }
        self.keep_on_main_device(id);
        Ok(self.newest(id))
    }

    /// The storage that others reach the resource through; it changes with size and rotation.
    pub fn lent_storage(&self, id: ResourceId) -> StorageId {
        self.newest(id)
    }

    /// Notes that someone else has written the resource on the main device.
    pub fn mark_gpu_modified(&mut self, id: ResourceId) -> Result<(), Fault> {
        if self.rings[id].sharing == Sharing::Private {
            let message = "mark_gpu_modified() needs get_rid() or borrow_rid() first";
            return Err(Fault::new(Code::Unconfigured, message));
        }
        self.mark_written(self.newest(id), Lane::Frame);
        self.changed(id);
        Ok(())
    }

    pub(crate) fn borrow_storage(
        &mut self,
        id: ResourceId,
        native: Native,
        size: usize,
    ) -> Result<(), Fault> {
        self.limits(Lane::Frame)?;
        self.admit(1)?;
        if self.history(id) > 0 {
            return Err(Fault::invalid(
                "a borrowed RID can have no history; set history to 0 first",
            ));
        }
        let borrowed = Some(native);
        self.renew(
            id,
            &StorageSpec {
                borrowed,
                ..self.spec(id, size)
            },
        );
        self.rings[id].sharing = Sharing::Borrowed;
        self.note_lineage(crate::Lineage::Replaced(id));
        self.changed(id);
        Ok(())
    }
}
