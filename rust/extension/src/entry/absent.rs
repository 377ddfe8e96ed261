//! Lets the library load in an engine that was built without some of its classes.
//!
//! godot-rust looks up every method of every class at the start, and panics at the first that is
//! missing. So a missing one gets a token, and a call of that token never reaches the engine.

use std::ffi::CStr;
use std::sync::LazyLock;

use godot::prelude::*;
use godot::sys;

use super::{engine_function, text};

const FIND: &CStr = c"classdb_get_method_bind";
const CALL: &CStr = c"object_method_bind_call";
const PTRCALL: &CStr = c"object_method_bind_ptrcall";
/// Godot 4.4 gives these classes their tags only after their methods have been looked up.
const TAGGED_LATE: [&str; 2] = ["ClassDB", "TranslationServer"];

struct EngineApi {
    class_tag: sys::GDExtensionInterfaceClassdbGetClassTag,
    find: sys::GDExtensionInterfaceClassdbGetMethodBind,
    call: sys::GDExtensionInterfaceObjectMethodBindCall,
    ptrcall: sys::GDExtensionInterfaceObjectMethodBindPtrcall,
}

// SAFETY: each field has the type that the interface gives its function.
static ENGINE: LazyLock<EngineApi> = LazyLock::new(|| unsafe {
    EngineApi {
        class_tag: engine_function(c"classdb_get_class_tag"),
        find: engine_function(FIND),
        call: engine_function(CALL),
        ptrcall: engine_function(PTRCALL),
    }
});

pub fn stand_in(name: &CStr) -> Option<*const ()> {
    let own = EngineApi {
        find,
        call,
        ptrcall,
        ..*ENGINE
    };
    match name {
        _ if name == FIND => Some(own.find as _),
        _ if name == CALL => Some(own.call as _),
        _ if name == PTRCALL => Some(own.ptrcall as _),
        _ => None,
    }
}

/// A token is the address of the method's name, plus one. The engine's addresses are even.
unsafe extern "C" fn find(
    class: sys::GDExtensionConstStringNamePtr,
    method: sys::GDExtensionConstStringNamePtr,
    hash: sys::GDExtensionInt,
) -> sys::GDExtensionMethodBindPtr {
    // SAFETY: the arguments are valid for the engine's function.
    unsafe {
        // The engine would log an error for each method of an absent class.
        if !(ENGINE.class_tag)(class).is_null() || TAGGED_LATE.contains(&&*text(class)) {
            let found = (ENGINE.find)(class, method, hash);
            if !found.is_null() {
                return found;
            }
        }
        let name = Box::new(format!("{}.{}", text(class), text(method)));
        Box::into_raw(name).byte_add(1).cast_const().cast()
    }
}

#[inline]
fn is_token(method: sys::GDExtensionMethodBindPtr) -> bool {
    method.addr() % 2 == 1
}

/// # Safety
/// `find` has made the token.
#[cold]
unsafe fn report(token: sys::GDExtensionMethodBindPtr) {
    // SAFETY: the caller's promise. The name is never freed.
    let name = unsafe { &*token.byte_sub(1).cast::<String>() };
    godot_error!(
        "Compute Nodes: this build of the engine has no {name}; use an export template that has it"
    );
}

unsafe extern "C" fn ptrcall(
    method: sys::GDExtensionMethodBindPtr,
    object: sys::GDExtensionObjectPtr,
    arguments: *const sys::GDExtensionConstTypePtr,
    result: sys::GDExtensionTypePtr,
) {
    // SAFETY: the arguments are valid for the engine's function. The result starts as a default value.
    unsafe {
        match is_token(method) {
            true => report(method),
            false => (ENGINE.ptrcall)(method, object, arguments, result),
        }
    }
}

unsafe extern "C" fn call(
    method: sys::GDExtensionMethodBindPtr,
    object: sys::GDExtensionObjectPtr,
    arguments: *const sys::GDExtensionConstVariantPtr,
    count: sys::GDExtensionInt,
    result: sys::GDExtensionUninitializedVariantPtr,
    error: *mut sys::GDExtensionCallError,
) {
    // SAFETY: the arguments are valid for the engine's function, which also fills the last two.
    unsafe {
        if !is_token(method) {
            return (ENGINE.call)(method, object, arguments, count, result, error);
        }
        report(method);
        result.cast::<Variant>().write(Variant::nil());
        (*error).error = sys::GDEXTENSION_CALL_ERROR_INVALID_METHOD;
    }
}
