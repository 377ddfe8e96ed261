//! Finds what fills an effect's ports in each view of a frame. Only for the render thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use compute_nodes_graph::NodeId;
use compute_nodes_runtime::data::TexelFormat;
use compute_nodes_runtime::library::TextureCopy;
use compute_nodes_runtime::{
    Fault, Input, KernelCall, Lane, Native, Placement, PortInfo, Preview, Sampling, TextureKind,
    Workspace, kernels,
};
use godot::classes::compositor_effect::EffectCallbackType;
use godot::classes::rendering_server::{CompositorEffectFlags, ViewportScaling3DMode};
use godot::classes::{
    CompositorEffect, RenderData, RenderSceneBuffersRd, RenderSceneData, RenderingServer,
};
use godot::prelude::*;
use parking_lot::Mutex;

use super::effect_ports::{Filling, temporary_format};
use crate::classes::error::EffectError;
use crate::convert::enum_number;
use crate::device::{self, FrameTextures, Temporary, runtime};

/// Where the Forward+ renderer keeps the normals.
const NORMALS: (&str, &str) = ("forward_clustered", "normal_roughness");

type Ports<'a> = [(&'a PortInfo, Filling)];

/// One viewport's frame, as one effect meets it.
pub struct Frame<'a> {
    buffers: Gd<RenderSceneBuffersRd>,
    scene_data: Gd<RenderSceneData>,
    ports: &'a Ports<'a>,
    effect: i64,
    /// Its `effect_callback_type`.
    moment: i32,
    pub raster_size: Vector2i,
    /// The temporary textures that no effect writes.
    unwritten: Vec<&'a str>,
}

#[derive(Default)]
pub struct Views {
    workspace: Workspace,
    pub textures: FrameTextures,
    /// The camera that each view of each viewport had in the last frame.
    cameras: Mutex<BTreeMap<(InstanceId, u32), (Projection, Transform3D)>>,
    /// Whether normals and velocities are needed by the shader, and by the effect's own properties.
    asked: Mutex<[[bool; 2]; 2]>,
}

impl<'a> Frame<'a> {
    pub fn of(
        (stage, moment): (NodeId, i32),
        data: &Gd<RenderData>,
        ports: &'a Ports<'a>,
        scale: f64,
    ) -> Option<Self> {
        let buffers = data
            .get_render_scene_buffers()?
            .try_cast::<RenderSceneBuffersRd>()
            .ok()?;
        // Rounding alone must not add a pixel.
        let scaled = |side: i32| ((f64::from(side) * scale - 1e-3).ceil() as i32).max(1);
        Some(Self {
            raster_size: Vector2i::from_array(buffers.get_internal_size().to_array().map(scaled)),
            buffers,
            scene_data: data.get_render_scene_data()?,
            ports,
            effect: stage.0,
            moment,
            unwritten: Vec::new(),
        })
    }

    pub fn view_count(&self) -> u32 {
        self.buffers.get_view_count()
    }

    fn stores_color(&self) -> bool {
        self.ports
            .iter()
            .any(|(port, filling)| *filling == Filling::Color && port.port.access.stores)
    }

    /// Why the effect does not do what it seems to.
    pub fn hindrances(&self) -> Vec<String> {
        const ADVICE: &str = "set effect_callback_type to Post Transparent";
        let is_unresolved = self.moment != EffectCallbackType::POST_TRANSPARENT.ord()
            && enum_number(&self.buffers, "get_msaa_3d") != 0;
        let is_undrawn = self.moment == EffectCallbackType::PRE_OPAQUE.ord();
        let reads_velocity = self
            .ports
            .iter()
            .any(|(_, filling)| *filling == Filling::Velocity);
        let early = match () {
            _ if self.stores_color() && is_unresolved => {
                Some("with MSAA the engine overwrites the colours that it stores")
            }
            _ if self.stores_color() && is_undrawn => {
                Some("the engine draws over the colours that it stores")
            }
            _ if reads_velocity && (is_unresolved || is_undrawn) => {
                Some("velocity_texture is still that of the frame before")
            }
            _ => None,
        };
        let unwritten = self
            .unwritten
            .iter()
            .map(|name| format!("no effect of the compositor writes \"{name}\""));
        early
            .map(|reason| format!("{reason}; {ADVICE}"))
            .into_iter()
            .chain(unwritten)
            .collect()
    }
}

