//! The Godot side of Compute Nodes: classes, Variant conversion and the GPU executors.
//!
//! Each module is a layer, and uses only those that are declared before it. `cargo xtask lint`
//! checks that.

// The blank lines keep rustfmt from sorting them.
mod entry;

mod log;

mod shared;

mod signals;

mod convert;

mod sources;

mod device;

mod registry;

mod engine;

mod classes;

mod viewing;

mod editor;

use godot::init::InitStage;
use godot::prelude::*;
use godot::sys;

// Zig's linker ignores rustc's list of exports, and exports everything unless an object names one.
#[cfg(all(windows, target_env = "gnu"))]
std::arch::global_asm!(
    ".section .drectve",
    ".ascii \" -export:gdext_rust_init\"",
    ".text"
);

struct ComputeNodes;

/// # Safety
/// Only the engine calls it.
#[unsafe(no_mangle)]
unsafe extern "C" fn gdext_rust_init(
    look_up: sys::GDExtensionInterfaceGetProcAddress,
    library: sys::GDExtensionClassLibraryPtr,
    initialization: *mut sys::GDExtensionInitialization,
) -> sys::GDExtensionBool {
    // SAFETY: the caller's promise.
    unsafe { entry::load::<ComputeNodes>(look_up, library, initialization) }
}

#[cfg(target_os = "linux")]
sys::register_hot_reload_workaround!();

// SAFETY: the library does nothing before the engine has started it.
unsafe impl ExtensionLibrary for ComputeNodes {
    fn on_stage_init(stage: InitStage) {
        match stage {
            InitStage::Scene => {
                classes::hot_calls::register();
                classes::pump::start();
                viewing::remote::start();
            }
            InitStage::Editor => editor::help::correct(),
            _ => {}
        }
    }

    fn on_stage_deinit(stage: InitStage) {
        if stage == InitStage::Scene {
            engine::warn_of_unsaved();
            classes::printing::print_arrived();
            viewing::remote::stop();
            classes::pump::stop();
            engine::stop_presenting();
            device::shut_down();
        }
    }
}
