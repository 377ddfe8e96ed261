//! Finds a device on which `barrier()` gives wrong results, and runs on the CPU what was queued for it.
//!
//! That is reported of Intel's under Direct3D 12 before Godot 4.7 (godotengine/godot#116053), and most
//! of the library rests on barriers.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use compute_nodes_cpu::CpuExecutor;
use compute_nodes_runtime::data::Region;
use compute_nodes_runtime::library::KnownScan;
use compute_nodes_runtime::{
    Count, Dispatch, Executor, Fault, Piece, Place, StorageSpec, Transfer,
};
use godot::classes::RenderingDevice;
use godot::classes::rendering_device::UniformType;
use godot::prelude::*;

use super::error::DeviceError;
use super::gpu::uniform;
use super::{Device, background, programs, runtime};

/// The first call makes a device and waits for it, so this is for the compile threads.
pub fn are_broken() -> bool {
    static ARE_BROKEN: OnceLock<bool> = OnceLock::new();
    *ARE_BROKEN.get_or_init(|| {
        // Only the render thread may record on the main device. One that cannot be tried is trusted.
        let Some(mut rd) = background::create_device() else {
            return false;
        };
        let is_wrong = KnownScan::new().is_ok_and(|scan| scans_wrongly(&mut rd, &scan));
        if is_wrong {
            runtime().give_up_barriers(format!(
                "barrier() gives wrong results on {}, so the library's stages and kernels with barriers run \
                on the CPU. A newer Godot, a newer driver or the Vulkan driver may mend that",
                rd.get_device_name()
            ));
        }
        rd.free();
        is_wrong
    })
}

fn scans_wrongly(rd: &mut Gd<RenderingDevice>, scan: &KnownScan) -> bool {
    let shader = programs::create_shader(rd, scan.code.as_it_is(), "Compute Nodes known scan");
    if !shader.is_valid() {
        return false;
    }
    let buffers = Vec::from_iter(scan.ports.iter().map(|(_, words)| {
        let bytes = PackedByteArray::from(bytemuck::cast_slice::<_, u8>(words));
        rd.storage_buffer_create_ex(bytes.len() as u32)
            .data(&bytes)
            .done()
    }));
    let bindings = scan.ports.iter().zip(&buffers);
    let uniforms = bindings
        .map(|((binding, _), buffer)| uniform(UniformType::STORAGE_BUFFER, *binding, &[*buffer]));
    let set = rd.uniform_set_create(&uniforms.collect(), shader, 0);
    let pipeline = rd.compute_pipeline_create(shader);
    let is_wrong = set.is_valid() && pipeline.is_valid() && {
        let (list, size) = (rd.compute_list_begin(), programs::push_size(&scan.code));
        rd.compute_list_bind_compute_pipeline(list, pipeline);
        rd.compute_list_bind_uniform_set(list, set, 0);
        rd.compute_list_set_push_constant(list, &scan.push_constants[..size].into(), size as u32);
        rd.compute_list_dispatch(list, scan.groups, 1, 1);
        rd.compute_list_end();
        let sums = rd.buffer_get_data(buffers[scan.output]);
        sums.as_slice() != bytemuck::cast_slice::<_, u8>(&scan.expected)
    };
    buffers
        .into_iter()
        .chain([shader])
        .for_each(|rid| rd.free_rid(rid));
    is_wrong
}

impl Device {
    /// For a program that was compiled for the CPU after its run had been planned for this device. It
    /// waits for the device, but later runs are planned for the CPU.
    pub(super) fn dispatch_on_cpu(
        &mut self,
        dispatch: &Dispatch,
        piece: &Piece,
    ) -> Result<(), Fault> {
        let (mut cpu, mut piece, mut places) = (CpuExecutor::new(|| 1), *piece, Vec::new());
        for storage in BTreeSet::from_iter(dispatch.storages()) {
            let buffer = self
                .buffers
                .rid(storage)
                .ok_or(DeviceError::BrokenBarriers)?;
            let bytes = self.gpu.rd.buffer_get_data(buffer).to_vec();
            let spec = StorageSpec {
                size: bytes.len(),
                label: "".into(),
                borrowed: None,
                texture: None,
            };
            let place = Place {
                storage,
                region: Region::range(0, bytes.len()),
            };
            cpu.create(storage, &spec)?;
            cpu.upload(place, &bytes)?;
            places.push(place);
            let word = |at: u32| bytemuck::pod_read_unaligned(&bytes[at as usize..][..4]);
            piece = match piece.count {
                Count::Live(counter) if counter == storage => {
                    piece.with_live_count(&dispatch.launch, word(0))?
                }
                Count::Indirect(arguments, at) if arguments == storage => {
                    piece.with_groups(&dispatch.launch, [at, at + 4, at + 8].map(word))
                }
                _ => piece,
            };
        }
        if !piece.groups.contains(&0) {
            cpu.dispatch(dispatch, &piece, &|| false)?;
        }
        let stored = BTreeSet::from_iter(dispatch.stored()?);
        for place in places
            .into_iter()
            .filter(|place| stored.contains(&place.storage))
        {
            let transfer = Transfer::default();
            cpu.download(place, transfer.clone())?;
            self.upload(
                place,
                &transfer
                    .outcome()
                    .expect("the CPU delivers at once")
                    .clone()?,
            )?;
        }
        Ok(())
    }
}
