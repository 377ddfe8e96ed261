//! Parses, specializes and rewrites arbitrary bytes. From `rust/shader`, seed and run it with:
//!
//! ```sh
//! FUZZ_CORPUS=fuzz/corpus/module cargo test mutation
//! cargo +nightly fuzz run --sanitizer none module -- -max_total_time=240 -timeout=5
//! ```
#![no_main]

#[path = "../../tests/shader/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise::exercise(bytes);
});
