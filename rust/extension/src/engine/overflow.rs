//! Grows a MultiMesh that a kernel appends more instances to than it has invocations.

use std::sync::Arc;

use compute_nodes_runtime::{Fault, Job, Part, Reading, Reshape, ResourceId};

use crate::device::runtime;

#[derive(Default)]
pub struct Overflow {
    /// The read of the tally that is on its way, and the capacity when it was made.
    read: Option<(Arc<Job>, Reading, usize)>,
    /// The tally's write count at the last read, and its last value.
    seen: u64,
    tally: u32,
    has_told: bool,
}

impl Overflow {
    /// Gives how many instances were lost, the first time that any were.
    pub fn make_room(&mut self, buffer: ResourceId) -> Result<Option<u32>, Fault> {
        let mut lost = 0;
        if let Some((job, reading, capacity)) = self.read.take_if(|(job, ..)| job.is_done())
            && job.fault().is_none()
        {
            let tally = reading.word()?;
            lost = tally.wrapping_sub(std::mem::replace(&mut self.tally, tally));
            // The losses may be those of many runs.
            let wanted = capacity + (lost as usize).min(capacity.max(1024));
            runtime().change(
                |state| match lost > 0 && wanted > state.buffer(buffer).count {
                    true => state.fit(buffer, &Reshape::Count(wanted)),
                    false => Ok(()),
                },
            )?;
        }
        let state = runtime().look();
        let tally = state.tally_of(buffer).expect("it came with the counter");
        let (writes, capacity) = (state.write_count(tally), state.buffer(buffer).count);
        drop(state);
        if self.read.is_none() && std::mem::replace(&mut self.seen, writes) != writes {
            let (job, reading) = runtime().change(|state| state.submit_read(tally, Part::BYTES))?;
            self.read = Some((job, reading, capacity));
        }
        Ok((lost > 0 && !std::mem::replace(&mut self.has_told, true)).then_some(lost))
    }
}
