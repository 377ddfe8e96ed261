//! Orders our commands on the main device after the frames that may still be running.
//!
//! The engine puts a barrier only where a buffer's use changes, so a kernel that writes the same
//! buffer in every frame gets none. But its barriers cover all memory, and it moves commands that
//! wait for nothing to the front. So a dispatch and a copy between tiny buffers, which swap
//! roles each time, force a barrier that covers every buffer.

use compute_nodes_runtime::{Fault, Helper};
use godot::classes::Engine;
use godot::prelude::*;

use super::gpu::Gpu;
use super::plans::PLAN_BYTES;

/// Its RIDs are held for no node or job, so the statistics leave them out.
pub struct Barrier {
    /// The source and the target of a copy.
    copied: [Rid; 2],
    /// The same for a dispatch, and its set either way round.
    computed: [Rid; 2],
    sets: Option<[Rid; 2]>,
    /// The frame in which it was last recorded.
    frame: Option<u64>,
}

impl Barrier {
    pub fn new(gpu: &mut Gpu) -> Self {
        // This starts the helper's compile, beside that of the first kernel.
        _ = gpu.helper(Helper::Count);
        let mut pair = || [(); 2].map(|()| gpu.rd.storage_buffer_create(PLAN_BYTES as u32));
        Self {
            copied: pair(),
            computed: pair(),
            sets: None,
            frame: None,
        }
    }

    /// It fails while the helper is being compiled.
    pub fn record(&mut self, gpu: &mut Gpu) -> Result<(), Fault> {
        let sets = match &mut self.sets {
            Some(sets) => sets,
            empty => {
                let [first, second] = self.computed;
                let mut set = |pair| {
                    let set = gpu.create_helper_set(Helper::Count, pair);
                    set.inspect(|_| Gpu::uncount(0))
                };
                empty.insert([set([first, second])?, set([second, first])?])
            }
        };
        self.frame = Some(Engine::singleton().get_process_frames());
        sets.reverse();
        self.copied.reverse();
        gpu.run_helper(Helper::Count, sets[0], &[0; 10], 1)?;
        gpu.copy((self.copied[0], 0), (self.copied[1], 0), 4)
    }

    /// For commands outside a batch, such as the copy into a texture or MultiMesh that nothing draws.
    pub fn record_once_a_frame(&mut self, gpu: &mut Gpu) -> Result<(), Fault> {
        match self.frame == Some(Engine::singleton().get_process_frames()) {
            true => Ok(()),
            false => self.record(gpu),
        }
    }

    /// The sets go with their buffers.
    pub fn free(self, gpu: &mut Gpu) {
        for buffer in self.copied.into_iter().chain(self.computed) {
            gpu.rd.free_rid(buffer);
        }
    }
}