impl Views {
    /// Has the renderer make the buffers that the ports need, and says whether it knew of them when
    /// this frame began.
    pub fn ask_for_buffers(&self, effect: &CompositorEffect, ports: &Ports) -> bool {
        let needs = |wanted| ports.iter().any(|(_, filling)| *filling == wanted);
        let now = [
            [
                needs(Filling::NormalRoughness),
                effect.get_needs_normal_roughness(),
            ],
            [needs(Filling::Velocity), effect.get_needs_motion_vectors()],
        ];
        let before = std::mem::replace(&mut *self.asked.lock(), now);
        let flags = [
            CompositorEffectFlags::NEEDS_ROUGHNESS,
            CompositorEffectFlags::NEEDS_MOTION_VECTORS,
        ];
        let mut is_known = true;
        for ((flag, [shader, own]), before) in flags.into_iter().zip(now).zip(before) {
            if [shader, own] != before {
                RenderingServer::singleton().compositor_effect_set_flag(
                    effect.get_rid(),
                    flag,
                    shader || own,
                );
                is_known &= !shader || own;
            }
        }
        is_known
    }

    /// Each port's name and RID; nothing while one of them is not ready.
    pub fn rids<'a>(
        &self,
        frame: &mut Frame<'a>,
        view: u32,
    ) -> Result<Option<Vec<(&'a str, Rid)>>, Fault> {
        let mut rids = Vec::new();
        // Every temporary texture is claimed, even in a frame that the effect misses.
        for &(port, filling) in frame.ports {
            let rid = self.rid(frame, view, port, filling);
            let at_port = |fault: Fault| {
                if filling.is_fixed() {
                    fault
                } else {
                    fault.at(format_args!("port \"{}\"", port.name))
                }
            };
            rids.push(rid.map_err(at_port)?.map(|rid| (port.name.as_str(), rid)));
        }
        Ok(rids.into_iter().collect())
    }

    fn rid<'a>(
        &self,
        frame: &mut Frame<'a>,
        view: u32,
        port: &'a PortInfo,
        filling: Filling,
    ) -> Result<Option<Rid>, Fault> {
        let (color, stores_color) = (frame.buffers.get_color_layer(view), frame.stores_color());
        let buffers = &mut frame.buffers;
        let unavailable = |what| Err(EffectError::Renderer(what).into());
        Ok(Some(match filling {
            Filling::Color if port.format().is_some() && !device::can_store_to(color) => {
                return unavailable("lets no compute shader store to the colour buffer");
            }
            Filling::Screen if stores_color => return self.copy_screen(buffers, view),
            Filling::Color | Filling::Screen => color,
            Filling::Depth => buffers.get_depth_layer(view),
            Filling::SceneData => frame.scene_data.get_uniform_buffer(),
            Filling::NormalRoughness if buffers.has_texture(NORMALS.0, NORMALS.1) => {
                buffers.get_texture_slice(NORMALS.0, NORMALS.1, view, 0, 1, 1)
            }
            Filling::NormalRoughness => return unavailable("keeps no normals"),
            Filling::Velocity => match buffers.get_velocity_layer(view) {
                Rid::Invalid => return unavailable("keeps no velocities"),
                _ if enum_number(buffers, "get_scaling_3d_mode")
                    == ViewportScaling3DMode::FSR2.ord() =>
                {
                    return self.complete_velocities(frame, view);
                }
                velocities => velocities,
            },
            Filling::Temporary => {
                let temporary = Temporary {
                    name: &port.name,
                    effect: frame.effect,
                    stores: port.port.access.stores,
                    format: temporary_format(port),
                    size: frame.raster_size,
                };
                let (rid, is_written) = temporary.get(&self.textures, buffers, view)?;
                frame
                    .unwritten
                    .extend((!is_written).then_some(port.name.as_str()));
                rid
            }
        }))
    }

    /// The engine lets nobody copy from the colour buffer but a shader.
    fn copy_screen(
        &self,
        buffers: &mut Gd<RenderSceneBuffersRd>,
        view: u32,
    ) -> Result<Option<Rid>, Fault> {
        let (size, format) = (buffers.get_internal_size(), TexelFormat::RGBA16F);
        let copy = self.textures.get(buffers, "screen", view, (format, size))?;
        let [from, to] = [buffers.get_color_layer(view), copy].map(input);
        let pass = TextureCopy {
            from: (from, 0),
            to,
            kind: TextureKind::Flat,
            format,
            size: [size.x as u32, size.y as u32, 1],
            halves: false,
        };
        self.run_now(copy, |preview, place| pass.call(preview, place))
    }

    /// See `velocity.glsl`.
    fn complete_velocities(&self, frame: &mut Frame, view: u32) -> Result<Option<Rid>, Fault> {
        let (buffers, size) = (
            &mut frame.buffers.clone(),
            frame.buffers.get_internal_size(),
        );
        let (mut projection, place) = (
            frame.scene_data.get_view_projection(view),
            frame.scene_data.get_cam_transform(),
        );
        // An older engine gives the projection before it has turned y and depth round.
        if projection.cols[1].y > 0.0 {
            projection = Projection::create_depth_correction(true) * projection;
        }
        let mut cameras = self.cameras.lock();
        cameras.retain(|(buffers, _), _| buffers.lookup_validity());
        let (mut last, last_place) = cameras
            .insert((buffers.instance_id(), view), (projection, place))
            .unwrap_or((projection, place));
        // The jitter is no movement.
        let jittered = if projection.is_orthogonal() { 3 } else { 2 };
        (last.cols[jittered].x, last.cols[jittered].y) =
            (projection.cols[jittered].x, projection.cols[jittered].y);
        let [x, y, z, w] =
            (last * Projection::from(last_place.affine_inverse() * place) * projection.inverse())
                .cols
                .map(|column| column.to_array());

        let whole = self
            .textures
            .get(buffers, "velocity", view, (TexelFormat::RGBA16F, size))?;
        let size = size.to_array().map(|side| side as u32);
        let pass = kernels::Velocity {
            drawn: input(buffers.get_velocity_layer(view)),
            depth: input(buffers.get_depth_layer(view)),
            whole: input(whole),
            x,
            y,
            z,
            w,
            size,
        };
        self.run_now(whole, |preview, place| {
            KernelCall::built_in(
                preview,
                place,
                pass,
                String::new(),
                [size[0].div_ceil(8), size[1].div_ceil(8), 1],
            )
        })
    }

    /// Gives the texture that the call writes, unless its program is still pending.
    fn run_now(
        &self,
        written: Rid,
        call: impl FnOnce(&Preview, (&Arc<str>, Placement)) -> Result<KernelCall, Fault>,
    ) -> Result<Option<Rid>, Fault> {
        let job = runtime().change(|state| {
            state.submit_brief(
                &self.workspace,
                (&"ComputeEffect".into(), Lane::Frame),
                true,
                |preview, place| Ok(vec![call(preview, place)?]),
            )
        })?;
        Ok(job.map(|_| written))
    }
}

fn input(texture: Rid) -> Input {
    Input::NativeTexture(
        Native(texture.to_u64()),
        Sampling {
            linear: Some(false),
            repeat: None,
        },
    )
}
