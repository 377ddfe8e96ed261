//! A kernel's uniform sets, kept for the combinations of resources that it used last.

use compute_nodes_runtime::{Binding, Fault, StorageId};
use godot::prelude::*;
use smallvec::SmallVec;

use super::gpu::Gpu;

/// Enough for the longest history to go round.
const MAX_ENTRIES: usize = 32;

pub type Sets = SmallVec<[(u32, Rid); 2]>;

struct Entry {
    bindings: SmallVec<[Binding; 4]>,
    sets: Sets,
    /// Whether a resource in it is someone else's, who may free it and the sets with it.
    is_fragile: bool,
}

impl Entry {
    /// A release build of the engine crashes on a dead set.
    #[inline]
    fn is_alive(&self, gpu: &mut Gpu) -> bool {
        !self.is_fragile
            || self
                .sets
                .iter()
                .all(|(_, set)| gpu.rd.uniform_set_is_valid(*set))
    }
}

/// Oldest first.
#[derive(Default)]
pub struct SetCache(Vec<Entry>);

impl SetCache {
    /// `create` fills in the sets and says whether they are fragile.
    #[inline]
    pub fn get(
        &mut self,
        gpu: &mut Gpu,
        bindings: &[Binding],
        create: impl FnOnce(&mut Gpu, &mut Sets) -> Result<bool, Fault>,
    ) -> Result<&Sets, Fault> {
        let found = self
            .0
            .iter()
            .rposition(|entry| entry.bindings[..] == *bindings);
        if let Some(index) = found.filter(|index| self.0[*index].is_alive(gpu)) {
            return Ok(&self.0[index].sets);
        }
        let dead: Vec<_> = self
            .0
            .extract_if(.., |entry| !entry.is_alive(gpu))
            .collect();
        dead.into_iter().for_each(|entry| free(gpu, entry.sets));
        let mut sets = Sets::new();
        let is_fragile = create(gpu, &mut sets).inspect_err(|_| free(gpu, sets.clone()))?;
        if self.0.len() >= MAX_ENTRIES {
            free(gpu, self.0.remove(0).sets);
        }
        let bindings = bindings.into();
        self.0.push(Entry {
            bindings,
            sets,
            is_fragile,
        });
        Ok(&self.0[self.0.len() - 1].sets)
    }

    pub fn forget(&mut self, gpu: &mut Gpu, storage: StorageId) {
        for entry in self.0.extract_if(.., |entry| {
            entry
                .bindings
                .iter()
                .any(|binding| binding.storage() == Some(storage))
        }) {
            free(gpu, entry.sets);
        }
    }

    pub fn free_all(&mut self, gpu: &mut Gpu) {
        self.0.drain(..).for_each(|entry| free(gpu, entry.sets));
    }
}

fn free(gpu: &mut Gpu, sets: Sets) {
    sets.into_iter().for_each(|(_, set)| gpu.free_set(set));
}
