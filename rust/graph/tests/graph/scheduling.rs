//! Call order is effect order: random work on three lanes gives what plain vectors give, whatever
//! its priorities and whichever lanes or compiles are slow.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use compute_nodes_runtime::data::Data;
use compute_nodes_runtime::{Fault, Flush, Job, Lane, Part, Platform, Reading, ResourceId};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::memory::{Brake, Machine, Pair, step};
use crate::seeded;

const BUFFERS: usize = 3;

/// Something to do to a buffer.
#[derive(Clone, Debug)]
enum Call {
    Write(usize, Vec<Pair>),
    WriteField(usize, Vec<i32>),
    SetData(Vec<Pair>),
    Resize(usize),
    SetHistory(usize),
    SetCounter(Option<usize>),
    Clear,
    Swap,
    CopyFrom(usize),
    Lend,
    Dispatch {
        lane: Lane,
        source: usize,
        age: usize,
        amount: u32,
        priority: i32,
    },
    /// Changes the priority of the job that was started this many jobs ago.
    Hurry(usize, i32),
    Hold(Lane),
    Release(Brake),
    Read {
        first: usize,
        field: bool,
        wait: bool,
    },
    Tick {
        drain: bool,
    },
}

fn calls() -> impl Strategy<Value = Call> {
    let pairs = || vec([0..13_u32, 0..251_u32], 0..10);
    let dispatch = (
        select(&Lane::ALL[..]),
        0..BUFFERS,
        select(&[0, 0, 1][..]),
        0..13_u32,
        -2..3,
    );
    let workers = || select(&[Lane::Background, Lane::Cpu][..]);
    prop_oneof![
        6 => (0..9_usize, pairs()).prop_map(|(first, pairs)| Call::Write(first, pairs)),
        4 => (0..9_usize, vec(0..251, 0..4)).prop_map(|(first, values)| Call::WriteField(first, values)),
        2 => pairs().prop_map(Call::SetData),
        4 => (0..20_usize).prop_map(Call::Resize),
        3 => (0..3_usize).prop_map(Call::SetHistory),
        2 => (0..BUFFERS * 2).prop_map(|index| Call::SetCounter((index < BUFFERS).then_some(index))),
        1 => Just(Call::Clear),
        2 => Just(Call::Swap),
        3 => (0..BUFFERS).prop_map(Call::CopyFrom),
        1 => Just(Call::Lend),
        24 => dispatch.prop_map(|(lane, source, age, amount, priority)| Call::Dispatch { lane, source, age, amount, priority }),
        3 => (0..4_usize, -2..3).prop_map(|(back, priority)| Call::Hurry(back, priority)),
        4 => workers().prop_map(Call::Hold),
        2 => workers().prop_map(|lane| Call::Release(Brake::Lane(lane))),
        1 => Just(Call::Release(Brake::Compiler)),
        12 => (select(&[0, 0, 2][..]), any::<bool>(), prop::bool::weighted(0.2)).prop_map(|(first, field, wait)| Call::Read { first, field, wait }),
        4 => any::<bool>().prop_map(|drain| Call::Tick { drain }),
    ]
}

struct Model {
    /// For each buffer its ages, newest first.
    ages: [Vec<Vec<Pair>>; BUFFERS],
    counters: [Option<usize>; BUFFERS],
    /// For each counter the buffers that it counts, with their leader first.
    counted: [Vec<usize>; BUFFERS],
}

impl Model {
    fn resize(&mut self, buffer: usize, count: usize) {
        self.ages[buffer]
            .iter_mut()
            .for_each(|age| age.resize(count, [0; 2]));
    }

    /// The newest elements from `first` on, grown to hold `count` more.
    fn span(&mut self, buffer: usize, first: usize, count: usize) -> &mut [Pair] {
        if count == 0 {
            return &mut [];
        }
        self.resize(buffer, self.ages[buffer][0].len().max(first + count));
        &mut self.ages[buffer][0][first..first + count]
    }

    fn alive(&self, buffer: usize) -> Option<usize> {
        let count = self.ages[buffer][0].len();
        match self.counters[buffer] {
            Some(counter) => Some(count.min(self.ages[counter][0].first()?[0] as usize)),
            None => Some(count),
        }
    }

    /// Replaces the elements. A buffer with a counter keeps its capacity, and a leader sets the count.
    fn replace(&mut self, buffer: usize, pairs: Vec<Pair>, alive: usize) {
        let capacity = self.ages[buffer][0].len().max(pairs.len());
        self.ages[buffer].fill(pairs);
        if self.counters[buffer].is_some() {
            self.resize(buffer, capacity);
        }
        if let Some(counter) = self.counters[buffer].filter(|it| self.counted[*it][0] == buffer)
            && let Some([count, _]) = self.ages[counter][0].first_mut()
        {
            *count = alive as u32;
        }
    }

