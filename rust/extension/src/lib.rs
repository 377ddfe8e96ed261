//! The Godot side of Compute Nodes: classes, Variant conversion and the GPU executors.
//!
//! Each module is a layer, and uses only those that are declared before it. `cargo xtask lint`
//! checks that.

// The blank lines keep rustfmt from sorting them.
mod log;

mod shared;

mod signals;

mod convert;

mod sources;

mod device;

mod registry;

mod engine;

mod classes;

mod editor;

use godot::init::InitStage;
use godot::prelude::*;

// Zig's linker ignores rustc's list of exports, and exports everything unless an object names one.
#[cfg(all(windows, target_env = "gnu"))]
std::arch::global_asm!(
    ".section .drectve",
    ".ascii \" -export:gdext_rust_init\"",
    ".text"
);

struct ComputeNodes;

// SAFETY: Godot calls the entry point as the GDExtension interface prescribes.
#[gdextension]
unsafe impl ExtensionLibrary for ComputeNodes {
    fn on_stage_init(stage: InitStage) {
        match stage {
            InitStage::Scene => {
                classes::hot_calls::register();
                classes::pump::start();
            }
            InitStage::Editor => editor::help::correct(),
            _ => {}
        }
    }

    fn on_stage_deinit(stage: InitStage) {
        if stage == InitStage::Scene {
            engine::warn_of_unsaved();
            classes::pump::stop();
            engine::forget_multimeshes();
            device::shut_down();
        }
    }
}
