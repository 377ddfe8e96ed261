//! Registers the methods that scripts call in hot loops. For a `#[func]`, godot-rust either locks
//! the object's cell or checks its class by name, and each costs half a hand-written dispatch.
//! Their help is with their classes.

use std::sync::Arc;

use compute_nodes_graph::{NodeId, Size};
use compute_nodes_runtime::Fault;
use godot::global::Error;
use godot::prelude::*;
use godot::private::{
    CallContext, Signature, Storage, as_storage, handle_fallible_ptrcall, handle_fallible_varcall,
};
use godot::register::info::MethodFlags;
use godot::register::private::method::ClassMethodInfo;
use godot::sys;

use super::ComputeJob;
use super::kernel::ComputeKernel;
use super::pipeline::ComputePipeline;
use super::stage_node::StageNode;
use crate::convert::to_extent;
use crate::log::report;

/// # Safety
/// `instance` must be what the engine passes to a method of the stage class `T`.
#[inline]
unsafe fn stage_of<T: GodotClass>(instance: sys::GDExtensionClassInstancePtr) -> Arc<StageNode> {
    // SAFETY: the object lives for as long as its method runs.
    let id = unsafe {
        let object = as_storage::<T>(instance).base().obj_sys();
        sys::interface_fn!(object_get_instance_id)(object)
    };
    StageNode::with_id(NodeId(id as i64))
}

/// Registers `$name`, a function that takes the stage first, as a method of `$class`. The last
/// `$optional` arguments default to `null`.
macro_rules! register {
    ($class:ident :: $name:ident($($argument:ident: $type:ty),*) -> $result:ty, $optional:literal) => {{
        type Call = Signature<($($type,)*), $result>;
        const CONTEXT: CallContext = CallContext::func(stringify!($class), stringify!($name));

        fn defaults() -> [Variant; $optional] {
            std::array::from_fn(|_| Variant::nil())
        }

        fn forward(instance: sys::GDExtensionClassInstancePtr, ($($argument,)*): ($($type,)*)) -> $result {
            // SAFETY: only the two functions below call this, with the engine's own pointer.
            $name(&*unsafe { stage_of::<$class>(instance) }, $($argument),*)
        }

        unsafe extern "C" fn varcall(
            _: *mut std::ffi::c_void,
            instance: sys::GDExtensionClassInstancePtr,
            arguments: *const sys::GDExtensionConstVariantPtr,
            count: sys::GDExtensionInt,
            result: sys::GDExtensionVariantPtr,
            error: *mut sys::GDExtensionCallError,
        ) {
            // SAFETY: the engine passes valid pointers, and `count` arguments.
            unsafe {
                handle_fallible_varcall(&CONTEXT, &mut *error, || {
                    Call::in_varcall(instance, &CONTEXT, arguments, count, &defaults(), result, error, forward)
                });
            }
        }

        unsafe extern "C" fn ptrcall(
            _: *mut std::ffi::c_void,
            instance: sys::GDExtensionClassInstancePtr,
            arguments: *const sys::GDExtensionConstTypePtr,
            result: sys::GDExtensionTypePtr,
        ) {
            // SAFETY: the engine passes the types that are registered below.
            handle_fallible_ptrcall(&CONTEXT, || unsafe {
                Call::in_ptrcall(instance, &CONTEXT, arguments, result, forward, sys::PtrcallType::Standard)
            });
        }

        // SAFETY: both functions take these arguments and give this result.
        let method = unsafe {
            ClassMethodInfo::from_signature::<$class, ($($type,)*), $result>(
                stringify!($name).into(),
                Some(varcall),
                Some(ptrcall),
                MethodFlags::NORMAL,
                &[$(stringify!($argument)),*],
                defaults().into(),
            )
        };
        method.register_extension_class_method();
    }};
}

/// The classes must have been registered.
pub fn register() {
    register!(ComputeKernel::set_shader_parameter(name: StringName, value: Variant) -> Error, 0);
    register!(ComputePipeline::set_shader_parameter(name: StringName, value: Variant) -> Error, 0);
    register!(ComputeKernel::dispatch(size: Variant) -> Gd<ComputeJob>, 1);
    register!(ComputeKernel::queue_dispatch(size: Variant) -> Error, 1);
}

#[inline]
fn set_shader_parameter(stage: &StageNode, name: StringName, value: Variant) -> Error {
    stage.outcome(stage.set_shader_parameter(&name, &value))
}

#[inline]
fn dispatch(stage: &StageNode, size: Variant) -> Gd<ComputeJob> {
    ComputeJob::of(stage.dispatch(to_size(&size)))
}

#[inline]
fn queue_dispatch(stage: &StageNode, size: Variant) -> Error {
    let queued = stage.queue_dispatch(to_size(&size));
    queued.map_or_else(|fault| report(&fault), |()| Error::OK)
}

/// `None` for null, which leaves the size to the kernel.
#[inline]
fn to_size(size: &Variant) -> Result<Option<Size>, Fault> {
    let given = (!size.is_nil()).then(|| to_extent("size", size).map(Size::Invocations));
    given.transpose()
}