    /// Gives the numbers that the call reads, or `None` if it must be refused.
    fn apply(&mut self, buffer: usize, call: &Call) -> Option<Vec<u32>> {
        let ages = &mut self.ages[buffer];
        match *call {
            Call::Write(first, ref pairs) => {
                self.span(buffer, first, pairs.len()).copy_from_slice(pairs)
            }
            Call::WriteField(first, ref values) => {
                let pairs = self.span(buffer, first, values.len()).iter_mut();
                pairs
                    .zip(values)
                    .for_each(|(pair, &value)| pair[1] = value as u32);
            }
            Call::SetData(ref pairs) => self.replace(buffer, pairs.clone(), pairs.len()),
            Call::Resize(count) => self.resize(buffer, count),
            Call::SetHistory(history) => ages.resize(history + 1, ages.last()?.clone()),
            Call::SetCounter(counter) if counter == Some(buffer) => return None,
            Call::SetCounter(counter) if counter == self.counters[buffer] => {}
            Call::SetCounter(counter) => {
                self.counters[buffer] = counter;
                self.counted
                    .iter_mut()
                    .for_each(|all| all.retain(|other| *other != buffer));
                counter.inspect(|counter| self.counted[*counter].push(buffer));
            }
            Call::Clear => {
                let zeros = vec![[0; 2]; ages[0].len()];
                self.replace(buffer, zeros, 0);
            }
            Call::Swap if ages.len() == 1 => return None,
            Call::Swap => ages.rotate_right(1),
            Call::CopyFrom(other) if self.counters[other] == Some(buffer) => return None,
            Call::CopyFrom(other) if other != buffer => {
                let newest = self.ages[other][0].clone();
                let word = |counter: usize| Some(self.ages[counter][0].first()?[0] as usize);
                let alive = self.counters[other].map_or(Some(newest.len()), word)?;
                self.replace(buffer, newest, alive);
            }
            Call::Dispatch {
                source,
                age,
                amount,
                ..
            } => {
                let alive = self.alive(buffer)?;
                if age >= self.ages[source].len() || (source, age) == (buffer, 0) {
                    return None;
                }
                if source == buffer {
                    self.ages[buffer].rotate_right(1);
                    self.ages[buffer][0] = self.ages[buffer][1].clone();
                }
                let source = self.ages[source][age].clone();
                for (index, pair) in self.ages[buffer][0][..alive].iter_mut().enumerate() {
                    *pair = step(*pair, source.get(index), amount);
                }
                let room = self.counted[buffer]
                    .iter()
                    .map(|it| self.ages[*it][0].len())
                    .max();
                if let Some((room, [count, _])) = room.zip(self.ages[buffer][0].first_mut()) {
                    *count = (*count).min(room as u32);
                }
            }
            Call::Read { first, field, .. } => {
                let alive = self.alive(buffer)?;
                let pairs = self.ages[buffer][0]
                    .get(first..)?
                    .iter()
                    .take(alive.saturating_sub(first));
                return Some(
                    pairs
                        .flat_map(|pair| &pair[usize::from(field)..])
                        .copied()
                        .collect(),
                );
            }
            Call::CopyFrom(_) | Call::Lend | Call::Tick { .. } => {}
            Call::Hurry(..) | Call::Hold(_) | Call::Release(_) => {}
        }
        Some(Vec::new())
    }
}

struct Subject {
    machine: Machine,
    buffers: [ResourceId; BUFFERS],
    jobs: Vec<Arc<Job>>,
}

type Started = (Arc<Job>, Option<Reading>);

impl Subject {
    fn new() -> Self {
        let machine = Machine::start();
        machine.hold(Brake::Compiler);
        Self {
            buffers: machine.buffers_of(0),
            machine,
            jobs: Vec::new(),
        }
    }

