//! The passes that go round a user's kernel: for its log, for the counters that it writes, and for
//! the MultiMeshes that it fills.

use std::sync::Arc;

use super::column::{Column, Role};
use super::{Recipe, THREADS, TILE, linear};
use crate::{Fault, KernelCall, Operation, ProgramSource, ResourceId, Shapes, kernels};

/// The workgroups that copy new elements into an older age. Those are few in most runs.
const MOST_TAIL_GROUPS: u32 = 256;

impl Recipe<'_, '_> {
    /// Gives a shader that prints or asserts its last port, and gives what reads that afterwards.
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
    /// that it has added are in every age.
    pub fn add_kernel(&mut self, call: KernelCall) -> Result<(), Fault> {
        let (mut outputs, mut growing) = (Vec::from_iter(call.outputs()), Vec::new());
        outputs.sort();
        outputs.dedup();
        for &buffer in &outputs {
            let counter = self.preview.checked_counter(buffer).ok().flatten();
            if let Some(counter) = counter.filter(|counter| outputs.contains(counter))
                && self.shape(buffer)?.history() > 0
                // With a history of its own, the counter gives each age its own elements.
                && !call.rotating.contains(&counter)
                && let Ok(elements) = self.elements(Role("the buffer", buffer))
            {
                let before = self
                    .scratch(&format!("count {}", growing.len()), 1, 1)?
                    .buffer;
                self.push(Operation::CopyCount(counter, before, call.placement));
                growing.push((elements, counter, before));
            }
        }
        self.add_call(call);
        let others = outputs
            .iter()
            .filter(|id| growing.iter().all(|(_, counter, _)| counter != *id));
        let limiting = Vec::from_iter(others.filter_map(|id| self.limiting(*id, &outputs)));
        self.settle_counts(&limiting, usize::MAX, 0)?;
        for (newest, counter, before) in growing {
            let limiting = self.limiting(counter, &outputs).unwrap_or(newest.buffer);
            self.copy_tail(newest, before, limiting)?;
        }
        Ok(())
    }

    /// Brings the elements from `before` on into every age, and settles the count of `limiting`.
    fn copy_tail(
        &mut self,
        newest: Column,
        before: ResourceId,
        limiting: ResourceId,
    ) -> Result<(), Fault> {
        let Some([counter, tally]) = self.counter_and_tally(limiting)? else {
            return Ok(());
        };
        let capacity = self.live(limiting)?.capacity;
        let groups = (capacity * newest.stride)
            .div_ceil(TILE)
            .clamp(1, MOST_TAIL_GROUPS);
        for older in self.ages(newest)?.into_iter().skip(1) {
            let tail = kernels::Tail {
                counter,
                tally,
                before: before.into(),
                newest: newest.port(),
                older: older.port(),
                elements: newest.place(),
                capacity,
                invocations: groups * THREADS,
            };
            self.add_tallying(groups, tail, &[tally])?;
        }
        Ok(())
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
        first_written.or(counted.last()).copied()
    }

    /// Hides a MultiMesh's instances past a live count and past `most`. They have this many rows
    /// in all, and in their transform.
    pub fn hide_instances(
        &mut self,
        instances: ResourceId,
        [stride, transform_rows]: [u32; 2],
        counter: Option<ResourceId>,
        most: u32,
    ) -> Result<(), Fault> {
        let shown = self
            .preview
            .counter_of(instances)
            .expect("it comes with the instances");
        let capacity = self.shape(instances)?.count() as u32;
        if counter.is_none() && most >= capacity {
            self.push(Operation::Upload(
                shown,
                Arc::new(capacity.to_le_bytes().into()),
            ));
            return Ok(());
        }
        let alive = counter.map_or_else(|| self.all(0).map(|all| all.counter), Ok)?;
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
