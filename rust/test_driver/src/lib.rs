//! A Vulkan driver for tests. It hands its work to the driver in `$TEST_DRIVER`, and since it lies
//! below the validation layer, that layer enforces what it claims.
//!
//! | Variable | Effect |
//! |---|---|
//! | `TEST_DRIVER_MINIMUM` | It reports the least limits that a device may have. |
//! | `TEST_DRIVER_MODULES` | It saves each of the add-on's SPIR-V modules in this folder. |
//! | `TEST_DRIVER_XCB` | It offers Xlib surfaces, which Godot needs, through XCB ones. |
//! | `TEST_DRIVER_DROP` | It leaves out `dispatches`, `copies`, `timestamps` or shaders' `barriers`. A script can set it at any time. |
//! | `TEST_DRIVER_WAIT_MS` | A local device's submissions wait this long, as behind a frame. As above. |
//! | `TEST_DRIVER_COUNT` | It appends `b` to this file for a barrier, `d` for a dispatch and `s` for a submission. As above. |
//!
//! It always logs an error for a clear that Godot's Direct3D 12 driver would get wrong.
#![cfg(target_os = "linux")]
#![expect(
    unsafe_op_in_unsafe_fn,
    clippy::missing_safety_doc,
    reason = "each function has the contract that Vulkan gives it, and passes its arguments on"
)]

/// Defines Vulkan functions of our own. In a body, `$real` is the other driver's.
macro_rules! replace {
    ($(fn $name:ident[$real:ident]($($argument:ident: $ty:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {
        pub unsafe fn replacement(name: &std::ffi::CStr, real: crate::Function) -> Option<crate::Function> {
            $(if name.to_bytes() == stringify!($name).as_bytes() {
                type Own = unsafe extern "system" fn($($ty),*) $(-> $result)?;
                static REAL: std::sync::OnceLock<Own> = std::sync::OnceLock::new();
                unsafe extern "system" fn own($($argument: $ty),*) $(-> $result)? {
                    let $real = *REAL.wait();
                    $body
                }
                REAL.get_or_init(|| std::mem::transmute::<crate::Function, Own>(real));
                return Some(std::mem::transmute::<Own, crate::Function>(own));
            })*
            None
        }
    };
}

mod commands;
mod limits;
mod surface;

use std::env;
use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use ash::vk;
use libloading::Library;

type Function = unsafe extern "system" fn();

static REAL: LazyLock<Library> = LazyLock::new(|| {
    let path = env::var_os("TEST_DRIVER").expect("$TEST_DRIVER names a driver");
    // SAFETY: it is a Vulkan driver, which is made to be loaded.
    unsafe { Library::new(path) }.expect("the driver loads")
});

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some()
}

unsafe fn real_function(instance: vk::Instance, name: &CStr) -> Option<Function> {
    let look_up = REAL.get::<vk::PFN_vkGetInstanceProcAddr>(b"vk_icdGetInstanceProcAddr\0");
    look_up.ok()?(instance, name.as_ptr())
}

unsafe fn choose(name: &CStr, real: Function) -> Function {
    let all = [
        replacement,
        commands::replacement,
        limits::replacement,
        surface::replacement,
    ];
    let own = all.iter().find_map(|replace| replace(name, real));
    own.unwrap_or(real)
}

replace! {
    fn vkGetDeviceProcAddr[real](device: vk::Device, name: *const c_char) -> Option<Function> {
        Some(choose(CStr::from_ptr(name), real(device, name)?))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> Option<Function> {
    let name = surface::real_name(CStr::from_ptr(name));
    Some(choose(name, real_function(instance, name)?))
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(
    version: *mut u32,
) -> vk::Result {
    type Negotiate = unsafe extern "system" fn(*mut u32) -> vk::Result;
    // Later versions look for more entry points.
    *version = (*version).min(5);
    let real = REAL.get::<Negotiate>(b"vk_icdNegotiateLoaderICDInterfaceVersion\0");
    real.map_or(vk::Result::ERROR_INCOMPATIBLE_DRIVER, |real| real(version))
}
