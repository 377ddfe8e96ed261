//! The way of a task from its queue to its end. The scheduler knows storages, but no resource.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use slotmap::SlotMap;

use super::continuation::Continuations;
use super::printing::Logs;
use super::residency::Storage;
use super::tasks::{Tasks, Users};
use super::{JobId, Lane, Limits, QueuedJob, Rank, Runtime, Started, TaskId, TaskKind, Traffic};
use crate::{Command, Fault, Helper, JobError, Program, StorageId};

pub const MAX_JOBS: usize = 1 << 18;
pub const MAX_COMMANDS: u64 = 1 << 20;
pub const MAX_QUEUED_BYTES: u64 = 1 << 31;

crate::causes! {
    BusyError {
        Busy {
            #[error("{MAX_JOBS} jobs are unfinished, which is the limit; wait for some of them first")]
            Jobs,
            #[error("{0} commands would be unfinished, past the limit of {MAX_COMMANDS}; wait for some jobs, or use fewer iterations")]
            Commands(u64),
            #[error("{0} bytes are on their way to or from a device or wait to be released, past the limit of {MAX_QUEUED_BYTES}; wait for some jobs first")]
            Bytes(u64),
        }
    }
}

/// The tasks that a lane has recorded and its device has not finished. A task's ticket is its
/// number among those that the lane has recorded, from 1.
#[derive(Default)]
pub(super) struct InFlight {
    pub completed: u64,
    /// From the ticket after `completed` on, each task's job and its number of commands.
    pub tasks: VecDeque<(Option<JobId>, u32)>,
}

pub struct Scheduler {
    pub(crate) runtime: Weak<Runtime>,
    /// Each lane's limits, or why it cannot run.
    pub(crate) devices: Arc<Devices>,
    pub(crate) storages: SlotMap<StorageId, Storage>,
    pub(crate) tasks: Tasks,
    pub(crate) jobs: SlotMap<JobId, QueuedJob>,
    pub(super) in_flight: [InFlight; Lane::COUNT],
    /// The gate of each program that tasks are waiting for, by the program's id.
    pub(super) compiling: HashMap<u64, (TaskId, Arc<Program>)>,
    /// Raw RIDs may alias, so all the work on them keeps its order.
    pub(crate) native_users: Users,
    pub(super) continuations: Continuations,
    pub(crate) logs: Logs,
    pub(crate) jobs_in_flight: usize,
    pub(crate) unfinished_commands: u64,
    pub(crate) commands_issued: u64,
    /// Rises with each job and each change to a resource.
    pub(crate) calls: u64,
    /// Whether a thread that waits may have something new to see.
    pub(super) has_progressed: bool,
    /// Once it is stopped it takes no new work, and once it is closed the workers leave.
    pub(crate) is_stopped: bool,
    pub(super) is_closed: bool,
    pub(crate) traffic: Arc<Traffic>,
}

pub struct Devices(pub [Result<Limits, String>; Lane::COUNT]);

impl Devices {
    pub fn limits(&self, lane: Lane) -> Result<&Limits, Fault> {
        let device = self.0[lane as usize].as_ref();
        device.map_err(|reason| Fault::from(JobError::NoLane(reason.clone())))
    }
}

impl Scheduler {
    pub(crate) fn new(runtime: Weak<Runtime>, devices: Arc<Devices>) -> Self {
        Self {
            runtime,
            devices,
            storages: SlotMap::default(),
            tasks: Tasks::default(),
            jobs: SlotMap::default(),
            in_flight: Default::default(),
            compiling: HashMap::new(),
            native_users: Users::default(),
            continuations: Continuations::default(),
            logs: Logs::default(),
            jobs_in_flight: 0,
            unfinished_commands: 0,
            commands_issued: 0,
            calls: 0,
            has_progressed: false,
            is_stopped: false,
            is_closed: false,
            traffic: Arc::default(),
        }
    }

    /// Rises whenever a call gives a lane something to do.
    pub fn commands_issued(&self) -> u64 {
        self.commands_issued
    }

    pub fn jobs_in_flight(&self) -> usize {
        self.jobs_in_flight
    }

    #[inline]
    pub(super) fn check_running(&self) -> Result<(), Fault> {
        match self.is_stopped {
            true => Err(JobError::Quitting.into()),
            false => Ok(()),
        }
    }

    /// Refuses `commands` more if the queues are full.
    #[inline]
    pub(crate) fn admit(&self, commands: u64) -> Result<(), Fault> {
        self.check_running()?;
        let commands = self.unfinished_commands.saturating_add(commands);
        if commands > MAX_COMMANDS {
            return Err(BusyError::Commands(commands).into());
        }
        match self.traffic.queued.load(Relaxed) {
            bytes if bytes > MAX_QUEUED_BYTES => Err(BusyError::Bytes(bytes).into()),
            _ => Ok(()),
        }
    }

