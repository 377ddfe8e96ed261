//! Runs compute SPIR-V on SIMD lanes and threads, with no generated machine code. No Godot.
//!
//! A shader passes through these modules in turn:
//!
//! - `lower` inlines every call and turns SPIR-V into `ir`, whose values are single 32-bit words;
//! - `optimize` simplifies that and finds the values that all invocations share;
//! - `code` gives each value a register and each instruction a routine;
//! - `machine` runs the routines on a batch of up to 1024 invocations, each in a lane.
//!
//! `executor` serves the runtime's commands with all that, or with `native` for the library's kernels.

mod bindings;
mod bytes;
mod code;
mod error;
mod executor;
pub mod flow;
mod format;
mod grid;
mod ir;
mod lower;
mod machine;
mod native;
mod ops;
mod optimize;
mod pool;
mod program;
mod shared_memory;
mod simd;

pub use bindings::{Binding, Counter, Filter, Image, Repeat, Sampler};
pub use bytes::Bytes;
pub use error::{IndexKind, OutOfBounds, Owner, RunError, Unsupported};
pub use executor::{CpuExecutor, LIMITS, check_code, compile};
pub use format::{Format, Numeric};
pub use native::Native;
pub use pool::Pool;
pub use program::{Dispatch, MAX_WORKGROUP_INVOCATIONS, Program, SUBGROUP_SIZE, check};
pub use simd::InstructionSet;
