//! A MultiMesh as a port. Kernels write a buffer of ours, which is copied in before each frame
//! that follows a write: the engine replaces the MultiMesh's own buffer whenever it likes.

use std::collections::BTreeMap;
use std::sync::Arc;

use compute_nodes_runtime::data::Layout;
use compute_nodes_runtime::{Code, Fault, Handle, ResourceId};
use godot::classes::multi_mesh::TransformFormat;
use godot::classes::{MultiMesh, RenderingServer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::{Contents, Follower, Presenter, add_presenter};
use crate::context::{has_device, report, runtime};
use crate::device::{InstanceBuffer, InstanceData, InstanceLayout};

/// Half the side of the box that stands in for a missing `custom_aabb`.
const UNCULLED: f32 = 1e6;

/// Each lives as long as its MultiMesh.
static KNOWN: Mutex<BTreeMap<InstanceId, Arc<Instances>>> = Mutex::new(BTreeMap::new());

pub struct Instances {
    multimesh: InstanceId,
    buffer: Handle,
    target: Arc<InstanceBuffer>,
    /// The layout that the buffer was last given.
    layout: Mutex<Option<InstanceLayout>>,
    bounds: Mutex<Option<Aabb>>,
    follower: Mutex<Follower<Option<InstanceLayout>>>,
}

pub fn forget_freed() {
    KNOWN
        .lock()
        .retain(|multimesh, _| multimesh.lookup_validity());
}

pub fn layout_of(multimesh: &MultiMesh) -> InstanceLayout {
    InstanceLayout {
        count: multimesh.get_instance_count().max(0) as usize,
        is_3d: multimesh.get_transform_format() == TransformFormat::TRANSFORM_3D,
        has_colors: multimesh.is_using_colors(),
        has_custom_data: multimesh.is_using_custom_data(),
    }
}

impl Instances {
    /// The MultiMesh's buffer, in step with its layout and count. Instances that were there keep
    /// their values.
    pub fn of(multimesh: &Gd<MultiMesh>) -> Result<(ResourceId, InstanceLayout), Fault> {
        let layout = layout_of(multimesh);
        if layout.count == 0 {
            return Err(Fault::new(
                Code::Unconfigured,
                "the MultiMesh has no instances; set its instance_count",
            ));
        }
        let new = || {
            let instances = Arc::new(Self {
                multimesh: multimesh.instance_id(),
                buffer: runtime().lock().new_buffer("MultiMesh"),
                target: InstanceBuffer::new(multimesh.get_rid()),
                layout: Mutex::new(None),
                bounds: Mutex::new(None),
                follower: Mutex::new(Follower::new()),
            });
            add_presenter(Arc::downgrade(&instances) as _);
            instances
        };
        let instances = KNOWN
            .lock()
            .entry(multimesh.instance_id())
            .or_insert_with(new)
            .clone();
        let (id, old) = (instances.buffer.id(), *instances.layout.lock());
        if old != Some(layout) {
            let keeps = old.is_some_and(|old| {
                InstanceLayout {
                    count: layout.count,
                    ..old
                } == layout
            });
            runtime()
                .lock()
                .lay_out(id, Layout::floats(layout.rows() * 4), layout.count, keeps)?;
            *instances.layout.lock() = Some(layout);
        }
        Ok((id, layout))
    }
}

impl Presenter for Instances {
    fn present(&self) {
        let Ok(mut multimesh) = Gd::<MultiMesh>::try_from_instance_id(self.multimesh) else {
            return;
        };
        // Until a kernel has written, the MultiMesh keeps what it had.
        if runtime().lock().write_count(self.buffer.id()) == 0 {
            return;
        }
        let layout = *self.layout.lock();
        let (data, layout) = match self
            .follower
            .lock()
            .poll(self.buffer.id(), |_| layout, |_| true)
        {
            Ok(Some(Contents::OnMainDevice(storage, layout))) => {
                (InstanceData::Storage(storage), layout)
            }
            Ok(Some(Contents::OnHost(bytes, layout))) => (InstanceData::Host(bytes), layout),
            Ok(None) => return,
            Err(fault) => {
                report(&fault.at("MultiMesh"));
                return;
            }
        };
        let Some(layout) = layout.filter(|layout| *layout == layout_of(&multimesh)) else {
            return;
        };
        // The engine cannot know where the GPU puts instances, and would cull them at the origin.
        // Setting this also asks for a redraw in low-processor mode.
        let everywhere = Aabb::new(Vector3::splat(-UNCULLED), Vector3::splat(2.0 * UNCULLED));
        let bounds = Some(multimesh.get_custom_aabb()).filter(|own| *own != Aabb::default());
        let bounds = bounds.unwrap_or(everywhere);
        RenderingServer::singleton().multimesh_set_custom_aabb(multimesh.get_rid(), bounds);
        if self.bounds.lock().replace(bounds) != Some(bounds) {
            // A 2D node keeps the rectangle that it was last drawn with.
            multimesh.emit_changed();
        }
        match data {
            InstanceData::Host(bytes) if !has_device() => {
                multimesh.set_buffer(&PackedFloat32Array::from(
                    &bytemuck::pod_collect_to_vec::<u8, f32>(&bytes)[..],
                ));
            }
            data => self.target.fill(layout, data),
        }
    }
}
