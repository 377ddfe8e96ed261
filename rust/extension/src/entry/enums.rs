//! Registers what godot-rust cannot: constants as members of enums, and the methods that take or
//! give those.

use std::ffi::CStr;

use godot::prelude::*;
use godot::register::info::PropertyUsageFlags;
use godot::sys;

use super::{engine_function, text};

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

const REGISTER_CONSTANT: &CStr = c"classdb_register_extension_class_integer_constant";
const REGISTER_METHOD: &CStr = c"classdb_register_extension_class_method";

pub fn stand_in(name: &CStr) -> Option<*const ()> {
    let constant: sys::GDExtensionInterfaceClassdbRegisterExtensionClassIntegerConstant =
        register_constant;
    let method: sys::GDExtensionInterfaceClassdbRegisterExtensionClassMethod = register_method;
    match name {
        _ if name == REGISTER_CONSTANT => Some(constant as _),
        _ if name == REGISTER_METHOD => Some(method as _),
        _ => None,
    }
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
            engine_function(REGISTER_CONSTANT);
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
            engine_function(REGISTER_METHOD);
        register(library, class, &method);
    }
}
