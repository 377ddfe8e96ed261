//! Work waits only for what it uses, the most urgent goes first, and a cancel takes only readers.

use std::sync::Arc;

use compute_nodes_runtime::{Code, Job, Lane, ResourceId};

use crate::memory::{Brake, Machine};

/// Queues a dispatch on `Background` that keeps that lane waiting until its brake is released.
fn occupy(machine: &Machine) {
    machine.hold(Brake::Lane(Lane::Background));
    let [source, target] = machine.buffers();
    machine.dispatch(Lane::Background, (source, target), 0, 0);
    machine.wait_until_braked();
}

fn order_after_release(machine: &Machine, jobs: &[Arc<Job>]) -> Vec<u32> {
    machine.release_all();
    jobs.iter().for_each(|job| machine.wait(job));
    machine.dispatched()[1..].to_vec()
}

#[test]
fn the_highest_priority_goes_first_and_what_it_waits_for_inherits_it() {
    let machine = Machine::start();
    occupy(&machine);
    let [source, a, b, c, d] = machine.buffers();
    let queue =
        |buffers, amount, priority| machine.dispatch(Lane::Background, buffers, amount, priority);
    let jobs = [
        queue((source, a), 1, 0),
        queue((source, b), 2, -1),
        queue((source, c), 3, 1),
        queue((b, d), 4, 2),
    ];
    assert_eq!(order_after_release(&machine, &jobs), [2, 4, 3, 1]);
}

#[test]
fn a_priority_can_be_raised_and_lowered_while_the_job_waits() {
    let machine = Machine::start();
    occupy(&machine);
    let [source, a, b, c] = machine.buffers();
    let jobs = [(a, 1), (b, 2), (c, 3)]
        .map(|(target, amount)| machine.dispatch(Lane::Background, (source, target), amount, 0));
    machine
        .tree
        .runtime
        .change(|state| state.set_priority(&jobs[0], -1));
    machine
        .tree
        .runtime
        .change(|state| state.set_priority(&jobs[2], 1));
    assert_eq!(order_after_release(&machine, &jobs), [3, 2, 1]);
}

#[test]
fn a_lane_goes_on_past_work_that_waits_for_another_lane() {
    let machine = Machine::start();
    let [source, slow, follower, unrelated] = machine.buffers();
    machine.hold(Brake::Lane(Lane::Background));
    machine.dispatch(Lane::Background, (source, slow), 1, 0);
    for lane in [Lane::Frame, Lane::Cpu] {
        let waiting = machine.dispatch(lane, (slow, follower), 2, 0);
        machine.wait(&machine.dispatch(lane, (source, unrelated), 3, 0));
        assert!(!waiting.is_done());
    }
}

#[test]
fn a_compile_holds_up_only_the_work_that_needs_it() {
    let machine = Machine::start();
    let [source, early, late, follower] = machine.buffers();
    machine.wait(&machine.dispatch(Lane::Frame, (source, early), 1, 0));
    machine.hold(Brake::Compiler);
    let compiling = machine.dispatch(Lane::Cpu, (source, late), 2, 0);
    let following = machine.dispatch(Lane::Frame, (late, follower), 3, 0);
    machine.wait(&machine.dispatch(Lane::Frame, (source, early), 4, 0));
    assert_eq!(
        order_after_release(&machine, &[compiling, following]),
        [4, 2, 3]
    );
}

#[test]
fn a_cancel_spreads_to_readers_and_stops_at_an_overwrite() {
    let machine = Machine::start();
    occupy(&machine);
    let [source, cancelled, reader, far_reader, unrelated, fresh]: [ResourceId; 6] =
        machine.buffers();
    let queue = |lane, buffers| machine.dispatch(lane, buffers, 1, 0);
    let mut jobs = vec![
        queue(Lane::Background, (source, cancelled)),
        queue(Lane::Cpu, (cancelled, reader)),
        queue(Lane::Frame, (reader, far_reader)),
        queue(Lane::Background, (source, unrelated)),
    ];
    machine
        .tree
        .runtime
        .change(|state| state.clear(cancelled))
        .unwrap();
    jobs.push(queue(Lane::Background, (cancelled, fresh)));
    machine.tree.runtime.change(|state| state.cancel(&jobs[0]));
    order_after_release(&machine, &jobs);
    let codes: Vec<_> = jobs
        .iter()
        .map(|job| job.fault().map(|fault| fault.code))
        .collect();
    let skipped = Some(Code::Skipped);
    assert_eq!(codes, [skipped, skipped, skipped, None, None]);
}
