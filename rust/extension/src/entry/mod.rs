//! The entry point. It stands between the engine and godot-rust, and answers some of its look-ups.

mod absent;
mod enums;
mod unfit;

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use godot::prelude::*;
use godot::sys;

static LOOK_UP: OnceLock<sys::GDExtensionInterfaceGetProcAddress> = OnceLock::new();

/// # Safety
/// The arguments are those that the engine gives an extension's entry point.
pub unsafe fn load<E: ExtensionLibrary>(
    look_up: sys::GDExtensionInterfaceGetProcAddress,
    library: sys::GDExtensionClassLibraryPtr,
    initialization: *mut sys::GDExtensionInitialization,
) -> sys::GDExtensionBool {
    LOOK_UP.get_or_init(|| look_up);
    // SAFETY: the function has just been stored.
    if unsafe { unfit::refuse() } {
        return 0;
    }
    // SAFETY: the caller's promise, and `stand_in` gives functions of the types that are asked for.
    unsafe { godot::init::__gdext_load_library::<E>(Some(stand_in), library, initialization) }
}

/// The engine's own function of that name.
///
/// # Safety
/// `F` is the type that the interface gives it.
unsafe fn engine_function<F: Copy>(name: &CStr) -> F {
    let look_up = LOOK_UP
        .get()
        .copied()
        .flatten()
        .expect("the engine has given it");
    // SAFETY: the caller's promise. Every such type is a function pointer.
    unsafe { std::mem::transmute_copy(&look_up(name.as_ptr())) }
}

unsafe extern "C" fn stand_in(name: *const c_char) -> sys::GDExtensionInterfaceFunctionPtr {
    // SAFETY: godot-rust passes a C string, and casts the result back to the type for that name.
    unsafe {
        let name = CStr::from_ptr(name);
        match enums::stand_in(name).or_else(|| absent::stand_in(name)) {
            Some(function) => std::mem::transmute_copy(&function),
            None => engine_function(name),
        }
    }
}

/// # Safety
/// It points to a StringName.
unsafe fn text(name: sys::GDExtensionConstStringNamePtr) -> String {
    // SAFETY: the caller's promise. A StringName is laid out as the engine's.
    unsafe { &*name.cast::<StringName>() }.to_string()
}
