//! The entry point. It stands between the engine and godot-rust, to register what that cannot:
//! constants as members of enums, and the methods that take or give those.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use godot::prelude::*;
use godot::register::info::PropertyUsageFlags;
use godot::sys;

/// The class, the enum, what its constants start with, and the property or argument that holds one.
const ENUMS: [(&str, &str, &str, &str); 11] = [
    ("ComputeServer", "Backend", "BACKEND_", "backend"),
    ("ComputeServer", "Language", "LANGUAGE_", "language"),
    ("ComputeBuffer", "ElementType", "ELEMENT_", "element_type"),
    ("ComputeTexture", "Type", "TYPE_", "type"),
    ("ComputeTexture", "Format", "FORMAT_", ""),
    ("ComputeTexture", "Filter", "FILTER_", "filter"),
    ("ComputeTexture", "Repeat", "REPEAT_", "repeat"),
    ("ComputeKernel", "SizeMode", "SIZE_", "size_mode"),
    ("ComputePipeline", "RunMode", "RUN_", "run_mode"),
    ("ComputeReduce", "Operation", "OP_", "operation"),
    ("ComputeMesh", "Mode", "MODE_", "mode"),
];

static LOOK_UP: OnceLock<sys::GDExtensionInterfaceGetProcAddress> = OnceLock::new();

const REGISTER_CONSTANT: &CStr = c"classdb_register_extension_class_integer_constant";
const REGISTER_METHOD: &CStr = c"classdb_register_extension_class_method";

/// # Safety
/// The arguments are those that the engine gives an extension's entry point.
pub unsafe fn load<E: ExtensionLibrary>(
    look_up: sys::GDExtensionInterfaceGetProcAddress,
    library: sys::GDExtensionClassLibraryPtr,
    initialization: *mut sys::GDExtensionInitialization,
) -> sys::GDExtensionBool {
    LOOK_UP.get_or_init(|| look_up);
    // SAFETY: the caller's promise, and `stand_in` gives functions of the types that are asked for.
    unsafe { godot::init::__gdext_load_library::<E>(Some(stand_in), library, initialization) }
}

/// The engine's own function of that name.
///
/// # Safety
/// `F` is the type that the interface gives it.
unsafe fn engines<F: Copy>(name: &CStr) -> F {
    let look_up = LOOK_UP
        .get()
        .copied()
        .flatten()
        .expect("the engine has given it");
    // SAFETY: the caller's promise. Every such type is a function pointer.
    unsafe { std::mem::transmute_copy(&look_up(name.as_ptr())) }
}

unsafe extern "C" fn stand_in(name: *const c_char) -> sys::GDExtensionInterfaceFunctionPtr {
    let constant: sys::GDExtensionInterfaceClassdbRegisterExtensionClassIntegerConstant =
        register_constant;
    let method: sys::GDExtensionInterfaceClassdbRegisterExtensionClassMethod = register_method;
    // SAFETY: godot-rust passes a C string, and casts the result back to the type for that name.
    unsafe {
        match CStr::from_ptr(name) {
            name if name == REGISTER_CONSTANT => std::mem::transmute_copy(&constant),
            name if name == REGISTER_METHOD => std::mem::transmute_copy(&method),
            name => engines(name),
        }
    }
}

/// # Safety
/// It points to a StringName.
unsafe fn text(name: sys::GDExtensionConstStringNamePtr) -> String {
    // SAFETY: the caller's promise. A StringName is laid out as the engine's.
    unsafe { &*name.cast::<StringName>() }.to_string()
}

unsafe extern "C" fn register_constant(
    library: sys::GDExtensionClassLibraryPtr,
    class: sys::GDExtensionConstStringNamePtr,
    _: sys::GDExtensionConstStringNamePtr,
    constant: sys::GDExtensionConstStringNamePtr,
    value: sys::GDExtensionInt,
    is_bitfield: sys::GDExtensionBool,
) {
    // SAFETY: the arguments are valid for the engine's function, which copies the enum's name.
    unsafe {
        let (class_name, name) = (text(class), text(constant));
        let found = ENUMS
            .iter()
            .find(|(own, _, prefix, _)| *own == class_name && name.starts_with(prefix));
        let group = StringName::from(found.map_or("", |found| found.1));
        let register: sys::GDExtensionInterfaceClassdbRegisterExtensionClassIntegerConstant =
            engines(REGISTER_CONSTANT);
        register(
            library,
            class,
            group.string_sys(),
            constant,
            value,
            is_bitfield,
        );
    }
}

/// The enum of a property or an argument, as the editor's completion reads it.
///
/// With the dot at its end, GDScript's type checker takes it for a plain `int`. As a true enum it
/// would warn of every script that passes a number, and refuse those that pass an enum of their own.
fn enum_of(class: &str, member: &str) -> Option<StringName> {
    let mut enums = ENUMS
        .iter()
        .filter(|found| !member.is_empty() && found.3 == member);
    let (owner, name, ..) = enums.find(|found| found.0 == class || member == "backend")?;
    Some(StringName::from(&format!("{owner}.{name}.")))
}

unsafe extern "C" fn register_method(
    library: sys::GDExtensionClassLibraryPtr,
    class: sys::GDExtensionConstStringNamePtr,
    method: *const sys::GDExtensionClassMethodInfo,
) {
    // SAFETY: the arguments are valid for the engine's function, which copies all that it is given.
    // The copies that it gets here, and their names, outlive the call.
    unsafe {
        let (class_name, name, mut method) = (text(class), text((*method).name), *method);
        let mut arguments = match method.argument_count as usize {
            0 => Vec::new(),
            count => std::slice::from_raw_parts(method.arguments_info, count).to_vec(),
        };
        let mut result = (method.has_return_value != 0).then(|| *method.return_value_info);
        let accessed = |verb| enum_of(&class_name, name.strip_prefix(verb)?);
        let of_argument = |argument: &sys::GDExtensionPropertyInfo| {
            accessed("set_").or_else(|| enum_of(&class_name, &text(argument.name)))
        };
        let enums: Vec<_> = arguments
            .iter()
            .map(of_argument)
            .chain([accessed("get_")])
            .collect();
        for (value, found) in arguments.iter_mut().chain(&mut result).zip(&enums) {
            if let Some(found) = found
                .as_ref()
                .filter(|_| value.type_ == sys::GDEXTENSION_VARIANT_TYPE_INT)
            {
                value.class_name = found.string_sys().cast_mut();
                value.usage |= PropertyUsageFlags::CLASS_IS_ENUM.ord() as u32;
            }
        }
        method.arguments_info = arguments.as_mut_ptr();
        if let Some(result) = &mut result {
            method.return_value_info = result;
        }
        let register: sys::GDExtensionInterfaceClassdbRegisterExtensionClassMethod =
            engines(REGISTER_METHOD);
        register(library, class, &method);
    }
}
