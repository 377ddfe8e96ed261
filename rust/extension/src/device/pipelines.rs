//! Compiled shaders, shared by the kernels that run the same bytecode.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use compute_nodes_runtime::{Bytecode, Fault, Launch};

use super::gpu::{Gpu, Pipeline};

/// By the bytecode's address and whether it has a guard, with the number of its holders.
#[derive(Default)]
pub struct Pipelines(HashMap<(usize, bool), (Pipeline, usize)>);

impl Pipelines {
    /// The caller must keep the bytecode alive until it releases the pipeline.
    pub fn acquire(
        &mut self,
        gpu: &mut Gpu,
        launch: &Launch,
        guard: bool,
    ) -> Result<Pipeline, Fault> {
        let code = &launch.program.code;
        let (pipeline, holders) = match self.0.entry((Arc::as_ptr(code).addr(), guard)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let pipeline =
                    gpu.compile(&code.for_gpu(guard), code.interface(), &launch.label)?;
                pipeline.count();
                new.insert((pipeline, 0))
            }
        };
        *holders += 1;
        Ok(*pipeline)
    }

    pub fn release(&mut self, gpu: &mut Gpu, code: &Arc<Bytecode>, guard: bool) {
        if let Entry::Occupied(mut held) = self.0.entry((Arc::as_ptr(code).addr(), guard)) {
            held.get_mut().1 -= 1;
            if held.get().1 == 0 {
                gpu.free_pipeline(held.remove().0);
            }
        }
    }
}
