//! Records one compute list through the engine's method table. The generated bindings look the
//! device up by its id before each call, which doubles the cost of a dispatch.

use std::ptr::{from_mut, from_ref, null_mut};

use godot::classes::RenderingDevice;
use godot::prelude::*;
use godot::sys::{self, GodotFfi};

use super::gpu::Groups;

#[derive(Clone, Copy)]
struct Method(sys::GDExtensionMethodBindPtr);

pub struct Lists {
    rd: Gd<RenderingDevice>,
    begin: Method,
    bind_pipeline: Method,
    bind_set: Method,
    set_push_constant: Method,
    dispatch: Method,
    dispatch_indirect: Method,
    end: Method,
    push_constants: PackedByteArray,
    /// Its bytes. Asking the engine for them takes three calls.
    push_bytes: *mut [u8],
}

impl Method {
    /// The hash stands for a signature, which every later engine goes on serving.
    fn find(name: &str, hash: i64) -> Self {
        let (class, method) = (StringName::from("RenderingDevice"), StringName::from(name));
        // SAFETY: both names outlive the call.
        let found = unsafe {
            sys::interface_fn!(classdb_get_method_bind)(
                class.sys().cast(),
                method.sys().cast(),
                hash,
            )
        };
        assert!(!found.is_null(), "the engine has RenderingDevice.{name}");
        Self(found)
    }
}

fn argument<T>(value: &T) -> sys::GDExtensionConstTypePtr {
    from_ref(value).cast()
}

impl Lists {
    pub fn new(rd: Gd<RenderingDevice>, most_push_bytes: usize) -> Self {
        let mut push_constants = PackedByteArray::from(vec![0; most_push_bytes]);
        Self {
            rd,
            push_bytes: push_constants.as_mut_slice(),
            begin: Method::find("compute_list_begin", 2455072627),
            bind_pipeline: Method::find("compute_list_bind_compute_pipeline", 4040184819),
            bind_set: Method::find("compute_list_bind_uniform_set", 749655778),
            set_push_constant: Method::find("compute_list_set_push_constant", 2772371345),
            dispatch: Method::find("compute_list_dispatch", 4275841770),
            dispatch_indirect: Method::find("compute_list_dispatch_indirect", 749655778),
            end: Method::find("compute_list_end", 3218959716),
            push_constants,
        }
    }

    /// Records a list of one dispatch, unless another list is open. The engine is given
    /// `push_size` bytes of push constants, which may be more than there are.
    #[inline]
    pub fn record(
        &mut self,
        pipeline: Rid,
        sets: &[(u32, Rid)],
        (push_constants, push_size): (&[u8], usize),
        groups: Groups,
    ) -> bool {
        // SAFETY: the array is never resized, and the engine keeps no reference to it after a call.
        let push_bytes = unsafe { &mut *self.push_bytes };
        push_bytes[..push_constants.len()].copy_from_slice(push_constants);
        let call = |method: Method, arguments: &[sys::GDExtensionConstTypePtr], result| {
            // SAFETY: the device outlives its executor. Below, each method gets the arguments
            // that its hash stands for: integers as `i64`, and a RID as its 64 bits.
            unsafe {
                let (device, arguments) = (self.rd.obj_sys(), arguments.as_ptr());
                sys::interface_fn!(object_method_bind_ptrcall)(method.0, device, arguments, result);
            }
        };
        let mut id = 0_i64;
        call(self.begin, &[], from_mut(&mut id).cast());
        if id < 0 {
            return false;
        }
        let list = argument(&id);
        call(
            self.bind_pipeline,
            &[list, argument(&pipeline.to_u64())],
            null_mut(),
        );
        for &(index, set) in sets {
            let (set, index) = (set.to_u64(), i64::from(index));
            call(
                self.bind_set,
                &[list, argument(&set), argument(&index)],
                null_mut(),
            );
        }
        if push_size > 0 {
            let (bytes, size) = (self.push_constants.sys(), push_size as i64);
            call(
                self.set_push_constant,
                &[list, bytes, argument(&size)],
                null_mut(),
            );
        }
        match groups {
            Groups::Direct(groups) => {
                let groups = groups.map(i64::from);
                let [x, y, z] = groups.each_ref().map(argument);
                call(self.dispatch, &[list, x, y, z], null_mut());
            }
            Groups::Indirect(buffer, offset) => {
                let (buffer, offset) = (buffer.to_u64(), i64::from(offset));
                call(
                    self.dispatch_indirect,
                    &[list, argument(&buffer), argument(&offset)],
                    null_mut(),
                );
            }
        }
        call(self.end, &[], null_mut());
        true
    }
}