    fn apply(&self, buffer: usize, call: &Call) -> Result<Option<Started>, Fault> {
        let id_of = |buffer: usize| self.buffers[buffer];
        let (id, runtime) = (id_of(buffer), &self.machine.tree.runtime);
        match *call {
            Call::Write(first, ref pairs) => runtime.change(|state| {
                state.write(id, &Data::Bytes(bytemuck::cast_slice(pairs)), first as i64)
            })?,
            Call::WriteField(first, ref values) => runtime
                .change(|state| state.write_field(id, "b", &Data::Ints(values), first as i64))?,
            Call::SetData(ref pairs) => runtime
                .change(|state| state.set_data(id, &Data::Bytes(bytemuck::cast_slice(pairs))))?,
            Call::Resize(count) => runtime.change(|state| state.set_count(id, count as i64))?,
            Call::SetHistory(history) => {
                runtime.change(|state| state.set_history(id, history as i64))?
            }
            Call::SetCounter(counter) => {
                runtime.change(|state| state.set_counter(id, counter.map(id_of)))?
            }
            Call::Clear => runtime.change(|state| state.clear(id))?,
            Call::Swap => runtime.change(|state| state.swap(id))?,
            Call::CopyFrom(other) => runtime.change(|state| state.copy_from(id, id_of(other)))?,
            Call::Lend => {
                // Work on a lent buffer waits for its program.
                self.machine.release(|brake| *brake == Brake::Compiler);
                runtime.change(|state| state.lend(id))?;
            }
            Call::Dispatch {
                lane,
                source,
                age,
                amount,
                priority,
            } => {
                let job =
                    self.machine
                        .try_dispatch(lane, (id_of(source), age, id), amount, priority)?;
                return Ok(Some((job, None)));
            }
            Call::Hurry(back, priority) => {
                if let Some(job) = self.jobs.iter().rev().nth(back) {
                    runtime.change(|state| state.set_priority(job, priority));
                }
            }
            Call::Hold(lane) => self.machine.hold(Brake::Lane(lane)),
            Call::Release(brake) => self.machine.release(|held| *held == brake),
            Call::Read { first, field, .. } => {
                let (first, count) = (first as i64, -1);
                let part = match field {
                    true => Part::Field {
                        name: "b",
                        first,
                        count,
                    },
                    false => Part::Elements { first, count },
                };
                let (job, reading) = runtime.change(|state| state.submit_read(id, part))?;
                return Ok(Some((job, Some(reading))));
            }
            Call::Tick { drain } => {
                self.machine
                    .lanes
                    .run_frame(if drain { Flush::Drain } else { Flush::Paced });
            }
        }
        Ok(None)
    }

    fn finish(&self, (job, reading): Started) -> Vec<u32> {
        self.machine.wait(&job);
        assert_eq!(job.fault(), None);
        reading.map_or(Vec::new(), |reading| {
            self.machine.tree.finish((job, reading))
        })
    }

    /// Drops the buffers, and gives the storages that the lanes never release.
    fn leaked_storages(self) -> usize {
        self.machine.tree.free_buffers();
        let (lanes, deadline) = (
            &self.machine.lanes,
            Instant::now() + Duration::from_secs(10),
        );
        while lanes.live_storages.load(SeqCst) > 0 && Instant::now() < deadline {
            lanes.run_frame(Flush::Drain);
            std::thread::yield_now();
        }
        lanes.live_storages.load(SeqCst)
    }
}

fn check(mut calls: Vec<(usize, Call)>) -> Result<(), TestCaseError> {
    // Every age of every buffer is read in the end.
    for buffer in 0..BUFFERS {
        calls.push((buffer, Call::SetCounter(None)));
        for _ in 0..3 {
            calls.extend([
                (
                    buffer,
                    Call::Read {
                        first: 0,
                        field: false,
                        wait: false,
                    },
                ),
                (buffer, Call::Swap),
            ]);
        }
    }
    let mut subject = Subject::new();
    let mut model = Model {
        ages: std::array::from_fn(|_| vec![Vec::new()]),
        counters: [None; BUFFERS],
        counted: Default::default(),
    };
    let mut pending = Vec::new();
    for (index, (buffer, call)) in calls.iter().enumerate() {
        match (subject.apply(*buffer, call), model.apply(*buffer, call)) {
            (Ok(Some(started)), Some(expected)) => {
                if let Call::Read { wait: true, .. } = call {
                    subject.machine.release_all();
                    subject.machine.wait(&started.0);
                }
                subject.jobs.push(started.0.clone());
                pending.push((index, started, expected));
            }
            (Ok(None), Some(_)) | (Err(_), None) => {}
            (outcome, _) => prop_assert!(false, "call {index} gave {:?}", outcome.map(drop)),
        }
    }
    subject.machine.release_all();
    for (index, started, expected) in pending {
        prop_assert_eq!(subject.finish(started), expected, "call {}", index);
    }
    prop_assert_eq!(subject.machine.tree.runtime.look().jobs_in_flight(), 0);
    prop_assert_eq!(subject.leaked_storages(), 0);
    Ok(())
}

#[test]
fn random_calls_across_lanes_match_plain_vectors() {
    seeded(600)
        .run(&vec((0..BUFFERS, calls()), 1..80), check)
        .unwrap();
}
