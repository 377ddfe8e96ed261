//! Shows what kernels have written for a MultiMesh. They write a buffer of ours, which is copied in
//! before each frame that follows a write: the engine replaces the MultiMesh's own whenever it likes.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use compute_nodes_graph::{InstanceLayout, NodeId};
use compute_nodes_runtime::{Fault, Handle, Part, Presentation, ResourceId, State};
use godot::classes::multi_mesh::TransformFormat;
use godot::classes::{MultiMesh, MultiMeshInstance3D, RenderingServer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::follower::{Arrival, Follower};
use super::indirect::MeshSurvey;
use super::overflow::Overflow;
use super::{EVERYWHERE, Presenter};
use crate::device::{Drawn, IndirectMesh, InstanceBuffer, InstanceData, runtime};
use crate::engine::{all_kept, kept_for, lift_range_end, presentation_of, scene_tree};
use crate::log::{report, warn};
use crate::registry;
use crate::registry::id_of;

static SET_ASIDE: Mutex<Vec<ResourceId>> = Mutex::new(Vec::new());

/// It lives as long as its MultiMesh.
struct Instances {
    multimesh: InstanceId,
    presentation: Arc<Presentation>,
    /// The nodes that are known to draw it, or the MultiMesh itself until they have been looked for.
    drawers: Mutex<BTreeSet<NodeId>>,
    buffer: Handle,
    /// The buffer's counter. All instances past it are collapsed, so drawing more does no harm.
    shown: Handle,
    target: Arc<InstanceBuffer>,
    bounds: Mutex<Option<Aabb>>,
    /// The buffer's writes up to this number are not to be shown.
    erased_writes: AtomicU64,
    progress: Mutex<Progress>,
}

struct Progress {
    /// It notes the buffer's count and bytes with its contents, and the count that the MultiMesh had.
    follower: Follower<([usize; 2], usize)>,
    survey: MeshSurvey,
    /// The mesh to draw indirectly, as of the last frame.
    indirect: Option<IndirectMesh>,
    /// How the MultiMesh was last filled.
    filled: Option<(InstanceLayout, Drawn)>,
    overflow: Overflow,
}

pub fn layout_of(multimesh: &MultiMesh) -> InstanceLayout {
    InstanceLayout {
        count: multimesh.get_instance_count().max(0) as usize,
        is_3d: multimesh.get_transform_format() == TransformFormat::TRANSFORM_3D,
        has_colors: multimesh.is_using_colors(),
        has_custom_data: multimesh.is_using_custom_data(),
    }
}

/// The buffer that kernels write for it. `bound` is the MultiMesh, or a node that draws it.
pub fn buffer_of(multimesh: &Gd<MultiMesh>, bound: NodeId) -> ResourceId {
    let make = |this: &Weak<Instances>| {
        let [buffer, shown] = ["MultiMesh", "MultiMesh count"]
            .map(|name| runtime().change(|state| state.new_buffer(name)));
        runtime()
            .change(|state| state.set_counter(buffer.id(), Some(shown.id())))
            .expect("a new buffer takes any counter");
        Instances {
            multimesh: multimesh.instance_id(),
            presentation: presentation_of(buffer.id(), this),
            drawers: Mutex::new([id_of(multimesh)].into()),
            buffer,
            shown,
            target: InstanceBuffer::new(multimesh.get_rid()),
            bounds: Mutex::new(None),
            erased_writes: AtomicU64::new(0),
            progress: Mutex::new(Progress {
                follower: Follower::new(),
                survey: MeshSurvey::default(),
                indirect: None,
                filled: None,
                overflow: Overflow::default(),
            }),
        }
    };
    let instances = kept_for(id_of(multimesh), || Arc::new_cyclic(make));
    instances
        .drawers
        .lock()
        .extend(Some(bound).filter(|bound| *bound != id_of(multimesh)));
    instances.buffer.id()
}

fn behind(buffer: ResourceId) -> Option<(Arc<Instances>, Gd<MultiMesh>)> {
    let instances = all_kept::<Instances>()
        .into_iter()
        .find(|known| known.buffer.id() == buffer)?;
    let multimesh = Gd::try_from_instance_id(instances.multimesh).ok()?;
    Some((instances, multimesh))
}

pub fn multimesh_behind(buffer: ResourceId) -> Option<Gd<MultiMesh>> {
    behind(buffer).map(|(_, multimesh)| multimesh)
}

/// Keeps a MultiMesh's instances out of a scene that is being saved, unless someone has placed them
/// by hand and no kernel has replaced them yet. The engine saves what its renderer holds.
pub fn set_instances_aside(buffer: ResourceId) {
    let Some((instances, multimesh)) = behind(buffer).filter(|it| it.1.get_instance_count() > 0)
    else {
        return;
    };
    let is_written = runtime().look().write_count(buffer) > instances.erased_writes.load(Relaxed);
    let is_blank = || {
        // A buffer that was never set is undefined, until this makes the engine give it zeros.
        match layout_of(&multimesh).is_3d {
            true => _ = multimesh.get_instance_transform(0),
            false => _ = multimesh.get_instance_transform_2d(0),
        }
        multimesh
            .get_buffer()
            .as_slice()
            .iter()
            .all(|number| *number == 0.0)
    };
    if is_written || is_blank() {
        instances.target.allocate(
            InstanceLayout {
                count: 0,
                ..layout_of(&multimesh)
            },
            None,
        );
        SET_ASIDE.lock().push(buffer);
    }
}

/// Takes out of a MultiMesh what kernels have written for it, and leaves it blank.
pub fn erase_instances(buffer: ResourceId) {
    let Some((instances, mut multimesh)) = behind(buffer) else {
        return;
    };
    let writes = runtime().look().write_count(buffer);
    if instances.erased_writes.swap(writes, Relaxed) < writes {
        let layout = layout_of(&multimesh);
        instances.target.allocate(layout, None);
        multimesh.set_buffer(&vec![0.0; layout.count * layout.stride() / 4].into());
    }
}

pub fn put_instances_back() {
    let set_aside = std::mem::take(&mut *SET_ASIDE.lock());
    for (instances, multimesh) in set_aside.into_iter().filter_map(behind) {
        instances.target.allocate(layout_of(&multimesh), None);
        let visible = multimesh.get_visible_instance_count();
        RenderingServer::singleton().multimesh_set_visible_instances(multimesh.get_rid(), visible);
        instances.progress.lock().follower = Follower::new();
        instances.present();
    }
}

impl Instances {
    /// How to draw contents that are on the main device.
    fn drawn_from_device(&self, multimesh: &MultiMesh, progress: &mut Progress) -> Drawn {
        let own = multimesh.get_visible_instance_count();
        let shown = runtime()
            .look()
            .on_main_device(self.shown.id())
            .map(|held| held.storage);
        // A kernel with no counter does not end it, since each change makes the buffer anew.
        let is_counted = shown.is_some() || progress.indirect.is_some();
        let mesh = multimesh
            .get_mesh()
            .filter(|_| is_counted && own < 0 && layout_of(multimesh).is_3d);
        if mesh.is_none() {
            progress.survey.rest();
        }
        match mesh.and_then(|mesh| {
            progress
                .survey
                .indirect(mesh, NodeId(self.multimesh.to_i64()))
        }) {
            Some(mesh) => Drawn::Indirectly(mesh, shown),
            None => Drawn::First(own),
        }
    }

    /// Says whether there was something new to show.
    fn fill(&self, multimesh: &mut Gd<MultiMesh>, progress: &mut Progress) -> Result<bool, Fault> {
        let from_device = self.drawn_from_device(multimesh, progress);
        if std::mem::replace(&mut progress.indirect, from_device.mesh()) != from_device.mesh() {
            progress.follower = Follower::new();
        }
        let id = self.buffer.id();
        let measure = |state: &State| {
            (
                [state.buffer(id).count, state.byte_size(id)],
                state.buffer(id).declared_count,
            )
        };
        let contents = progress.follower.poll(id, Part::ALL, measure, |_| true)?;
        // A script may have changed the MultiMesh since the kernel ran.
        if let Some(
            Arrival::OnMainDevice(_, ([count, _], declared))
            | Arrival::OnHost(_, ([count, _], declared)),
        ) = contents
            && (declared..count).contains(&layout_of(multimesh).count)
        {
            multimesh.set_instance_count(count as i32);
        }
        let layout = layout_of(multimesh);
        let fits = |(written, _)| {
            layout.count > 0 && written == [layout.count, layout.count * layout.stride()]
        };
        let (data, drawn) = match contents {
            Some(Arrival::OnMainDevice(storage, written)) if fits(written) => {
                (InstanceData::Storage(storage), from_device)
            }
            Some(Arrival::OnHost(first, written)) if fits(written) => {
                // `check_limit` could not tell a limit of 0 from what a resize leaves.
                let (alive, own) = (
                    first.region.count.max(1),
                    multimesh.get_visible_instance_count(),
                );
                let most = usize::try_from(own).unwrap_or(layout.count);
                (
                    InstanceData::Host(first),
                    Drawn::First(if alive < most { alive as i32 } else { own }),
                )
            }
            _ => return Ok(false),
        };
        progress.filled = Some((layout, drawn));
        self.set_bounds(multimesh);
        match (data, drawn) {
            (InstanceData::Host(first), Drawn::First(count)) if !runtime().has_device() => {
                let mut floats = PackedFloat32Array::new();
                floats.resize(layout.count * layout.stride() / 4);
                first.copy_to(
                    &mut bytemuck::cast_slice_mut(floats.as_mut_slice())[..first.region.size()],
                );
                multimesh.set_buffer(&floats);
                self.target.draw_first(count);
            }
            (data, _) => self.target.fill(layout, data, drawn),
        }
        Ok(true)
    }

    /// The engine cannot know where the GPU puts instances, and would cull them at the origin.
    /// Setting this also asks for a redraw in low-processor mode.
    fn set_bounds(&self, multimesh: &MultiMesh) {
        let bounds = Some(multimesh.get_custom_aabb()).filter(|own| *own != Aabb::default());
        let bounds = bounds.unwrap_or(EVERYWHERE);
        RenderingServer::singleton().multimesh_set_custom_aabb(multimesh.get_rid(), bounds);
        *self.bounds.lock() = Some(bounds);
    }
}

impl Presenter for Instances {
    fn present(&self) {
        let Ok(mut multimesh) = Gd::<MultiMesh>::try_from_instance_id(self.multimesh) else {
            return self.presentation.is_watched.store(false, Relaxed);
        };
        // Until a kernel has written, the MultiMesh keeps what it had.
        let writes = runtime().look().write_count(self.buffer.id());
        if writes <= self.erased_writes.load(Relaxed) {
            self.presentation.shown.fetch_max(writes, Relaxed);
            return;
        }
        let (mut progress, bounds) = (self.progress.lock(), *self.bounds.lock());
        let filled = self.fill(&mut multimesh, &mut progress);
        let lost = progress.overflow.make_room(self.buffer.id());
        let own = multimesh.get_visible_instance_count();
        match progress.filled {
            Some((_, Drawn::Indirectly(..))) => self.target.write_commands(),
            Some((layout, Drawn::First(limit))) if limit != own && filled != Ok(true) => {
                self.target
                    .check_limit(own, layout != layout_of(&multimesh));
            }
            _ => {}
        }
        let shown = progress
            .follower
            .caught_up()
            .or(filled.is_err().then_some(writes));
        self.presentation
            .shown
            .fetch_max(shown.unwrap_or(0), Relaxed);
        drop(progress);
        if let Ok(Some(lost)) = lost {
            warn(&format!(
                "MultiMesh: {lost} appended instances did not fit. It grows for later runs; raise its instance_count to lose none"
            ));
        }
        if let Err(fault) = filled.and(lost) {
            report(&fault.at("MultiMesh"));
        }
        if bounds != *self.bounds.lock() {
            // A 2D node keeps the rectangle that it was last drawn with.
            multimesh.emit_changed();
        }
    }

    fn before_draw(&self) {
        let (Some(bounds), own) = (*self.bounds.lock(), NodeId(self.multimesh.to_i64())) else {
            return;
        };
        let mut drawers = self.drawers.lock();
        // Nothing leads from a MultiMesh to its nodes.
        if drawers.remove(&own)
            && drawers.is_empty()
            && let Some(root) = scene_tree().and_then(|tree| tree.get_root())
        {
            drawers.extend(
                root.find_children_ex("*")
                    .type_("MultiMeshInstance3D")
                    .owned(false)
                    .done()
                    .iter_shared()
                    .map(|node| id_of(&node)),
            );
        }
        drawers.retain(|node| {
            let node = registry::object::<MultiMeshInstance3D>(*node)
                .filter(|node| node.get_multimesh().as_ref().map(id_of) == Some(own));
            node.map(|node| lift_range_end(&node.upcast(), bounds == EVERYWHERE))
                .is_some()
        });
    }

    fn is_wanted(&self) -> bool {
        self.multimesh.lookup_validity()
    }
}
