//! Storages that a lane had no memory for. Their contents wait on the host, where they can still
//! be read and replaced, and the next command that needs one asks for the memory again.

use slotmap::SparseSecondaryMap;

use super::Executor;
use crate::data::{Region, copy_rows};
use crate::{Bytes, Fault, Place, StorageId, StorageSpec, zeroed};

/// Each storage with its contents, which are absent if they are zero.
#[derive(Default)]
pub(super) struct Stranded(SparseSecondaryMap<StorageId, (StorageSpec, Option<Bytes>)>);

impl Stranded {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, storage: StorageId, spec: &StorageSpec) {
        self.0.insert(storage, (spec.clone(), None));
    }

    /// Says whether the storage was stranded.
    pub fn remove(&mut self, storage: StorageId) -> bool {
        self.0.remove(storage).is_some()
    }

    /// Replaces all of a storage's contents, and says whether it is stranded.
    pub fn replace(&mut self, storage: StorageId, contents: Option<&Bytes>) -> bool {
        let entry = self.0.get_mut(storage);
        entry.map(|(_, held)| *held = contents.cloned()).is_some()
    }

    /// Makes a copy of one whole stranded storage to another, and says whether it was one.
    pub fn share(&mut self, from: Place, to: Place) -> bool {
        let whole = |place: Place| {
            let entry = self.0.get(place.storage);
            entry.filter(|(spec, _)| spec.size == place.region.size())
        };
        match (whole(from), whole(to)) {
            (Some((_, contents)), Some(_)) => self.replace(to.storage, contents.clone().as_ref()),
            _ => false,
        }
    }

    /// The rows, with no gaps, if their storage is stranded.
    pub fn rows(&self, from: Place) -> Option<Result<Vec<u8>, Fault>> {
        let (_, contents) = self.0.get(from.storage)?;
        Some(zeroed(from.region.size()).map(|mut rows| {
            if let Some(bytes) = contents {
                copy_rows(&mut rows, from.region.tight(), bytes, from.region);
            }
            rows
        }))
    }

    /// Makes sure that the executor has the storage.
    pub fn rescue(
        &mut self,
        storage: StorageId,
        executor: &mut impl Executor,
    ) -> Result<(), Fault> {
        let Some((spec, contents)) = self.0.get(storage) else {
            return Ok(());
        };
        (executor.create(storage, spec)).map_err(|fault| fault.at(&spec.label))?;
        let region = Region::range(0, spec.size);
        match contents {
            Some(bytes) => executor.upload(Place { storage, region }, bytes),
            None => executor.clear(storage),
        }
        .inspect_err(|_| executor.release(storage))?;
        self.remove(storage);
        Ok(())
    }
}
