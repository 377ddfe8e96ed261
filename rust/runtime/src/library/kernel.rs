//! The passes that go round a user's kernel: for its log, for the counters that it writes, and for
//! the MultiMeshes that it fills.

use std::sync::Arc;

use super::tail::{NewElements, Tail};
use super::{Recipe, linear};
use crate::{
    Fault, KernelCall, Lane, Operation, Populations, ProgramSource, ResourceId, Shapes, kernels,
};

/// How many of a MultiMesh's instances are shown.
#[derive(Clone, Copy)]
pub enum Shown {
    /// As many as this counter says, if there is one, and at most this many.
    Alive(Option<ResourceId>, u32),
    /// Those that the kernel has appended.
    Appended,
}

impl Recipe<'_, '_> {
    /// Binds a log to a shader that prints or asserts, and returns the operation that reads the log.
    pub fn bind_log(&mut self, call: &mut KernelCall) -> Result<Option<Operation>, Fault> {
        let ProgramSource::User(code) = &call.source else {
            return Ok(None);
        };
        let Some(log) = code.log.clone() else {
            return Ok(None);
        };
        let bytes = log.words() as usize * 4;
        let buffer = self.shared_table("log", Arc::new(vec![0; bytes]))?;
        // A failed job must not skip the next dispatch, which has the same log.
        self.overwrite(buffer);
        call.add_port(buffer.into(), bytes, true);
        Ok(Some(Operation::ReadLog(buffer, call.label.clone(), log)))
    }

    /// Adds the call. Afterwards no count that it has written is past its capacity, and the elements
    /// that it has added are in every age and in the followers.
    pub fn add_kernel(&mut self, call: KernelCall) -> Result<(), Fault> {
        let mut outputs = Vec::from_iter(call.outputs());
        outputs.sort();
        outputs.dedup();
        let (mut growing, mut others) = (Vec::new(), Vec::new());
        for &counter in &outputs {
            let Some(limiting) = self.limiting(counter, &outputs) else {
                continue;
            };
            let mut grown = self.preview.counted_by(counter);
            grown.retain(|buffer| outputs.contains(buffer));
            let followers = (grown.iter())
                .filter(|buffer| self.preview.direct_leader(**buffer).is_none())
                .flat_map(|leader| self.preview.followers_of(*leader));
            // Zeroing afterwards saves a dispatch. But what the kernel itself gives a new element must
            // last, and off the main device a cancel can come before the next pass.
            let is_whole = call.placement.lane == Lane::Frame;
            let (after, before): (Vec<_>, Vec<_>) =
                followers.partition(|buffer| is_whole && !outputs.contains(buffer));
            self.zero_coming(limiting, self.all_ages("a follower", before)?, u32::MAX)?;
            // With a history of its own, the counter gives each age its own elements.
            grown.retain(|_| !call.rotating.contains(&counter));
            grown.retain(|id| self.shape(*id).is_ok_and(|shape| shape.history() > 0));
            let ages = self.all_ages("the buffer", grown)?;
            let tail = Tail {
                copied: ages.into_iter().filter(|it| it.age > 0).collect(),
                zeroed: self.all_ages("a follower", after)?,
            };
            if tail.is_empty() {
                others.push(limiting);
            } else {
                let before = self.scratch(&format!("count {}", growing.len()), 1, 1)?;
                self.push(Operation::CopyCount(counter, before.buffer, call.placement));
                growing.push((limiting, tail, NewElements::Since(before.buffer)));
            }
        }
        self.add_call(call);
        self.settle_counts(&others, usize::MAX, 0)?;
        (growing.iter()).try_for_each(|(limiting, tail, new)| self.add_tail(*limiting, tail, *new))
    }

    /// If the buffer is a counter, the one whose room it is cut to: the smallest of the `written` buffers
    /// that it counts, or else the largest that it counts.
    pub(super) fn limiting(
        &self,
        counter: ResourceId,
        written: &[ResourceId],
    ) -> Option<ResourceId> {
        let mut counted = self.preview.counted_by(counter);
        counted.retain(|buffer| self.preview.checked_counter(*buffer).is_ok());
        counted.sort_by_cached_key(|buffer| self.shape(*buffer).map_or(0, |shape| shape.count()));
        let first_written = counted.iter().find(|buffer| written.contains(buffer));
        let limiting = first_written.or(counted.last())?;
        Some(self.preview.leader_of(*limiting))
    }

    fn shown_count(&self, instances: ResourceId) -> ResourceId {
        let shown = self.preview.counter_of(instances);
        shown.expect("it comes with the instances")
    }

    /// Sets how many of a MultiMesh's instances are shown.
    pub fn show_instances(&mut self, instances: ResourceId, count: u32) {
        let count = Arc::new(count.to_le_bytes().into());
        self.push(Operation::Upload(self.shown_count(instances), count));
    }

    /// Hides the instances that are not `shown`. Each has `stride` rows, of which `transform_rows` are its transform.
    pub fn hide_instances(
        &mut self,
        instances: ResourceId,
        [stride, transform_rows]: [u32; 2],
        shown: Shown,
    ) -> Result<(), Fault> {
        let (own, capacity) = (
            self.shown_count(instances),
            self.shape(instances)?.count() as u32,
        );
        let (alive, shown, most) = match shown {
            Shown::Alive(None, most) if most >= capacity => {
                self.show_instances(instances, capacity);
                return Ok(());
            }
            Shown::Alive(None, most) => (self.all(0)?.counter, own, most),
            Shown::Alive(Some(counter), most) => (counter, own, most),
            Shown::Appended => (own, self.scratch("shown", 1, 1)?.buffer, capacity),
        };
        self.add(
            linear(capacity),
            kernels::HideDead {
                alive: alive.into(),
                rows: instances.into(),
                shown: shown.into(),
                stride,
                transform_rows,
                capacity,
                most: most.min(capacity),
            },
        )
    }
}
