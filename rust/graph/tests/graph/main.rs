//! Wiring, sizing, planning and scheduling, with no engine.

mod library;
mod limits;
mod memory;
mod ordering;
mod planning;
mod scheduling;
mod tree;
mod wiring;

use proptest::test_runner::{Config, RngSeed, TestRunner};

fn seeded(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}
