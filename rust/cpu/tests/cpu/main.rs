//! One test program, so that glslang is linked once.

mod arithmetic;
mod control_flow;
mod cooperation;
mod dispatching;
mod images;
mod memory;
mod native;
mod noise;
mod random_programs;
mod refusals;
mod safety;
mod sampling;
mod support;
