//! The executors of the two GPU backends. Nothing else names `RenderingDevice`.

mod autorelease;
mod background;
mod barrier;
mod broken_barriers;
mod buffers;
mod downloads;
pub(crate) mod error;
mod foreign;
pub mod frame;
mod frame_textures;
mod gpu;
mod graphics_api;
mod instances;
mod kernels;
mod list;
mod live_reads;
mod own_buffers;
mod plans;
mod platform;
mod programs;
mod receipts;
mod screen;
mod sets;
mod snapshots;
mod surface;
mod textures;
mod timestamps;
mod trials;
mod uniforms;
mod vulkan;

use std::collections::BTreeSet;
use std::ops::Range;

use compute_nodes_runtime::data::TexelFormat;
use compute_nodes_runtime::{
    Binding, Dispatch, Executable, Executor, Fault, InstanceKey, Lane, Limits, Pattern, Piece,
    Place, ShouldStop, Stamp, StorageId, StorageSpec, Transfer,
};
pub use foreign::{can_store_to, check_loan, shape_of};
pub use frame_textures::{FrameTextures, Temporary};
use godot::classes::rendering_device::Limit;
use godot::classes::{RenderingDevice, RenderingServer};
use godot::prelude::*;
pub use gpu::{gpu_bytes, live_rids};
pub use graphics_api::engine_version;
pub use instances::*;
pub use platform::*;
pub use screen::*;
pub use surface::IndirectSurface;

/// The recording that the main device and the local one share.
struct Device {
    gpu: gpu::Gpu,
    buffers: buffers::Buffers,
    textures: textures::Textures,
    kernels: kernels::Kernels,
    downloads: downloads::Downloads,
    live_reads: live_reads::LiveReads,
    timestamps: timestamps::Timestamps,
    /// A local device needs none: it finishes each submission before the next.
    barrier: Option<barrier::Barrier>,
    local: Option<background::Local>,
    borrowed: BTreeSet<StorageId>,
}

impl Device {
    fn new(rd: Gd<RenderingDevice>, lane: Lane) -> Self {
        let mut gpu = gpu::Gpu::new(rd, lane);
        Self {
            buffers: Default::default(),
            textures: Default::default(),
            kernels: Default::default(),
            downloads: downloads::Downloads::new(&mut gpu),
            live_reads: Default::default(),
            timestamps: Default::default(),
            barrier: (!gpu.is_local()).then(|| barrier::Barrier::new(&mut gpu)),
            local: gpu.is_local().then(|| background::Local::new(&gpu.rd)),
            borrowed: BTreeSet::new(),
            gpu,
        }
    }

    fn rid(&self, storage: StorageId) -> Option<Rid> {
        self.buffers
            .rid(storage)
            .or_else(|| Some(self.textures.all.get(&storage)?.rid))
    }

    /// Refuses a borrowed storage that its owner has freed.
    fn check(&mut self, storage: StorageId) -> Result<(), Fault> {
        if !self.borrowed.contains(&storage) {
            return Ok(());
        }
        match self.textures.all.get(&storage) {
            Some(texture) => foreign::Foreign::of(&mut self.gpu.rd, texture.rid).map(drop),
            None => foreign::check_buffer(&mut self.gpu.rd, self.buffers[storage].rid),
        }
    }

    /// Checks a storage that is about to be written, and keeps its bytes for reads under way.
    fn prepare_write(&mut self, storage: StorageId) -> Result<(), Fault> {
        self.kernels.plans.outdate(storage);
        if let Some(buffer) = self.buffers.rid(storage) {
            self.downloads
                .snapshots
                .before_change(&mut self.gpu, buffer);
        }
        self.check(storage)
    }

    /// Frees every RID. No read may be pending.
    fn free_all(&mut self) {
        self.kernels.free_all(&mut self.gpu);
        self.buffers.free_all(&mut self.gpu);
        self.textures.free_all(&mut self.gpu);
        self.downloads.free_all(&mut self.gpu);
        if let Some(barrier) = self.barrier.take() {
            barrier.free(&mut self.gpu);
        }
        programs::free_all(&mut self.gpu);
    }

    /// Runs what a local device has recorded. Anything recorded between the engine's `submit`
    /// and `sync` would be lost, so they are never apart.
    fn sync(&mut self) {
        if self.downloads.receipts.has_unchecked_reads {
            self.downloads.receipts.ask(&mut self.gpu, || ());
        }
        if let Some(local) = &mut self.local {
            local.before_submission(&mut self.gpu, &mut self.timestamps);
        }
        self.gpu.rd.submit();
        self.gpu.rd.sync();
        self.begin_batch();
        autorelease::drain();
        self.timestamps.collect(&self.gpu.rd, true);
    }
}

