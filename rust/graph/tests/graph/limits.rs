//! A lane goes on working after its queue or its memory was full, and after a panic.

use std::sync::atomic::Ordering::SeqCst;

use compute_nodes_runtime::{Code, Flush, Lane, MAX_JOBS, Part, Platform, ResourceId};

use crate::memory::{Machine, POISON, Trap};

/// A buffer with these bytes, whose newest contents only the main device has.
fn on_main_device(machine: &Machine, bytes: &[u8]) -> ResourceId {
    let (runtime, buffer) = (&machine.tree.runtime, machine.raw_buffer());
    runtime
        .change(|state| state.write_bytes(buffer, bytes, 0))
        .unwrap();
    runtime.change(|state| state.lend(buffer)).unwrap();
    runtime
        .change(|state| state.mark_gpu_modified(buffer))
        .unwrap();
    buffer
}

#[test]
fn one_job_too_many_is_refused_as_busy_until_some_end() {
    let machine = Machine::start();
    let (runtime, buffer) = (&machine.tree.runtime, on_main_device(&machine, &[1; 8]));
    let read = || {
        let part = Part::Bytes { offset: 0, size: 4 };
        runtime
            .change(|state| state.submit_read(buffer, part))
            .map(drop)
            .map_err(|fault| fault.code)
    };

    (0..MAX_JOBS).for_each(|_| read().unwrap());
    assert_eq!(read(), Err(Code::Busy));
    assert_eq!(runtime.look().jobs_in_flight(), MAX_JOBS);
    machine.lanes.run_frame(Flush::Drain);
    assert_eq!(read(), Ok(()));
}

#[test]
fn a_panic_in_an_executor_fails_only_the_work_that_met_it() {
    let machine = Machine::start();
    for (bytes, code) in [(POISON, Some(Code::CantCreate)), (b"remedy", None)] {
        let buffer = on_main_device(&machine, bytes);
        let started = machine
            .tree
            .runtime
            .change(|state| state.submit_read(buffer, Part::BYTES));
        let (job, _) = started.unwrap();
        machine.wait(&job);
        assert_eq!(job.fault().map(|fault| fault.code), code);
    }
}

#[test]
fn a_panic_anywhere_on_a_worker_fails_its_job_and_leaves_the_lane_usable() {
    for trap in [Trap::Compile, Trap::Slice, Trap::Dispatch, Trap::Sync] {
        let machine = Machine::start();
        let [source, target] = machine.buffers();
        if trap != Trap::Compile {
            machine.wait(&machine.dispatch(Lane::Background, (source, target), 1, 0));
        }
        *machine.lanes.trap.lock() = Some(trap);
        let job = machine.dispatch(Lane::Background, (source, target), 1, 0);
        machine.wait(&job);
        assert_eq!(
            job.fault().map(|fault| fault.code),
            Some(Code::CantCreate),
            "{trap:?}"
        );

        // A program that has failed stays failed, so another lane's stands in for a new one.
        let lane = if trap == Trap::Compile {
            Lane::Cpu
        } else {
            Lane::Background
        };
        let job = machine.dispatch(lane, (source, target), 1, 0);
        machine.wait(&job);
        assert_eq!(job.fault(), None, "{trap:?}");
    }
}

#[test]
fn contents_outlast_a_lack_of_memory() {
    let machine = Machine::start();
    let runtime = &machine.tree.runtime;
    machine.lanes.is_full.store(true, SeqCst);
    let buffer = on_main_device(&machine, b"kept");
    let contents = || {
        (
            machine.tree.read::<u8>(buffer),
            machine.lanes.live_storages.load(SeqCst),
        )
    };
    assert_eq!(contents(), (b"kept".into(), 0));

    machine.lanes.is_full.store(false, SeqCst);
    runtime
        .change(|state| state.mark_gpu_modified(buffer))
        .unwrap();
    runtime
        .change(|state| state.write_bytes(buffer, b"w", 0))
        .unwrap();
    assert_eq!(contents(), (b"wept".into(), 1));
}
