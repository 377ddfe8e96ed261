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
        if let Some(index) = self
            .0
            .iter()
            .rposition(|entry| entry.bindings[..] == *bindings)
        {
            let entry = &self.0[index];
            // A release build of the engine crashes on a dead set.
            if !entry.is_fragile
                || entry
                    .sets
                    .iter()
                    .all(|(_, set)| gpu.rd.uniform_set_is_valid(*set))
            {
                return Ok(&self.0[index].sets);
            }
            free(gpu, self.0.remove(index).sets);
        }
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
            entry.bindings.contains(&Binding::Storage(storage))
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
