//! The graph of queued work. A task waits only for the earlier tasks that it was made to follow,
//! and among a lane's ready tasks the most urgent goes first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use slotmap::SlotMap;
use smallvec::SmallVec;

use super::{Job, JobId, Lane, Placement};
use crate::Command;

slotmap::new_key_type! {
    pub struct TaskId;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TaskKind {
    /// A job's dispatches, which may take long.
    Dispatches,
    /// Moves data for a dispatch, and keeps that dispatch's place in line. So the memory of a
    /// hundred queued jobs is not all taken at once.
    Supply,
    /// Moves or frees data, and goes ahead of dispatches that it does not depend on.
    Brief,
    /// Has no commands, and passes once what it waits for has happened: a compile or an arrival.
    Gate,
}

/// How urgent dispatches are; the greatest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    /// `FRAME` work that has fallen back to the CPU goes ahead of all other work there.
    is_frame: bool,
    pub priority: i32,
    /// `BACKGROUND` work that has fallen back to the CPU gives way to its equals.
    is_foreground: bool,
}

impl Rank {
    /// For a task that is only as urgent as what waits for it.
    pub const LOWEST: Self = Self {
        is_frame: false,
        priority: i32::MIN,
        is_foreground: false,
    };

    #[inline]
    pub fn new(placement: Placement, priority: i32) -> Self {
        let on_cpu = |asked| placement.lane == Lane::Cpu && placement.asked == asked;
        Self {
            is_frame: on_cpu(Lane::Frame),
            priority,
            is_foreground: on_cpu(Lane::Cpu),
        }
    }

    /// The rank of a task of this kind once a task of rank `waiting` waits for it. Dispatches take
    /// on the priority alone: a long background job that one `FRAME` stage reads must not get
    /// ahead of all the others.
    #[inline]
    fn inherit(self, kind: TaskKind, waiting: Self) -> Self {
        let takes_all = kind != TaskKind::Dispatches;
        Self {
            is_frame: self.is_frame || takes_all && waiting.is_frame,
            priority: self.priority.max(waiting.priority),
            is_foreground: self.is_foreground || takes_all && waiting.is_foreground,
        }
    }
}

pub(crate) struct Task {
    pub kind: TaskKind,
    /// For a gate, the lane that it waits for.
    pub lane: Lane,
    pub commands: Vec<Command>,
    pub job: Option<JobId>,
    pub own_rank: Rank,
    /// Its own, with what it inherits from the tasks that wait for it.
    rank: Rank,
    /// Rises with each task. Only the newest is ever added to, so there is no cycle.
    number: u64,
    /// The tasks that it still waits for, and one more while it is held.
    unmet: u32,
    /// Whether it is among its lane's ready tasks.
    is_listed: bool,
    pub before: SmallVec<[TaskId; 2]>,
    pub after: SmallVec<[TaskId; 2]>,
}

/// A task whose commands have been handed to its lane.
pub(crate) struct Started {
    pub job: Option<Arc<Job>>,
    pub commands: Vec<Command>,
}

/// The least is the first.
type Order = (bool, Reverse<Rank>, u64);

impl Task {
    #[inline]
    fn order(&self) -> Order {
        match self.lane {
            // All that is ready goes into the same frame, where only the order of calls matters.
            Lane::Frame => (false, Reverse(Rank::LOWEST), self.number),
            _ => (
                self.kind != TaskKind::Brief,
                Reverse(self.rank),
                self.number,
            ),
        }
    }
}

#[derive(Default)]
pub(crate) struct Tasks {
    all: SlotMap<TaskId, Task>,
    /// A task stays here while it runs, so that a more urgent one can be seen to come before it.
    ready: [BTreeMap<Order, TaskId>; Lane::COUNT],
    /// The gates that have nothing left to wait for.
    pub open_gates: Vec<TaskId>,
    /// The lanes that have been given a ready task since this was last cleared.
    pub woken: [bool; Lane::COUNT],
    pub last_number: u64,
}

impl std::ops::Index<TaskId> for Tasks {
    type Output = Task;

