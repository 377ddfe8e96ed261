//! A MultiMesh as a port. Kernels write a buffer of ours, which is copied in before each frame
//! that follows a write: the engine replaces the MultiMesh's own buffer whenever it likes.

use std::collections::BTreeMap;
use std::sync::Arc;

use compute_nodes_graph::{
    Attachment, EngineObject, InstanceLayout, NodeId, Resource, Sources, User,
};
use compute_nodes_runtime::{Code, Fault, Handle, PortInfo, ResourceId, State};
use godot::classes::multi_mesh::TransformFormat;
use godot::classes::{MultiMesh, RenderingServer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::follower::{Contents, Follower};
use super::{Presenter, add_presenter};
use crate::device::{InstanceBuffer, InstanceData, runtime};
use crate::log::report;
use crate::registry::{self, id_of};
use crate::shared::SharedResource;

/// Half the side of the box that stands in for a missing `custom_aabb`.
const UNCULLED: f32 = 1e6;

/// Each lives as long as its MultiMesh.
static KNOWN: Mutex<BTreeMap<InstanceId, Arc<Instances>>> = Mutex::new(BTreeMap::new());

struct Instances {
    multimesh: InstanceId,
    buffer: Handle,
    target: Arc<InstanceBuffer>,
    bounds: Mutex<Option<Aabb>>,
    /// It notes the buffer's count and bytes with its contents.
    follower: Mutex<Follower<(usize, usize)>>,
}

pub fn forget_freed() {
    KNOWN
        .lock()
        .retain(|multimesh, _| multimesh.lookup_validity());
}

fn layout_of(multimesh: &MultiMesh) -> InstanceLayout {
    InstanceLayout {
        count: multimesh.get_instance_count().max(0) as usize,
        is_3d: multimesh.get_transform_format() == TransformFormat::TRANSFORM_3D,
        has_colors: multimesh.is_using_colors(),
        has_custom_data: multimesh.is_using_custom_data(),
    }
}

/// A MultiMesh at a port, or a node that draws one. Neither signals a change.
pub struct MultiMeshPort {
    owner: NodeId,
    _kept: Option<SharedResource>,
}

impl MultiMeshPort {
    pub fn of_resource(multimesh: Gd<MultiMesh>) -> Arc<Self> {
        Arc::new(Self {
            owner: id_of(&multimesh),
            _kept: Some(SharedResource::new(multimesh)),
        })
    }

    pub fn of_node(node: &Gd<Node>) -> Option<Arc<Self>> {
        let draws_one =
            node.is_class("MultiMeshInstance2D") || node.is_class("MultiMeshInstance3D");
        draws_one.then(|| {
            Arc::new(Self {
                owner: id_of(node),
                _kept: None,
            })
        })
    }
}

fn multimesh_of(owner: NodeId) -> Option<Gd<MultiMesh>> {
    let owner = registry::object::<Object>(owner)?;
    owner
        .try_cast()
        .or_else(|node| node.get("multimesh").try_to())
        .ok()
}

impl EngineObject for MultiMeshPort {
    fn id(&self) -> NodeId {
        self.owner
    }

    fn is_set_up_late(&self) -> bool {
        true
    }

    fn attach(
        self: Arc<Self>,
        _: &PortInfo,
        _: Option<User>,
        sources: &mut Sources,
    ) -> Result<Attachment, Fault> {
        let (owner, unset) = (self.owner, |message| {
            Fault::new(Code::Unconfigured, message)
        });
        let multimesh = multimesh_of(owner).ok_or_else(|| unset("the node has no MultiMesh"))?;
        let (id, layout) = (id_of(&multimesh), layout_of(&multimesh));
        if layout.count == 0 {
            return Err(unset(
                "the MultiMesh has no instances; set its instance_count",
            ));
        }
        sources.probe(move || {
            multimesh_of(owner).is_some_and(|now| id_of(&now) == id && layout_of(&now) == layout)
        });
        Ok(Resource::Instances(buffer_of(&multimesh), layout).into())
    }
}

fn buffer_of(multimesh: &Gd<MultiMesh>) -> ResourceId {
    let new = || {
        let instances = Arc::new(Instances {
            multimesh: multimesh.instance_id(),
            buffer: runtime().lock().new_buffer("MultiMesh"),
            target: InstanceBuffer::new(multimesh.get_rid()),
            bounds: Mutex::new(None),
            follower: Mutex::new(Follower::new()),
        });
        add_presenter(Arc::downgrade(&instances) as _);
        instances
    };
    KNOWN
        .lock()
        .entry(multimesh.instance_id())
        .or_insert_with(new)
        .buffer
        .id()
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
        let id = self.buffer.id();
        let measure = |state: &State| (state.buffer(id).count, state.byte_size(id));
        let polled = self.follower.lock().poll(id, measure, |_| true);
        let (data, written) = match polled {
            Ok(Some(Contents::OnMainDevice(storage, written))) => {
                (InstanceData::Storage(storage), written)
            }
            Ok(Some(Contents::OnHost(bytes, written))) => (InstanceData::Host(bytes), written),
            Ok(None) => return,
            Err(fault) => {
                report(&fault.at("MultiMesh"));
                return;
            }
        };
        // A script may have changed the MultiMesh since the kernel ran.
        let layout = layout_of(&multimesh);
        if written != (layout.count, layout.count * layout.stride()) {
            return;
        }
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
            InstanceData::Host(bytes) if !runtime().has_device() => {
                multimesh.set_buffer(&PackedFloat32Array::from(
                    &bytemuck::pod_collect_to_vec::<u8, f32>(&bytes)[..],
                ));
            }
            data => self.target.fill(layout, data),
        }
    }
}
