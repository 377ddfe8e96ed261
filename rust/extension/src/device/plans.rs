//! Turns counts that only the device knows into the sizes of dispatches, once for each change of a count.

use std::collections::BTreeMap;

use compute_nodes_runtime::{Count, Fault, Helper, Launch, Piece, StorageId};
use godot::prelude::*;

use super::gpu::{Allocation, BufferKind, Gpu};

/// A plan starts as the hidden block does, and has the workgroups after that.
pub const PIECE_BYTES: usize = 48;
pub const PLAN_BYTES: usize = 64;
/// For each source. A buffer that keeps growing would otherwise leave one for each capacity.
const MOST_PLANS: usize = 16;

#[derive(Default)]
pub struct Plans(BTreeMap<StorageId, Vec<Plan>>);

/// The buffer that a count is in.
#[derive(Clone, Copy)]
pub struct Source {
    pub storage: StorageId,
    pub buffer: Rid,
    /// Whether a script can write it with no call of [`Plans::outdate`].
    pub is_shared: bool,
}

struct Plan {
    /// The arguments of `count.glsl` that all pieces of a dispatch have in common.
    rule: [u32; 4],
    /// The first workgroup and the size of the piece that it is up to date for.
    piece: Option<[[u32; 3]; 2]>,
    buffer: Allocation,
    set: Rid,
}

impl Plan {
    fn new(gpu: &mut Gpu, source: Rid, rule: [u32; 4]) -> Result<Self, Fault> {
        let buffer = gpu.allocate(BufferKind::Indirect, PLAN_BYTES, "Compute Nodes plan")?;
        let set = gpu.create_helper_set(Helper::Count, [source, buffer.rid]);
        let set = set.inspect_err(|_| gpu.free(buffer))?;
        Ok(Self {
            rule,
            piece: None,
            buffer,
            set,
        })
    }

    fn free(self, gpu: &mut Gpu) {
        gpu.free_set(self.set);
        gpu.free(self.buffer);
    }
}

impl Plans {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The buffer that holds the plan for this piece.
    pub fn get(
        &mut self,
        gpu: &mut Gpu,
        source: Source,
        launch: &Launch,
        piece: &Piece,
    ) -> Result<Rid, Fault> {
        let (index, local_size) = match piece.count {
            Count::Indirect(_, offset) => (offset / 4, 0),
            _ => (0, launch.compiled()?.code.interface().local_size[0]),
        };
        let (capacity, is_guarded) = (
            launch.geometry.capacity,
            (piece.guard[0] != u32::MAX).into(),
        );
        let (rule, plans) = (
            [index, local_size, capacity, is_guarded],
            self.0.entry(source.storage).or_default(),
        );
        let plan = match plans.iter().position(|plan| plan.rule == rule) {
            Some(known) => &mut plans[known],
            None => {
                if plans.len() == MOST_PLANS {
                    plans.remove(0).free(gpu);
                }
                plans.push(Plan::new(gpu, source.buffer, rule)?);
                plans.last_mut().expect("it was pushed")
            }
        };
        let wanted = [piece.first, piece.groups];
        if plan.piece.take() != Some(wanted) || source.is_shared {
            let [[x, y, z], [width, height, depth]] = wanted;
            let arguments = [
                x, y, z, index, width, height, depth, local_size, capacity, is_guarded,
            ];
            gpu.run_helper(Helper::Count, plan.set, &arguments, 1)?;
        }
        plan.piece = Some(wanted);
        Ok(plan.buffer.rid)
    }

    /// For a storage that is being written.
    pub fn outdate(&mut self, storage: StorageId) {
        let plans = self.0.get_mut(&storage).into_iter().flatten();
        plans.for_each(|plan| plan.piece = None);
    }

    pub fn release(&mut self, gpu: &mut Gpu, storage: StorageId) {
        let plans = self.0.remove(&storage).into_iter().flatten();
        plans.for_each(|plan| plan.free(gpu));
    }

    pub fn free_all(&mut self, gpu: &mut Gpu) {
        let plans = std::mem::take(&mut self.0).into_values().flatten();
        plans.for_each(|plan| plan.free(gpu));
    }
}