    #[inline]
    fn index(&self, id: TaskId) -> &Task {
        &self.all[id]
    }
}

impl std::ops::IndexMut<TaskId> for Tasks {
    #[inline]
    fn index_mut(&mut self, id: TaskId) -> &mut Task {
        &mut self.all[id]
    }
}

impl Tasks {
    /// A new task, which is held until [`Self::release`].
    #[inline]
    pub fn add(&mut self, kind: TaskKind, lane: Lane, rank: Rank, job: Option<JobId>) -> TaskId {
        self.last_number += 1;
        self.all.insert(Task {
            kind,
            lane,
            commands: Vec::new(),
            job,
            own_rank: rank,
            rank,
            number: self.last_number,
            unmet: 1,
            is_listed: false,
            before: SmallVec::new(),
            after: SmallVec::new(),
        })
    }

    #[inline]
    pub fn get(&self, id: TaskId) -> Option<&Task> {
        self.all.get(id)
    }

    #[inline]
    pub fn is_queued(&self, id: TaskId) -> bool {
        self.all.contains_key(id)
    }

    /// Whether no task has been added after it, so that it may still follow any other.
    #[inline]
    pub fn is_newest(&self, id: TaskId) -> bool {
        self.get(id)
            .is_some_and(|task| task.number == self.last_number)
    }

    /// Makes a task that is held wait for an earlier one, unless that has finished.
    #[inline]
    pub fn follow(&mut self, task: TaskId, earlier: TaskId) {
        let Some(first) = self.all.get_mut(earlier).filter(|_| earlier != task) else {
            return;
        };
        if first.after.last() == Some(&task) {
            return;
        }
        first.after.push(task);
        let (had, kind) = (first.rank, first.kind);
        let second = &mut self.all[task];
        second.before.push(earlier);
        second.unmet += 1;
        let (rank, is_brief) = (second.rank, second.kind == TaskKind::Brief);
        if had.inherit(kind, rank) != had {
            self.raise(earlier, rank);
        }
        if is_brief && kind == TaskKind::Supply {
            self.hurry(earlier);
        }
    }

    /// Keeps a task that has not started from starting, until [`Self::release`], which must come
    /// before the state is unlocked. It stays listed meanwhile, as it is nearly always ready again.
    #[inline]
    pub fn hold(&mut self, id: TaskId) {
        self.all[id].unmet += 1;
    }

    /// Takes away one of the things that a task waits for.
    #[inline]
    pub fn release(&mut self, id: TaskId) {
        let task = &mut self.all[id];
        task.unmet -= 1;
        match (task.unmet, task.kind) {
            (0, TaskKind::Gate) => self.open_gates.push(id),
            (0, _) if !task.is_listed => {
                task.is_listed = true;
                self.ready[task.lane as usize].insert(task.order(), id);
                self.woken[task.lane as usize] = true;
            }
            (1.., _) if task.is_listed => {
                task.is_listed = false;
                self.ready[task.lane as usize].remove(&task.order());
            }
            _ => {}
        }
    }

    /// Removes a ready task, and lets those that follow it go on.
    #[inline]
    pub fn remove(&mut self, id: TaskId) -> Task {
        let task = self.all.remove(id).expect("a task finishes once");
        self.ready[task.lane as usize].remove(&task.order());
        task.after.iter().for_each(|next| self.release(*next));
        task
    }

    /// A lane's ready tasks, the most urgent first.
    #[inline]
    pub fn ready(&self, lane: Lane) -> impl Iterator<Item = TaskId> {
        self.ready[lane as usize].values().copied()
    }

    /// The queued tasks among these, and all that they wait for.
    pub fn with_ancestors(&self, mut pending: Vec<TaskId>) -> impl Iterator<Item = TaskId> {
        let mut seen = std::collections::HashSet::new();
        std::iter::from_fn(move || {
            loop {
                let id = pending.pop()?;
                if let Some(task) = self.get(id).filter(|_| seen.insert(id)) {
                    pending.extend(&task.before);
                    return Some(id);
                }
            }
        })
    }

