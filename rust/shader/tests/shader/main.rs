//! One test program, as each would link the GLSL compiler anew.

mod compiling;
mod reflection;
mod repository;
mod second_opinion;
mod specialization;
mod support;