impl Executor for Device {
    fn begin_batch(&mut self) {
        self.kernels.begin_batch();
        if let Some(barrier) = &mut self.barrier {
            // Whatever else stops it stops the batch's own commands too, and they say why.
            _ = barrier.record(&mut self.gpu);
        }
    }

    fn create(&mut self, storage: StorageId, spec: &StorageSpec) -> Result<(), Fault> {
        if spec.borrowed.is_some() {
            self.borrowed.insert(storage);
        }
        if let Some(shape) = spec.texture {
            return self.textures.create(&mut self.gpu, storage, spec, shape);
        }
        self.buffers.create(&mut self.gpu, storage, spec)?;
        if spec.borrowed.is_none() {
            self.downloads.snapshots.guard(self.buffers[storage].rid);
        }
        Ok(())
    }

    fn release(&mut self, storage: StorageId) {
        self.borrowed.remove(&storage);
        self.live_reads.forget(storage);
        if let Some(buffer) = self.buffers.rid(storage) {
            self.downloads.snapshots.unguard(&mut self.gpu, buffer);
        }
        self.kernels.forget_storage(&mut self.gpu, storage);
        self.buffers.release(&mut self.gpu, storage);
        self.textures.release(&mut self.gpu, storage);
    }

    fn release_instance(&mut self, instance: InstanceKey) {
        self.kernels.release(&mut self.gpu, instance);
    }

    fn release_program(&mut self, program: &Executable) {
        if let Some(pipeline) = program.downcast_ref::<programs::Pipeline>() {
            pipeline.free(&mut self.gpu);
        }
    }

    fn clear(
        &mut self,
        storage: StorageId,
        range: Range<usize>,
        pattern: Pattern,
    ) -> Result<(), Fault> {
        self.prepare_write(storage)?;
        match self.textures.all.get(&storage) {
            Some(texture) => texture.clear(&mut self.gpu, pattern),
            None => self.gpu.clear(self.buffers[storage].rid, range),
        }
    }

    fn upload(&mut self, to: Place, rows: &[u8]) -> Result<(), Fault> {
        self.prepare_write(to.storage)?;
        if let Some(texture) = self.textures.all.get(&to.storage) {
            return texture.upload(&mut self.gpu, to.region, rows);
        }
        let (rid, offset) = self.buffers.tight_rows(&mut self.gpu, to)?;
        self.gpu.update(rid, offset, rows)?;
        self.buffers.scatter(&mut self.gpu, to)
    }

    fn download(&mut self, from: Place, into: Transfer) -> Result<(), Fault> {
        self.check(from.storage)?;
        if let Some(texture) = self.textures.all.get(&from.storage) {
            self.downloads
                .start_texture(&mut self.gpu, texture, from.region, into)?;
        } else {
            let (rid, offset) = self.buffers.gather(&mut self.gpu, from)?;
            self.downloads.start(
                &mut self.gpu,
                rid,
                offset..offset + from.region.size(),
                downloads::delivery_to(into),
            )?;
        }
        while self.gpu.is_local() && self.downloads.has_backlog() {
            self.sync();
            self.downloads.advance(&mut self.gpu, None);
        }
        Ok(())
    }

    fn download_live(
        &mut self,
        from: Place,
        live: compute_nodes_runtime::LiveRange,
        into: Transfer,
    ) -> Result<(), Fault> {
        self.check(from.storage)?;
        self.check(live.counter)?;
        let (rid, offset) = self.buffers.gather(&mut self.gpu, from)?;
        self.live_reads.start(
            (&mut self.gpu, &mut self.downloads),
            (rid, offset..offset + from.region.size(), from.region.width),
            (self.buffers[live.counter].rid, live),
            into,
        )
    }

    fn copy(&mut self, from: Place, to: Place) -> Result<(), Fault> {
        self.check(from.storage)?;
        self.prepare_write(to.storage)?;
        if let Some(texture) = self.textures.all.get(&from.storage) {
            return texture.copy_to(&mut self.gpu, &self.textures.all[&to.storage]);
        }
        let source = self.buffers.gather(&mut self.gpu, from)?;
        let target = self.buffers.tight_rows(&mut self.gpu, to)?;
        self.gpu.copy(source, target, from.region.size())?;
        self.buffers.scatter(&mut self.gpu, to)
    }

