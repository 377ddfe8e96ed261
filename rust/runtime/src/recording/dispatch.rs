//! Turns a kernel's call into a dispatch, and notes how that uses each resource.

use smallvec::SmallVec;

use super::{Counted, Input, KernelCall, Operation, Slot};
use crate::resource::Sharing;
use crate::schedule::{Access, TaskId, TaskKind};
use crate::{
    Binding, Command, Count, Coverage, Dispatch, Encoder, Helper, Lane, Launch, ResourceId,
    Sampler, StorageId,
};

impl Encoder<'_> {
    /// Supplies all of the calls first, so that they go into one task.
    pub(super) fn begin_atomic(&mut self, rest: &[Operation]) {
        let calls = rest.iter().filter_map(|operation| match operation {
            Operation::Call(call) => Some((call, call.launch.as_ref()?)),
            _ => None,
        });
        calls
            .clone()
            .for_each(|(call, launch)| _ = self.supply(call, launch));
        if let Some((call, _)) = calls.clone().next() {
            let task = self.task_for(call.placement);
            self.state.push(task, Command::Atomic(calls.count()));
        }
    }

    /// Queues what brings a call's resources to its lane, and gives the gates of its programs.
    #[inline]
    fn supply(&mut self, call: &KernelCall, launch: &Launch) -> [TaskId; 2] {
        let (state, lane) = (&mut *self.state, call.placement.lane);
        let mut helper = TaskId::default();
        if let Some(Counted::Live(id) | Counted::Indirect(id, _)) = call.counted {
            state.scheduler.require(state.newest(id), lane);
            helper = state.helper_gate(lane, Helper::Count);
        }
        for &id in &call.rotating {
            state.scheduler.require(state.newest(id), lane);
        }
        for slot in &call.slots {
            let Some((id, age)) = slot.input.resource() else {
                continue;
            };
            let ages = &state.resources[id].ages;
            let age = match call.rotating.contains(&id) {
                true => (age + ages.len() - 1) % ages.len(),
                false => age,
            };
            let storage = ages[age];
            if slot.samples {
                state.refresh_mipmaps(id, age, lane);
            }
            state.require(storage, lane);
        }
        [state.gate_of(&launch.instance.program), helper]
    }

    #[inline]
    pub(super) fn dispatch(&mut self, call: &KernelCall) {
        let Some(launch) = &call.launch else {
            return;
        };
        let gates = self.supply(call, launch);
        let (task, lane) = (self.task_for(call.placement), call.placement.lane);
        gates
            .into_iter()
            .for_each(|gate| self.state.tasks.follow(task, gate));
        self.state.jobs[self.job.id].lanes[lane as usize].1 += 1;
        self.job.add_work(launch.geometry.work());

        // Before rotating: the count belongs to the state that the dispatch reads.
        let count = match call.counted {
            None => Count::Fixed,
            Some(Counted::Live(counter)) => Count::Live(self.read_on_lane(task, counter)),
            Some(Counted::Indirect(buffer, offset)) => {
                Count::Indirect(self.read_on_lane(task, buffer), offset)
            }
        };
        let mut rotated = Vec::new();
        for &id in &call.rotating {
            let last = self.state.newest(id);
            self.state.scheduler.access(task, last, self.reading());
            self.state.resources[id].ages.rotate_right(1);
            let (from, to) = (self.state.whole(last), self.state.newest(id));
            rotated.push((from, to));
            if !call.replaced.contains(&id) {
                self.state.note_read(self.job.id, last);
                self.state.forget_lineage(to);
                self.state.access(task, to, Access::Write);
                let (to, coverage) = (self.state.whole(to), Coverage::Whole);
                self.state.push(task, Command::Copy { from, to, coverage });
            }
        }
        let mut bindings = SmallVec::new();
        for slot in &call.slots {
            bindings.push(self.bind(task, lane, slot));
        }
        let dispatch = Dispatch {
            launch: launch.clone(),
            bindings,
            count,
            push_constants: call.push_constants,
            blocks: call.blocks.clone(),
            rotated,
        };
        self.state.push(task, Command::Dispatch(dispatch));
        // An effect dispatches in every frame by itself, which must not look like new work to the editor.
        self.state.commands_issued -= u64::from(self.options.is_immediate);
        self.state.frame_dispatches += u32::from(lane == Lane::Frame);
    }

    #[inline]
    fn reading(&self) -> Access {
        if self.options.is_immediate {
            Access::Peek
        } else {
            Access::Read
        }
    }

    fn read_on_lane(&mut self, task: TaskId, id: ResourceId) -> StorageId {
        let storage = self.read_newest(id);
        self.state.scheduler.access(task, storage, self.reading());
        storage
    }

    #[inline]
    fn bind(&mut self, task: TaskId, lane: Lane, slot: &Slot) -> Binding {
        let default = Sampler::default();
        match slot.input {
            Input::Parameters => Binding::Parameters,
            Input::Buffer(id, age) => Binding::Storage(self.take(task, lane, slot, (id, age))),
            Input::Texture(id, age, sampling) => {
                let storage = self.take(task, lane, slot, (id, age));
                if slot.stores {
                    self.state.outdate_mipmaps(storage);
                    self.state.forget_noise(id);
                }
                Binding::Texture(storage, sampling.over(self.state.texture_mut(id).sampler))
            }
            Input::Level(id, age, level) => {
                Binding::Level(self.take(task, lane, slot, (id, age)), level)
            }
            Input::Sampler(texture, sampling) => Binding::Sampler(
                sampling.over(texture.map_or(default, |id| self.state.texture_mut(id).sampler)),
            ),
            Input::NativeBuffer(native) => {
                self.take_native(task, slot);
                Binding::Native(native)
            }
            Input::NativeTexture(native, sampling) => {
                self.take_native(task, slot);
                Binding::NativeTexture(native, sampling.over(default))
            }
            Input::EngineTexture(native, sampling) => {
                // Its owner may change it as soon as this call returns.
                self.state.handover.is_due = true;
                Binding::EngineTexture(native, sampling.over(default))
            }
        }
    }

    #[inline]
    pub(super) fn take(
        &mut self,
        task: TaskId,
        lane: Lane,
        slot: &Slot,
        (id, age): (ResourceId, usize),
    ) -> StorageId {
        self.note_shared(id);
        let (reading, state) = (self.reading(), &mut *self.state);
        let resource = &mut state.resources[id];
        let storage = resource.ages[age];
        resource.writes += u64::from(slot.stores);
        if slot.stores
            && self.kind == TaskKind::Dispatches
            && let Some(presentation) = &resource.presentation
        {
            presentation.note_write(
                &mut state.scheduler.jobs[self.job.id].presented,
                resource.writes,
            );
        }
        if resource.sharing != Sharing::Private && state.handover.tasks.last() != Some(&task) {
            state.handover.tasks.push(task);
        }
        if slot.loads && !self.options.is_immediate {
            state.note_read(self.job.id, storage);
        }
        if slot.stores {
            state.access(task, storage, Access::Write);
            state.mark_written(storage, lane);
            if !self.options.is_immediate {
                state.note_write(self.job.id, lane, storage, slot.overwrites);
            }
        } else {
            state.access(task, storage, reading);
        }
        storage
    }

    /// Someone else's object may be read, changed or freed as soon as this call returns.
    fn take_native(&mut self, task: TaskId, slot: &Slot) {
        let state = &mut *self.state;
        match (self.options.is_immediate, slot.stores) {
            (true, _) => return,
            (false, true) => state
                .scheduler
                .native_users
                .write(&mut state.scheduler.tasks, task),
            (false, false) => state
                .scheduler
                .native_users
                .read(&mut state.scheduler.tasks, task),
        }
        state.handover.is_due = true;
        state.handover.tasks.push(task);
    }
}
