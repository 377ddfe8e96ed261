//! The Godot side of Compute Nodes: classes, Variant conversion and the GPU executors.

mod cache;
mod classes;
mod context;
mod convert;
mod device;
mod drawing;
mod editor;
mod library;
mod pump;
mod registry;
mod sources;
mod stage;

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
            InitStage::Scene => pump::start(),
            InitStage::Editor => editor::help::correct(),
            _ => {}
        }
    }

    fn on_stage_deinit(stage: InitStage) {
        if stage == InitStage::Scene {
            context::shut_down();
        }
    }
}
