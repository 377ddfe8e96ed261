//! Storages that a lane had no memory for. Their contents wait on the host, where they can still
//! be read and replaced, and the next command that needs one asks for the memory again.

use std::collections::HashMap;

use super::Executor;
use crate::data::{Region, copy_rows};
use crate::{Bytes, Fault, Pattern, Place, StorageId, StorageSpec, zeroed};

#[derive(Clone)]
pub(super) enum Deferred {
    Filled(Pattern),
    Bytes(Bytes),
}

#[derive(Default)]
pub(super) struct Unallocated(HashMap<StorageId, (StorageSpec, Deferred)>);

impl Unallocated {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, storage: StorageId, spec: &StorageSpec) {
        self.0
            .insert(storage, (spec.clone(), Deferred::Filled(Pattern::ZERO)));
    }

    /// Says whether the storage was here.
    pub fn remove(&mut self, storage: StorageId) -> bool {
        self.0.remove(&storage).is_some()
    }

    pub fn contents(&self, storage: StorageId) -> Option<Deferred> {
        Some(self.0.get(&storage)?.1.clone())
    }

    /// Replaces all of a storage's contents, and says whether it is here.
    pub fn replace(&mut self, storage: StorageId, contents: Deferred) -> bool {
        self.0
            .get_mut(&storage)
            .map(|(_, held)| *held = contents)
            .is_some()
    }

    /// The rows, with no gaps, if their storage is here.
    pub fn rows(&self, from: Place) -> Option<Result<Vec<u8>, Fault>> {
        Some(match &self.0.get(&from.storage)?.1 {
            Deferred::Filled(pattern) => pattern.repeated(from.region.size()),
            Deferred::Bytes(bytes) => zeroed(from.region.size()).map(|mut rows| {
                copy_rows(&mut rows, from.region.tight(), bytes, from.region);
                rows
            }),
        })
    }

    /// Makes sure that the executor has the storage.
    pub fn allocate(
        &mut self,
        storage: StorageId,
        executor: &mut impl Executor,
    ) -> Result<(), Fault> {
        let Some((spec, contents)) = self.0.get(&storage) else {
            return Ok(());
        };
        (executor.create(storage, spec)).map_err(|fault| fault.at(&spec.label))?;
        match contents {
            Deferred::Bytes(bytes) => {
                let region = Region::range(0, bytes.len());
                executor.upload(Place { storage, region }, bytes)
            }
            Deferred::Filled(_) if spec.size == 0 => Ok(()),
            Deferred::Filled(pattern) => executor.clear(storage, 0..spec.size, *pattern),
        }
        .inspect_err(|_| executor.release(storage))?;
        self.remove(storage);
        Ok(())
    }
}
