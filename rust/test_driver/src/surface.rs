//! Debian's SwiftShader draws to XCB windows alone, and Godot makes Xlib ones.

use std::ffi::{CStr, c_char};
use std::slice;
use std::sync::LazyLock;

use ash::khr::{xcb_surface, xlib_surface};
use ash::vk;
use libloading::Library;

static IS_WANTED: LazyLock<bool> = LazyLock::new(|| crate::is_set("TEST_DRIVER_XCB"));
// SAFETY: it is part of Xlib, and does nothing as it loads.
static BRIDGE: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new("libX11-xcb.so.1") }.expect("it is installed"));

/// What the other driver calls a function or an extension.
pub fn real_name(name: &CStr) -> &CStr {
    match name {
        _ if !*IS_WANTED => name,
        _ if name == c"vkCreateXlibSurfaceKHR" => c"vkCreateXcbSurfaceKHR",
        _ if name == xlib_surface::NAME => xcb_surface::NAME,
        _ => name,
    }
}

replace! {
    fn vkEnumerateInstanceExtensionProperties[real](
        layer: *const c_char,
        count: *mut u32,
        extensions: *mut vk::ExtensionProperties,
    ) -> vk::Result {
        let result = real(layer, count, extensions);
        if *IS_WANTED && !extensions.is_null() {
            for extension in slice::from_raw_parts_mut(extensions, *count as usize) {
                if extension.extension_name_as_c_str().ok() == Some(xcb_surface::NAME) {
                    *extension = extension.extension_name(xlib_surface::NAME).unwrap_or(*extension);
                }
            }
        }
        result
    }

    fn vkCreateInstance[real](
        settings: *const vk::InstanceCreateInfo,
        allocator: *const vk::AllocationCallbacks,
        instance: *mut vk::Instance,
    ) -> vk::Result {
        let name = |index| *(*settings).pp_enabled_extension_names.add(index as usize);
        let names = (0..(*settings).enabled_extension_count).map(name);
        let names: Vec<_> = names.map(|name| real_name(CStr::from_ptr(name)).as_ptr()).collect();
        real(&(*settings).enabled_extension_names(&names), allocator, instance)
    }

    fn vkCreateXcbSurfaceKHR[real](
        instance: vk::Instance,
        settings: *const vk::XcbSurfaceCreateInfoKHR,
        allocator: *const vk::AllocationCallbacks,
        surface: *mut vk::SurfaceKHR,
    ) -> vk::Result {
        if (*settings).s_type != vk::StructureType::XLIB_SURFACE_CREATE_INFO_KHR {
            return real(instance, settings, allocator, surface);
        }
        type Connect = unsafe extern "C" fn(*mut vk::Display) -> *mut vk::xcb_connection_t;
        let Ok(connect) = BRIDGE.get::<Connect>(b"XGetXCBConnection\0") else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let given = *settings.cast::<vk::XlibSurfaceCreateInfoKHR>();
        let settings = vk::XcbSurfaceCreateInfoKHR::default().connection(connect(given.dpy));
        real(instance, &settings.window(given.window as u32), allocator, surface)
    }
}