    #[inline]
    fn dispatch(&mut self, dispatch: &Dispatch, piece: &Piece, _: ShouldStop) -> Result<(), Fault> {
        if !self.borrowed.is_empty() {
            dispatch
                .storages()
                .try_for_each(|storage| self.check(storage))?;
        }
        if !self.downloads.snapshots.is_empty() {
            dispatch
                .stored()?
                .try_for_each(|storage| self.prepare_write(storage))?;
        }
        if !dispatch
            .launch
            .compiled()?
            .executable
            .is::<programs::Pipeline>()
        {
            return self.dispatch_on_cpu(dispatch, piece);
        }
        if let Some(local) = &mut self.local {
            local.before_dispatch(&mut self.gpu, &mut self.timestamps, piece)?;
        }
        self.kernels.dispatch(
            &mut self.gpu,
            (&self.buffers, &self.downloads.snapshots),
            &mut self.textures,
            dispatch,
            piece,
        )?;
        // Only now, since the dispatch may change the very count that it goes by.
        if !self.kernels.plans.is_empty() {
            (dispatch.stored()?).for_each(|storage| self.kernels.plans.outdate(storage));
        }
        match dispatch.bindings.last() {
            Some(Binding::Level(storage, level)) => {
                self.textures.all[storage].take_level(&mut self.gpu, *level)
            }
            _ => Ok(()),
        }
    }

    fn can_split(&self, dispatch: &Dispatch) -> bool {
        dispatch
            .launch
            .compiled()
            .is_ok_and(|compiled| compiled.code.rewritten().is_ok())
    }

    fn timestamp(&mut self, stamp: Stamp) {
        if self.gpu.is_local() && self.timestamps.is_full() {
            self.sync();
        }
        self.timestamps.capture(&mut self.gpu.rd, stamp);
    }
}

fn main_device() -> Option<Gd<RenderingDevice>> {
    RenderingServer::singleton().get_rendering_device()
}

/// The main device's limits, or why there is no GPU.
pub fn limits() -> Result<Limits, String> {
    let rd = main_device().ok_or(
        "there is no RenderingDevice, as with --headless or the Compatibility renderer; \
        use the Forward+ or Mobile renderer",
    )?;
    Ok(limits_of(&rd))
}

fn limits_of(rd: &RenderingDevice) -> Limits {
    let get = |limit| rd.limit_get(limit).min(i32::MAX as u64) as u32;
    // Direct3D 12 answers 2^30 for what it does not know, and the other drivers 0.
    let known = |limit| Some(get(limit)).filter(|n| (1..1 << 30).contains(n));
    // An older engine may log an error for this one. Nearly every GPU has 32 KiB.
    let shared_bytes =
        (engine_version() >= 0x04_06_00).then(|| known(Limit::MAX_COMPUTE_SHARED_MEMORY_SIZE));
    Limits {
        max_groups: [
            Limit::MAX_COMPUTE_WORKGROUP_COUNT_X,
            Limit::MAX_COMPUTE_WORKGROUP_COUNT_Y,
            Limit::MAX_COMPUTE_WORKGROUP_COUNT_Z,
        ]
        .map(get),
        max_local_size: [
            Limit::MAX_COMPUTE_WORKGROUP_SIZE_X,
            Limit::MAX_COMPUTE_WORKGROUP_SIZE_Y,
            Limit::MAX_COMPUTE_WORKGROUP_SIZE_Z,
        ]
        .map(get),
        max_invocations: known(Limit::MAX_COMPUTE_WORKGROUP_INVOCATIONS).unwrap_or(1024),
        max_shared_bytes: shared_bytes.flatten().unwrap_or(32768).into(),
        max_storage_buffers: known(Limit::MAX_STORAGE_BUFFERS_PER_SHADER_STAGE).unwrap_or(u32::MAX),
        max_storage_images: known(Limit::MAX_STORAGE_IMAGES_PER_SHADER_STAGE).unwrap_or(u32::MAX),
        max_uniform_bytes: get(Limit::MAX_UNIFORM_BUFFER_SIZE) as usize,
        max_texture_size: get(Limit::MAX_TEXTURE_SIZE_2D),
        max_texture_size_3d: get(Limit::MAX_TEXTURE_SIZE_3D),
        max_texture_layers: get(Limit::MAX_TEXTURE_ARRAY_LAYERS),
        storage_formats: TexelFormat::all()
            .filter(|format| textures::can_store(rd, *format))
            .map(TexelFormat::bit)
            .sum(),
        // The engine's own arrays end at 16.
        max_sets: get(Limit::MAX_BOUND_UNIFORM_SETS).min(16),
    }
}

/// How many frames a read from the main device takes.
pub fn frame_delay() -> u32 {
    main_device().map_or(2, |rd| rd.get_frame_delay())
}
