//! Tells of an engine that the bindings cannot work in, before they crash there.

use std::ffi::CStr;

use godot::sys;

use super::engine_function;

/// Logs why the library cannot be loaded, if it cannot.
///
/// # Safety
/// The entry point has stored the engine's look-up function.
pub unsafe fn refuse() -> bool {
    // SAFETY: the caller's promise, and each function has the type that the interface gives it.
    unsafe {
        let message = if has_double_precision() {
            c"Compute Nodes cannot run in an engine that was built with precision=double. Use a single-precision build, as the official ones are."
        } else if lacks(c"classdb_register_extension_class") {
            c"Compute Nodes cannot run in an engine that was built with deprecated=no. Build it with deprecated=yes, as the official ones are."
        } else {
            return false;
        };
        let print = engine_function::<sys::GDExtensionInterfacePrintError>(c"print_error");
        print(
            message.as_ptr(),
            c"compute_nodes::entry".as_ptr(),
            c"".as_ptr(),
            0,
            1,
        );
        true
    }
}

/// # Safety
/// As for [`refuse`].
unsafe fn lacks(function: &CStr) -> bool {
    // SAFETY: the caller's promise. The function is not called.
    unsafe { engine_function::<sys::GDExtensionInterfaceFunctionPtr>(function) }.is_none()
}

/// No class can be asked yet, so this sees how many bytes a new `Vector2` takes.
///
/// # Safety
/// As for [`refuse`].
unsafe fn has_double_precision() -> bool {
    let mut vector = [u64::MAX; 2];
    // SAFETY: the caller's promise. The first constructor takes no arguments, and two doubles fit.
    unsafe {
        let find = engine_function::<sys::GDExtensionInterfaceVariantGetPtrConstructor>(
            c"variant_get_ptr_constructor",
        );
        if let Some(construct) = find(sys::GDEXTENSION_VARIANT_TYPE_VECTOR2, 0) {
            construct(vector.as_mut_ptr().cast(), std::ptr::null());
        }
    }
    vector[1] == 0
}