    pub fn set_priority(&mut self, id: TaskId, priority: i32) {
        let Some(task) = self.all.get_mut(id) else {
            return;
        };
        let was = std::mem::replace(&mut task.own_rank.priority, priority);
        let own = task.own_rank;
        if priority > was {
            return self.raise(id, own);
        }
        self.walk_back(id, |tasks, id| {
            let (task, mut rank) = (&tasks[id], tasks[id].own_rank);
            // It can only fall, so a task with many followers need not look at them all.
            let mut followers = task.after.iter();
            while rank.priority < task.rank.priority
                && let Some(next) = followers.next()
            {
                rank.priority = rank.priority.max(tasks[*next].rank.priority);
            }
            let lowered = Rank {
                priority: rank.priority,
                ..task.rank
            };
            (lowered.priority < task.rank.priority).then_some((task.kind, lowered))
        });
    }

    /// Lets a task of a job that has ended pass as soon as it can. It has nothing slow left to do,
    /// and must not keep its followers or its memory waiting behind other jobs.
    pub fn dismiss(&mut self, id: TaskId) {
        self.set_priority(id, i32::MIN);
        self.walk_back(id, |tasks, other| {
            let Task { kind, rank, .. } = tasks[other];
            let is_hurried =
                kind == TaskKind::Supply || kind == TaskKind::Dispatches && other == id;
            is_hurried.then_some((TaskKind::Brief, rank))
        });
    }

    fn raise(&mut self, id: TaskId, rank: Rank) {
        self.walk_back(id, |tasks, id| {
            let task = &tasks[id];
            let raised = task.rank.inherit(task.kind, rank);
            (raised != task.rank).then_some((task.kind, raised))
        });
    }

    /// A brief task would not be brief if its supplies kept their place in line.
    fn hurry(&mut self, id: TaskId) {
        self.walk_back(id, |tasks, id| {
            (tasks[id].kind == TaskKind::Supply).then_some((TaskKind::Brief, tasks[id].rank))
        });
    }

    /// Gives a task the kind and rank that `change` says, if it says any, and then does the same
    /// for the tasks that it waits for.
    fn walk_back(
        &mut self,
        id: TaskId,
        change: impl Fn(&Self, TaskId) -> Option<(TaskKind, Rank)>,
    ) {
        let mut pending: SmallVec<[TaskId; 8]> = smallvec::smallvec![id];
        while let Some(id) = pending.pop() {
            let Some(changed) = self.get(id).and_then(|_| change(self, id)) else {
                continue;
            };
            let task = &mut self.all[id];
            let ready = &mut self.ready[task.lane as usize];
            let was_ready = ready.remove(&task.order()).is_some();
            (task.kind, task.rank) = changed;
            if was_ready {
                ready.insert(task.order(), id);
            }
            pending.extend(task.before.iter().copied());
        }
    }
}

/// The queued tasks that use one copy of a storage.
#[derive(Default)]
pub(crate) struct Users {
    pub writer: TaskId,
    /// Those since the writer.
    readers: SmallVec<[TaskId; 2]>,
}

impl Users {
    #[inline]
    pub fn read(&mut self, tasks: &mut Tasks, task: TaskId) {
        if self.writer != task && self.readers.last() != Some(&task) {
            tasks.follow(task, self.writer);
            self.add_reader(tasks, task);
        }
    }

    /// Has later writers wait for a task that waits for no earlier one.
    pub fn add_reader(&mut self, tasks: &Tasks, task: TaskId) {
        if self.readers.len() == self.readers.capacity() {
            self.readers.retain(|reader| tasks.is_queued(*reader));
            // Room for as many again, or a nearly full list would be searched at every read.
            self.readers.reserve(self.readers.len());
        }
        self.readers.push(task);
    }

    #[inline]
    pub fn write(&mut self, tasks: &mut Tasks, task: TaskId) {
        if self.writer != task {
            tasks.follow(task, std::mem::replace(&mut self.writer, task));
            self.readers
                .drain(..)
                .for_each(|reader| tasks.follow(task, reader));
        }
    }
}
