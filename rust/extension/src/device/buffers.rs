//! A device's copies of storages.

use std::collections::HashMap;

use compute_nodes_runtime::{Fault, Helper, Place, StorageId, StorageSpec};
use godot::prelude::*;

use super::gpu::{Allocation, BufferKind, Gpu};

/// The workgroup size of the rows kernel, and the most workgroups that every device allows.
const ROWS_LOCAL_SIZE: usize = 128;
const ROWS_MAX_GROUPS: usize = 65535;

pub struct Buffer {
    pub rid: Rid,
    /// Absent for a borrowed buffer.
    owned: Option<Allocation>,
    /// Where one field of every element is gathered, and the rows kernel's set for that.
    scratch: Option<Allocation>,
    scratch_set: Option<Rid>,
}

impl Buffer {
    pub fn is_borrowed(&self) -> bool {
        self.owned.is_none()
    }

    fn free_scratch(&mut self, gpu: &mut Gpu) {
        self.scratch_set
            .take()
            .into_iter()
            .for_each(|set| gpu.free_set(set));
        self.scratch
            .take()
            .into_iter()
            .for_each(|scratch| gpu.free(scratch));
    }
}

#[derive(Default)]
pub struct Buffers(HashMap<StorageId, Buffer>);

impl std::ops::Index<StorageId> for Buffers {
    type Output = Buffer;

    fn index(&self, storage: StorageId) -> &Buffer {
        &self.0[&storage]
    }
}

impl Buffers {
    pub fn rid(&self, storage: StorageId) -> Option<Rid> {
        self.0.get(&storage).map(|buffer| buffer.rid)
    }

    pub fn create(
        &mut self,
        gpu: &mut Gpu,
        storage: StorageId,
        spec: &StorageSpec,
    ) -> Result<(), Fault> {
        let (rid, owned) = gpu.borrow_or(spec, |gpu| {
            gpu.allocate(BufferKind::Storage, spec.size, &spec.label)
        })?;
        self.0.insert(
            storage,
            Buffer {
                rid,
                owned,
                scratch: None,
                scratch_set: None,
            },
        );
        Ok(())
    }

    pub fn release(&mut self, gpu: &mut Gpu, storage: StorageId) {
        if let Some(mut buffer) = self.0.remove(&storage) {
            buffer.free_scratch(gpu);
            buffer.owned.into_iter().for_each(|owned| gpu.free(owned));
        }
    }

    pub fn free_all(&mut self, gpu: &mut Gpu) {
        for storage in self.0.keys().copied().collect::<Vec<_>>() {
            self.release(gpu, storage);
        }
    }

    /// The buffer and offset at which the rows lie with no gaps: their own place, or scratch
    /// memory that [`Self::gather`] fills and [`Self::scatter`] empties.
    pub fn tight_rows(&mut self, gpu: &mut Gpu, place: Place) -> Result<(Rid, usize), Fault> {
        let buffer = self.0.get_mut(&place.storage).expect("it has been created");
        if place.region.is_contiguous() {
            return Ok((buffer.rid, place.region.offset));
        }
        if let Some(scratch) = buffer
            .scratch
            .filter(|scratch| scratch.size >= place.region.size())
        {
            return Ok((scratch.rid, 0));
        }
        buffer.free_scratch(gpu);
        let scratch = gpu.allocate(
            BufferKind::Storage,
            place.region.size(),
            "Compute Nodes field",
        )?;
        Ok((buffer.scratch.insert(scratch).rid, 0))
    }

    pub fn gather(&mut self, gpu: &mut Gpu, from: Place) -> Result<(Rid, usize), Fault> {
        self.move_rows(gpu, from, true)?;
        self.tight_rows(gpu, from)
    }

    pub fn scatter(&mut self, gpu: &mut Gpu, to: Place) -> Result<(), Fault> {
        self.move_rows(gpu, to, false)
    }

    fn move_rows(&mut self, gpu: &mut Gpu, place: Place, gather: bool) -> Result<(), Fault> {
        let region = place.region;
        if region.is_contiguous() {
            return Ok(());
        }
        let (scratch, _) = self.tight_rows(gpu, place)?;
        let buffer = self.0.get_mut(&place.storage).expect("it has been created");
        if !(region.offset | region.width | region.stride).is_multiple_of(4) {
            // Fields of 8 or 16 bits share words, which the kernel moves whole.
            return (0..region.count).try_for_each(|row| {
                let (spread, tight) = (
                    (buffer.rid, region.offset + row * region.stride),
                    (scratch, row * region.width),
                );
                match gather {
                    true => gpu.copy(spread, tight, region.width),
                    false => gpu.copy(tight, spread, region.width),
                }
            });
        }
        let set = match buffer.scratch_set {
            Some(set) => set,
            None => *buffer
                .scratch_set
                .insert(gpu.create_helper_set(Helper::Rows, [buffer.rid, scratch])?),
        };
        let [offset, width, stride, words] =
            [region.offset, region.width, region.stride, region.size()].map(|n| n as u32 / 4);
        let groups = (words as usize)
            .div_ceil(ROWS_LOCAL_SIZE)
            .min(ROWS_MAX_GROUPS);
        gpu.run_helper(
            Helper::Rows,
            set,
            &[
                offset,
                width,
                stride,
                words,
                gather.into(),
                (groups * ROWS_LOCAL_SIZE) as u32,
            ],
            groups as u32,
        )
    }
}
