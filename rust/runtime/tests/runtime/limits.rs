//! A lane goes on working after its queue or its memory was full, and after a panic.

use std::sync::atomic::Ordering::SeqCst;

use compute_nodes_runtime::{Code, MAX_JOBS, Part, Platform};

use crate::memory::{Machine, POISON};

#[test]
fn one_job_too_many_is_refused_as_busy_until_some_end() {
    let machine = Machine::default();
    let runtime = machine.start();
    let buffer = runtime.lock().new_buffer("Buffer");
    runtime.lock().write_bytes(buffer.id(), &[1; 8], 0).unwrap();
    runtime.lock().lend(buffer.id()).unwrap();
    runtime.lock().mark_gpu_modified(buffer.id()).unwrap();
    let read = || {
        let part = Part::Bytes { offset: 0, size: 4 };
        runtime
            .lock()
            .submit_read(buffer.id(), part)
            .map(drop)
            .map_err(|fault| fault.code)
    };

    (0..MAX_JOBS).for_each(|_| read().unwrap());
    assert_eq!(read(), Err(Code::Busy));
    assert_eq!(runtime.lock().jobs_in_flight(), MAX_JOBS);
    machine.run_frame(true);
    assert_eq!(read(), Ok(()));
    machine.stop();
}

#[test]
fn a_panic_in_an_executor_fails_only_the_work_that_met_it() {
    let machine = Machine::default();
    let runtime = machine.start();
    for (bytes, code) in [(POISON, Some(Code::CantCreate)), (b"remedy", None)] {
        let buffer = runtime.lock().new_buffer("Buffer");
        runtime.lock().write_bytes(buffer.id(), bytes, 0).unwrap();
        runtime.lock().lend(buffer.id()).unwrap();
        runtime.lock().mark_gpu_modified(buffer.id()).unwrap();
        let (job, _) = runtime.lock().read_whole(buffer.id()).unwrap();
        runtime.wait(&job, true).unwrap();
        assert_eq!(job.fault().map(|fault| fault.code), code);
    }
    machine.stop();
}

#[test]
fn contents_outlast_a_lack_of_memory() {
    let machine = Machine::default();
    let runtime = machine.start();
    let buffer = runtime.lock().new_buffer("Buffer");
    let contents = || {
        let (job, reading) = runtime.lock().read_whole(buffer.id()).unwrap();
        runtime.wait(&job, true).unwrap();
        reading.finish().unwrap().bytes.to_vec()
    };
    machine.is_full.store(true, SeqCst);
    runtime.lock().write_bytes(buffer.id(), b"kept", 0).unwrap();
    runtime.lock().lend(buffer.id()).unwrap();
    runtime.lock().mark_gpu_modified(buffer.id()).unwrap();
    assert_eq!((contents(), machine.live_storages()), (b"kept".into(), 0));

    machine.is_full.store(false, SeqCst);
    runtime.lock().mark_gpu_modified(buffer.id()).unwrap();
    runtime.lock().write_bytes(buffer.id(), b"w", 0).unwrap();
    assert_eq!((contents(), machine.live_storages()), (b"wept".into(), 1));
    machine.stop();
}
