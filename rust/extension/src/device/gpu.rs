//! The engine's calls, with their results checked and their RIDs counted.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::{Fault, Helper, Lane, MAX_PUSH_CONSTANT_BYTES, StorageSpec};
use godot::classes::rendering_device::{StorageBufferUsage, UniformType};
use godot::classes::{Os, RdUniform, RenderingDevice};
use godot::global::Error;
use godot::prelude::*;

use super::list::Lists;
use super::programs::Pipeline;
use super::runtime;
use crate::device::error::DeviceError;

/// Uploads pass through a PackedByteArray of at most this size, which stays in cache.
const UPLOAD_CHUNK: usize = 1 << 20;

static LIVE_RIDS: AtomicUsize = AtomicUsize::new(0);
static GPU_BYTES: AtomicUsize = AtomicUsize::new(0);

pub fn live_rids() -> usize {
    LIVE_RIDS.load(Relaxed)
}

pub fn gpu_bytes() -> usize {
    GPU_BYTES.load(Relaxed)
}

pub struct Gpu {
    pub rd: Gd<RenderingDevice>,
    pub lane: Lane,
    /// The engine passes labels on to GPU captures only under `--verbose`.
    pub wants_labels: bool,
    lists: Lists,
    staging: PackedByteArray,
}

/// A buffer or a texture that we own.
#[derive(Clone, Copy)]
pub struct Allocation {
    pub rid: Rid,
    pub size: usize,
}

#[derive(Clone, Copy)]
pub enum BufferKind {
    Storage,
    Uniform,
    Indirect,
}

pub enum Groups {
    Direct([u32; 3]),
    Indirect(Rid, u32),
}

pub fn refused(what: impl std::fmt::Display) -> Fault {
    Fault::from(DeviceError::Refused(what.to_string()))
}

pub fn checked(error: Error, what: &str) -> Result<(), Fault> {
    match error {
        Error::OK => Ok(()),
        _ => Err(refused(format_args!(
            "{what}; is a borrowed RID too small, or is a compute list open?"
        ))),
    }
}

pub fn uniform(kind: UniformType, binding: u32, ids: &[Rid]) -> Gd<RdUniform> {
    let mut uniform = RdUniform::new_gd();
    uniform.set_uniform_type(kind);
    uniform.set_binding(binding as i32);
    ids.iter().for_each(|id| uniform.add_id(*id));
    uniform
}

impl Gpu {
    pub fn new(rd: Gd<RenderingDevice>, lane: Lane) -> Self {
        Self {
            lists: Lists::new(rd.clone(), MAX_PUSH_CONSTANT_BYTES),
            rd,
            lane,
            wants_labels: Os::singleton().is_stdout_verbose(),
            staging: PackedByteArray::new(),
        }
    }

    /// Whether it is a device of our own, and not the engine's main one.
    pub fn is_local(&self) -> bool {
        self.lane != Lane::Frame
    }

    /// Counts a RID that is held for a node or a job.
    pub fn count(rid: Rid, bytes: usize) -> Rid {
        LIVE_RIDS.fetch_add(1, Relaxed);
        GPU_BYTES.fetch_add(bytes, Relaxed);
        rid
    }

    pub fn uncount(bytes: usize) {
        LIVE_RIDS.fetch_sub(1, Relaxed);
        GPU_BYTES.fetch_sub(bytes, Relaxed);
    }

    /// The contents are undefined. Any thread may call this.
    pub fn allocate(
        &mut self,
        kind: BufferKind,
        size: usize,
        label: &str,
    ) -> Result<Allocation, Fault> {
        // The engine refuses an empty buffer, and wants whole vec4s in a uniform one.
        let size = size.max(1).next_multiple_of(16);
        let rid = match kind {
            BufferKind::Storage => self.rd.storage_buffer_create(size as u32),
            BufferKind::Uniform => self.rd.uniform_buffer_create(size as u32),
            BufferKind::Indirect => {
                let buffer = self.rd.storage_buffer_create_ex(size as u32);
                buffer.usage(StorageBufferUsage::DISPATCH_INDIRECT).done()
            }
        };
        if !rid.is_valid() {
            return Err(DeviceError::NoMemory(size).into());
        }
        self.rd.set_resource_name(rid, label);
        Ok(Allocation {
            rid: Self::count(rid, size),
            size,
        })
    }

    /// The RID that a storage borrows, or else a new one, with its allocation.
    pub fn borrow_or(
        &mut self,
        spec: &StorageSpec,
        allocate: impl FnOnce(&mut Self) -> Result<Allocation, Fault>,
    ) -> Result<(Rid, Option<Allocation>), Fault> {
        match spec.borrowed {
            Some(native) => Ok((Rid::new(native.0), None)),
            None => allocate(self).map(|owned| (owned.rid, Some(owned))),
        }
    }

