//! The commands of a job that are no dispatch: work on the host, and copies on a lane.

use super::Slot;
use crate::data::Region;
use crate::schedule::TaskId;
use crate::{
    Command, Coverage, Encoder, Fault, HostCommand, HostWork, Lane, Place, Placement, Reshape,
    ResourceId,
};

impl Encoder<'_> {
    /// Has the CPU's worker replace a range of `output` with what `work` makes of `inputs`. Unless
    /// that is all of it, only that range goes to the placement's lane.
    pub fn run_on_host(
        &mut self,
        placement: Placement,
        inputs: &[ResourceId],
        (output, range): (ResourceId, Region),
        work: HostWork,
    ) -> Result<(), Fault> {
        if range.size() < self.state.byte_size(output) {
            let part = self.state.new_buffer("a part of a result");
            self.state.mark_temporary(part.id());
            (self.state).fit(part.id(), &Reshape::Untyped(range.size(), 0))?;
            self.run_on_host(placement, inputs, (part.id(), range), work)?;
            self.copy_start(placement, part.id(), (output, range));
            return Ok(());
        }
        let lane = Lane::Cpu;
        let (task, inputs, output) =
            self.take_places(Placement { lane, ..placement }, inputs, (output, true));
        self.state.jobs[self.job.id].lanes[lane as usize].1 += 1;
        let command = HostCommand {
            inputs,
            outputs: vec![output],
            work,
        };
        self.state.push(task, Command::Host(Box::new(command)));
        Ok(())
    }

    /// Copies the first bytes of one buffer into a range of another.
    pub(super) fn copy_start(
        &mut self,
        placement: Placement,
        source: ResourceId,
        (target, region): (ResourceId, Region),
    ) {
        let is_whole = region.size() == self.state.byte_size(target);
        let (task, from, to) = self.take_places(placement, &[source], (target, is_whole));
        let copy = Command::Copy {
            from: Place {
                region: Region::range(0, region.size()),
                ..from[0]
            },
            to: Place { region, ..to },
            coverage: [Coverage::Part, Coverage::Whole][usize::from(is_whole)],
        };
        self.state.push(task, copy);
    }

    /// Brings a command's resources to its lane, and gives its task and their places.
    fn take_places(
        &mut self,
        placement: Placement,
        inputs: &[ResourceId],
        (output, overwrites): (ResourceId, bool),
    ) -> (TaskId, Vec<Place>, Place) {
        for &id in inputs.iter().chain([&output]) {
            let storage = self.state.newest(id);
            self.state.scheduler.require(storage, placement.lane);
        }
        let task = self.task_for(placement);
        let mut place = |id: ResourceId, stores: bool| {
            let slot = Slot {
                loads: !(stores && overwrites),
                overwrites: stores && overwrites,
                ..Slot::of(id.into(), stores)
            };
            let storage = self.take(task, placement.lane, &slot, (id, 0));
            self.state.whole(storage)
        };
        let inputs = inputs.iter().map(|id| place(*id, false)).collect();
        (task, inputs, place(output, true))
    }
}
