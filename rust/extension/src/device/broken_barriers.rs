//! Runs on the CPU what was queued for a device on which `barrier()` gives wrong results.

use std::collections::BTreeSet;

use compute_nodes_cpu::CpuExecutor;
use compute_nodes_runtime::data::Region;
use compute_nodes_runtime::{
    Count, Dispatch, Executor, Fault, Piece, Place, StorageSpec, Transfer,
};

use super::Device;
use super::error::DeviceError;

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