    pub fn free(&mut self, allocation: Allocation) {
        self.rd.free_rid(allocation.rid);
        Self::uncount(allocation.size);
    }

    pub fn update(&mut self, buffer: Rid, offset: usize, bytes: &[u8]) -> Result<(), Fault> {
        for (index, chunk) in bytes.chunks(UPLOAD_CHUNK).enumerate() {
            if self.staging.len() < chunk.len() {
                self.staging.resize(chunk.len());
            }
            self.staging.as_mut_slice()[..chunk.len()].copy_from_slice(chunk);
            let at = (offset + index * UPLOAD_CHUNK) as u32;
            checked(
                self.rd
                    .buffer_update(buffer, at, chunk.len() as u32, &self.staging),
                "an upload",
            )?;
        }
        Ok(())
    }

    pub fn clear(&mut self, buffer: Rid, range: Range<usize>) -> Result<(), Fault> {
        // The engine clears whole words, and crashes on Direct3D 12 unless they start at a multiple of 16.
        let start = range.start.next_multiple_of(16).min(range.end);
        let end = (range.end - range.end % 4).max(start);
        // Vulkan forbids clearing nothing.
        if start < end {
            checked(
                self.rd
                    .buffer_clear(buffer, start as u32, (end - start) as u32),
                "to clear a buffer",
            )?;
        }
        self.update(buffer, range.start, &[0; 16][..start - range.start])?;
        self.update(buffer, end, &[0; 4][..range.end - end])
    }

    /// Copies between two buffers, each given with an offset.
    pub fn copy(&mut self, from: (Rid, usize), to: (Rid, usize), size: usize) -> Result<(), Fault> {
        checked(
            self.rd
                .buffer_copy(from.0, to.0, from.1 as u32, to.1 as u32, size as u32),
            "a copy",
        )
    }

    /// The tasks that need a helper wait until it has been compiled.
    pub fn helper(&self, helper: Helper) -> Result<Pipeline, Fault> {
        Ok(Pipeline::of(
            &runtime().helper(self.lane, helper).compiled()?.executable,
        ))
    }

    /// The uniform set for a helper's two buffers.
    pub fn create_helper_set(&mut self, helper: Helper, buffers: [Rid; 2]) -> Result<Rid, Fault> {
        let uniforms =
            [0, 1].map(|i| uniform(UniformType::STORAGE_BUFFER, i, &[buffers[i as usize]]));
        self.create_set(&uniforms, &self.helper(helper)?, 0)
    }

    pub fn run_helper(
        &mut self,
        helper: Helper,
        set: Rid,
        arguments: &[u32],
        groups: u32,
    ) -> Result<(), Fault> {
        // A release build of the engine crashes on a dead set.
        if !self.rd.uniform_set_is_valid(set) {
            return Err(DeviceError::BorrowedFreed.into());
        }
        let groups = Groups::Direct([groups, 1, 1]);
        self.dispatch(
            &self.helper(helper)?,
            &[(0, set)],
            bytemuck::cast_slice(arguments),
            groups,
        )
    }

    pub fn create_set(
        &mut self,
        uniforms: &[Gd<RdUniform>],
        pipeline: &Pipeline,
        set: u32,
    ) -> Result<Rid, Fault> {
        let uniforms: Array<_> = uniforms.iter().cloned().collect();
        let rid = self.rd.uniform_set_create(&uniforms, pipeline.shader, set);
        match rid.is_valid() {
            true => Ok(Self::count(rid, 0)),
            false => Err(refused(format_args!(
                "the resources of set {set}; a RID there has been freed or is of the wrong kind"
            ))),
        }
    }

    pub fn free_set(&mut self, set: Rid) {
        // A set dies with any resource in it, and some of those are not ours.
        if self.rd.uniform_set_is_valid(set) {
            self.rd.free_rid(set);
        }
        Self::uncount(0);
    }

    /// Records one dispatch in a list of its own: within a list the engine puts no barriers, and
    /// tracks only the first use of each resource.
    #[inline]
    pub fn dispatch(
        &mut self,
        pipeline: &Pipeline,
        sets: &[(u32, Rid)],
        push_constants: &[u8],
        groups: Groups,
    ) -> Result<(), Fault> {
        let push = (push_constants, pipeline.push_size);
        match self.lists.record(pipeline.pipeline, sets, push, groups) {
            true => Ok(()),
            false => Err(refused(
                "a dispatch, as a script has left a compute list open",
            )),
        }
    }
}
