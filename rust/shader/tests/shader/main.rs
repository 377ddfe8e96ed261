//! One test program, as each would link the GLSL compiler anew.

mod compiling;
mod exercise;
mod float_atomics;
mod mutation;
mod reflection;
mod repository;
mod rewriting;
mod second_opinion;
mod sources;
mod specialization;
mod support;
