//! The runtime's tests that need no engine.

mod limits;
mod memory;
mod packing;
mod scheduling;

use proptest::test_runner::{Config, RngSeed, TestRunner};

fn seeded(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}