    /// Refuses a job of about this many commands if the queues are full.
    #[inline]
    pub fn admit_job(&self, commands: u64) -> Result<(), Fault> {
        match self.jobs_in_flight {
            MAX_JOBS.. => Err(BusyError::Jobs.into()),
            _ => self.admit(commands),
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, task: TaskId, command: Command) {
        self.unfinished_commands += 1;
        self.commands_issued += 1;
        self.tasks[task].commands.push(command);
    }

    /// The gate that passes when a program has been compiled; none if it has been.
    #[inline]
    pub(crate) fn gate_of(&mut self, program: &Arc<Program>) -> TaskId {
        if !program.is_pending() {
            return TaskId::default();
        }
        let entry = self.compiling.entry(program.id).or_insert_with(|| {
            let gate = self
                .tasks
                .add(TaskKind::Gate, Lane::Cpu, Rank::LOWEST, None);
            (gate, program.clone())
        });
        entry.0
    }

    /// The gate of a kernel that the lane's executor needs for itself.
    pub(crate) fn helper_gate(&mut self, lane: Lane, helper: Helper) -> TaskId {
        match self.runtime.upgrade().filter(|_| lane != Lane::Cpu) {
            Some(runtime) => self.gate_of(runtime.helper(lane, helper)),
            None => TaskId::default(),
        }
    }

    /// Lets the tasks that wait for a program go on. If it has failed, their jobs end before any
    /// of their other dispatches has run.
    pub(crate) fn finish_compiling(&mut self, program: &Arc<Program>) {
        let Some((gate, _)) = self.compiling.remove(&program.id) else {
            return;
        };
        for task in self.tasks[gate].after.clone() {
            let Some(task) = self.tasks.get(task) else {
                continue;
            };
            let (Some(fault), Some(job)) = (program.fault(), task.job) else {
                continue;
            };
            let label = task.commands.iter().find_map(|command| match command {
                Command::Dispatch(dispatch)
                    if dispatch.launch.instance.program.id == program.id =>
                {
                    Some(&dispatch.launch.label)
                }
                _ => None,
            });
            let fault = fault.clone().at(label.unwrap_or(&program.label));
            self.abort(&self.jobs[job].job.clone(), fault);
        }
        self.tasks.release(gate);
        self.has_progressed = true;
        self.pass_gates();
    }

    /// Hands a ready task's commands to its lane. It stays in the graph until [`Self::retire`].
    #[inline]
    pub(crate) fn start(&mut self, id: TaskId) -> Started {
        let task = &mut self.tasks[id];
        Started {
            job: task.job.map(|job| self.jobs[job].job.clone()),
            commands: std::mem::take(&mut task.commands),
        }
    }

    /// Notes that a task's commands are with the executor, which keeps their order from here on.
    /// Gives its ticket.
    #[inline]
    pub(crate) fn retire(&mut self, id: TaskId, commands: usize) -> u64 {
        let task = self.tasks.remove(id);
        let in_flight = &mut self.in_flight[task.lane as usize];
        in_flight.tasks.push_back((task.job, commands as u32));
        let ticket = in_flight.completed + in_flight.tasks.len() as u64;
        self.pass_gates();
        ticket
    }

    /// Notes that a lane has finished its tasks up to `ticket`.
    pub(crate) fn complete(&mut self, lane: Lane, ticket: u64) {
        while self.in_flight[lane as usize].completed < ticket {
            let in_flight = &mut self.in_flight[lane as usize];
            let (job, commands) = in_flight.tasks.pop_front().expect("it has that ticket");
            in_flight.completed += 1;
            self.unfinished_commands -= u64::from(commands);
            job.into_iter().for_each(|job| self.finish_part(job));
        }
        self.has_progressed = true;
        self.collect_arrivals();
    }

    pub(super) fn collect_arrivals(&mut self) {
        let arrivals = std::mem::take(&mut *self.traffic.arrivals.lock());
        arrivals
            .into_iter()
            .for_each(|gate| self.tasks.release(gate));
        self.pass_gates();
    }

    #[inline]
    pub(crate) fn pass_gates(&mut self) {
        while let Some(gate) = self.tasks.open_gates.pop() {
            if let Some(job) = self.tasks.remove(gate).job {
                self.start_continuation(gate);
                self.receive_log(gate);
                self.finish_part(job);
            }
        }
    }

    /// Whether the main device holds work, or could be given some.
    pub(crate) fn is_frame_busy(&self) -> bool {
        self.tasks.ready(Lane::Frame).next().is_some()
            || !self.in_flight[Lane::Frame as usize].tasks.is_empty()
    }

    pub(super) fn stop(&mut self) {
        self.is_stopped = true;
        for job in self.jobs.keys().collect::<Vec<_>>() {
            let fault = Fault::from(JobError::CancelledByQuit);
            self.end(job, Some(fault));
        }
        self.has_progressed = true;
    }
}
