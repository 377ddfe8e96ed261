//! What all resources have: a name, a storage for each age, and an owner.

use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use super::error::ResourceError;
use super::{Form, freed};
use crate::schedule::Host;
use crate::{
    Bin, Cause, Fault, Garbage, Lane, Native, Pattern, Populations, Presentation, Reshape, Shapes,
    State, StorageId, StorageSpec,
};

pub const MAX_HISTORY: usize = 16;

slotmap::new_key_type! {
    pub struct ResourceId;
}

/// Keeps a resource alive. Queued work does not need it: a release waits for that work.
pub struct Handle {
    id: ResourceId,
    bin: Bin,
}

impl Handle {
    pub fn id(&self) -> ResourceId {
        self.id
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.id.fmt(out)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.bin.lock().push_back(Garbage::Resource(self.id));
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

pub(crate) struct ResourceState {
    pub label: Arc<str>,
    pub form: Form,
    /// Newest first.
    pub ages: SmallVec<[StorageId; 2]>,
    pub sharing: Sharing,
    /// Alive while any port has a claim on it.
    pub claims: Weak<()>,
    /// Rises with each write, on the host or on a lane.
    pub writes: u64,
    /// The value of `State::shapes` when its shape last changed.
    pub stamp: u64,
    /// Whether it lives for one call. Its upload or its download counts its bytes already.
    is_temporary: bool,
    /// Restores the size from before an append or a load, on a reset.
    pub undo: Option<Reshape>,
    pub presentation: Option<Arc<Presentation>>,
}

/// What a resource's main device holds of it.
#[derive(Clone, Copy)]
pub struct OnMainDevice {
    pub storage: StorageId,
    /// Whether every write to it so far has been recorded there.
    pub is_recorded: bool,
}

impl State {
    pub(super) fn new_resource(&mut self, form: Form, spec: StorageSpec) -> Handle {
        let resource = ResourceState {
            label: spec.label.clone(),
            form,
            ages: smallvec::smallvec![self.new_storage(spec)],
            sharing: Sharing::Private,
            claims: Weak::new(),
            writes: 0,
            stamp: self.shapes,
            is_temporary: false,
            undo: None,
            presentation: None,
        };
        let id = self.resources.insert(resource);
        let bin = self.bin.clone();
        Handle { id, bin }
    }

    pub fn mark_temporary(&mut self, id: ResourceId) {
        self.resources[id].is_temporary = true;
    }

    pub(crate) fn remove_resource(&mut self, id: ResourceId) {
        self.shapes += 1;
        self.leave_population(id);
        self.leave_counter(id);
        if let Some(resource) = self.resources.remove(id) {
            for storage in resource.ages {
                self.release_storage(storage, !resource.is_temporary);
            }
        }
    }

    /// Outdates the plans that use the resource.
    pub(super) fn reshaped(&mut self, id: ResourceId) {
        self.shapes += 1;
        self.resources[id].stamp = self.shapes;
    }

    /// Whether these resources have the stamps that a plan saw; none for one that was freed.
    pub fn are_unchanged(&self, stamps: &[(ResourceId, Option<u64>)]) -> bool {
        let stamp = |id| self.resources.get(id).map(|resource| resource.stamp);
        stamps.iter().all(|(id, seen)| stamp(*id) == *seen)
    }

    pub(crate) fn check_alive(&self, id: ResourceId) -> Result<(), Fault> {
        self.resources.get(id).map(drop).ok_or_else(freed)
    }

    /// The storage of age 0; it changes with size and rotation.
    #[inline]
    pub fn newest(&self, id: ResourceId) -> StorageId {
        self.resources[id].ages[0]
    }

    pub fn byte_size(&self, id: ResourceId) -> usize {
        self.storages[self.newest(id)].size
    }

    pub(super) fn spec(&self, id: ResourceId, size: usize) -> StorageSpec {
        let resource = &self.resources[id];
        StorageSpec {
            size,
            label: resource.label.clone(),
            borrowed: None,
            texture: match &resource.form {
                Form::Texture(texture) => Some(texture.shape),
                Form::Buffer(_) => None,
            },
        }
    }

    pub fn set_label(&mut self, id: ResourceId, label: &str) {
        let resource = &mut self.resources[id];
        resource.label = label.into();
        for &storage in &resource.ages {
            self.scheduler.storages[storage].spec.label = resource.label.clone();
        }
    }

    /// Rises with each write to the resource.
    pub fn write_count(&self, id: ResourceId) -> u64 {
        self.resources[id].writes
    }

    /// The newest storage, if the main device has all of it or is queued to.
    pub fn on_main_device(&self, id: ResourceId) -> Option<OnMainDevice> {
        let storage = self.newest(id);
        self.is_current(storage, Lane::Frame).then(|| OnMainDevice {
            storage,
            is_recorded: self.pending_writer(storage, Lane::Frame).is_none(),
        })
    }

    /// Whether queued work has yet to write its newest contents.
    pub fn is_being_written(&self, id: ResourceId) -> bool {
        Lane::ALL
            .into_iter()
            .any(|lane| self.pending_writer(self.newest(id), lane).is_some())
    }

    /// Whether others hold its RID, and may change it at any time.
    pub fn is_shared(&self, id: ResourceId) -> bool {
        self.resources[id].sharing != Sharing::Private
    }

    pub fn history(&self, id: ResourceId) -> usize {
        self.resources[id].ages.len() - 1
    }

    /// Added ages start as copies of the oldest.
    pub fn set_history(&mut self, id: ResourceId, history: i64) -> Result<(), Fault> {
        let Some(history) = usize::try_from(history).ok().filter(|h| *h <= MAX_HISTORY) else {
            return Err(Fault::must_be(
                "history",
                format_args!("from 0 to {MAX_HISTORY}"),
                history,
            ));
        };
        if history > 0 && self.resources[id].sharing == Sharing::Borrowed {
            return Err(ResourceError::HistoryOfBorrowed.into());
        }
        if history > self.history(id) {
            self.admit(1)?;
        }
        self.reshaped(id);
        while self.history(id) > history {
            let oldest = self.resources[id].ages.remove(history + 1);
            self.release_storage(oldest, true);
        }
        while self.history(id) < history {
            let added = self.duplicate(id, self.resources[id].ages[self.history(id)])?;
            self.resources[id].ages.push(added);
        }
        Ok(())
    }

    /// Makes every copy one age older, and the oldest the newest.
    pub fn swap(&mut self, id: ResourceId) -> Result<(), Fault> {
        if self.history(id) == 0 {
            return Err(ResourceError::NoHistory.into());
        }
        self.resources[id].ages.rotate_right(1);
        self.changed(id);
        Ok(())
    }

    pub fn clear(&mut self, id: ResourceId) -> Result<(), Fault> {
        self.admit(1)?;
        // The followers are cleared only if this also sets the live count to zero.
        let ending = self.followers_of(id).into_iter().filter(|_| self.leads(id));
        for id in Vec::from_iter(ending.chain([id])) {
            self.fill(id, Pattern::ZERO);
            self.changed(id);
            self.note_filled(id, 0);
        }
        self.lead_count(id, 0)
    }

    /// Makes a resource as it was before anything wrote it, and forgets its drains.
    pub fn reset(&mut self, id: ResourceId) -> Result<(), Fault> {
        self.drains.retain(|drain| drain.buffer != id);
        self.clear(id)?;
        if let Some(undo) = self.resources[id].undo.take() {
            // A shader or a borrowed RID may have fixed the size since.
            let _ = self.fit(id, &undo);
        }
        if self.tally_of(id).is_some() {
            self.renew_tally(id)?;
        }
        self.revive_if_starts_alive(id)
    }

    /// For after a reset, and after the initial data that follows it.
    pub fn revive_if_starts_alive(&mut self, id: ResourceId) -> Result<(), Fault> {
        match &self.resources[id].form {
            Form::Buffer(buffer) if buffer.starts_alive => self.lead_count(id, buffer.count),
            _ => Ok(()),
        }
    }

    /// Gives a resource the shape of a saved one, until the next reset.
    pub fn fit_until_reset(&mut self, id: ResourceId, fit: &Reshape) -> Result<(), Fault> {
        let resource = &mut self.resources[id];
        resource.undo.get_or_insert(match &resource.form {
            Form::Buffer(buffer) => Reshape::Count(buffer.count),
            Form::Texture(texture) => Reshape::Texture(texture.shape),
        });
        self.fit(id, fit)
    }

    /// A copy of each age, for [`Self::put_ages_back`].
    pub(crate) fn copy_ages(&mut self, id: ResourceId) -> Result<Vec<StorageId>, Fault> {
        self.resources[id]
            .ages
            .clone()
            .into_iter()
            .map(|age| self.duplicate(id, age))
            .collect()
    }

    fn duplicate(&mut self, id: ResourceId, age: StorageId) -> Result<StorageId, Fault> {
        let copy = self
            .scheduler
            .new_storage(self.spec(id, self.scheduler.storages[age].spec.size));
        self.storages[copy].size = self.storages[age].size;
        self.scheduler
            .copy(self.whole(age), self.whole(copy))
            .map(|()| copy)
    }

    pub(crate) fn put_ages_back(
        &mut self,
        id: ResourceId,
        copies: Vec<StorageId>,
    ) -> Result<(), Fault> {
        let mut copied = Ok(());
        for (age, copy) in self.resources[id].ages.clone().into_iter().zip(copies) {
            copied = copied.and(self.scheduler.copy(self.whole(copy), self.whole(age)));
            self.release_storage(copy, true);
        }
        self.changed(id);
        copied
    }

    /// Gives each age these contents, which have its size. The last also serves for older ages.
    pub fn restore(
        &mut self,
        id: ResourceId,
        ages: &[crate::Bytes],
        lacks_mipmaps: bool,
    ) -> Result<(), Fault> {
        if ages.iter().any(|bytes| bytes.len() != self.byte_size(id)) {
            return Err(Cause::ChangedMeanwhile.into());
        }
        for (age, storage) in self.resources[id].ages.clone().into_iter().enumerate() {
            self.replace_contents(storage, Host::Ready(ages[age.min(ages.len() - 1)].clone()));
            if lacks_mipmaps {
                self.outdate_mipmaps(storage);
            }
        }
        self.forget_noise(id);
        self.changed(id);
        Ok(())
    }

    /// Clears every age. That takes no memory and no time here: each lane clears its own copy when
    /// it next needs it.
    pub(super) fn fill(&mut self, id: ResourceId, pattern: Pattern) {
        self.forget_noise(id);
        for storage in self.resources[id].ages.clone() {
            self.replace_contents(storage, Host::Filled(pattern));
        }
    }

    /// Gives every older age the newest contents.
    pub(super) fn fill_history(&mut self, id: ResourceId) -> Result<(), Fault> {
        let ages = self.resources[id].ages.clone();
        (ages[1..].iter())
            .try_for_each(|&older| self.scheduler.copy(self.whole(ages[0]), self.whole(older)))
    }

    /// Replaces every age with a zeroed storage.
    pub(super) fn renew(&mut self, id: ResourceId, spec: &StorageSpec) {
        for age in 0..self.resources[id].ages.len() {
            let new = self.new_storage(spec.clone());
            let old = std::mem::replace(&mut self.resources[id].ages[age], new);
            self.release_storage(old, true);
        }
        self.reshaped(id);
    }

    /// Notes a write that no job makes.
    pub(crate) fn changed(&mut self, id: ResourceId) {
        self.resources[id].writes += 1;
        self.calls += 1;
        self.keep_on_main_device(id);
    }

    /// Brings a shared resource up to date on the main device, before others can look at it.
    pub(crate) fn keep_on_main_device(&mut self, id: ResourceId) {
        let (sharing, newest) = (self.resources[id].sharing, self.newest(id));
        if sharing != Sharing::Private {
            self.refresh_mipmaps(id, 0, Lane::Frame);
            self.require(newest, Lane::Frame);
            self.handover.is_due = true;
            let writer = self.pending_writer(newest, Lane::Frame);
            self.handover.tasks.extend(writer);
        }
        if sharing == Sharing::Borrowed {
            self.mark_written(newest, Lane::Frame);
        }
    }

    /// Keeps the resource on the main device from now on, and gives its newest storage.
    pub fn lend(&mut self, id: ResourceId) -> Result<StorageId, Fault> {
        self.devices.limits(Lane::Frame)?;
        self.admit(1)?;
        if self.resources[id].sharing == Sharing::Private {
            self.resources[id].sharing = Sharing::Lent;
            // Whoever holds the RID sees all of the buffer, so it can have no spare capacity.
            self.resize(id, self.byte_size(id))
                .inspect_err(|_| self.resources[id].sharing = Sharing::Private)?;
            self.calls += 1;
        }
        self.keep_on_main_device(id);
        Ok(self.newest(id))
    }

    /// Notes that someone else has written the resource on the main device.
    pub fn mark_gpu_modified(&mut self, id: ResourceId) -> Result<(), Fault> {
        if self.resources[id].sharing == Sharing::Private {
            return Err(ResourceError::NotShared.into());
        }
        self.scheduler.mark_written(self.newest(id), Lane::Frame);
        self.outdate_mipmaps(self.newest(id));
        self.changed(id);
        Ok(())
    }

    pub(super) fn borrow_storage(
        &mut self,
        id: ResourceId,
        native: Native,
        size: usize,
    ) -> Result<(), Fault> {
        self.devices.limits(Lane::Frame)?;
        self.admit(1)?;
        if self.history(id) > 0 {
            return Err(ResourceError::BorrowWithHistory.into());
        }
        let spec = StorageSpec {
            borrowed: Some(native),
            ..self.spec(id, size)
        };
        self.renew(id, &spec);
        self.resources[id].sharing = Sharing::Borrowed;
        self.changed(id);
        Ok(())
    }
}
