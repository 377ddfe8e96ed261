//! What a ComputeEffect does in each frame: it is planned on the main thread, and dispatched on the
//! render thread with the RIDs of each view.

use std::sync::Arc;

use compute_nodes_graph::{Bound, Clock, Resource, Size};
use compute_nodes_runtime::data::{TexelFormat, Value};
use compute_nodes_runtime::{
    Code, Fault, Flush, Input, KernelCall, Native, ProgramSource, Shader, Signature,
};
use compute_nodes_shader::PortKind;
use godot::classes::{DisplayServer, RenderData, RenderSceneBuffersRd, Time};
use godot::prelude::*;
use parking_lot::Mutex;

use super::stage_node::StageNode;
use crate::device::{self, runtime};
use crate::engine::{Presenter, Tree, add_presenter};
use crate::log::{self, LastFault};

pub const COLOR: &str = "color_image";
pub const DEPTH: &str = "depth_texture";
pub const SCENE_DATA: &str = "scene_data_block";

pub struct EffectPass {
    stage: Arc<StageNode>,
    /// The shader that has passed the checks which only an effect has.
    checked: Mutex<Option<u64>>,
    failure: LastFault,
}

impl EffectPass {
    pub fn new(stage: Arc<StageNode>) -> Arc<Self> {
        // These stand in for the RIDs that come with each view.
        let stand_ins = [COLOR, DEPTH, SCENE_DATA]
            .into_iter()
            .zip(1..)
            .map(|(name, number)| {
                let mut bound = Bound::new(Resource::Native(Native(number)));
                // Depth means nothing between two texels.
                bound.sampling.linear = (name == DEPTH).then_some(false);
                (name, bound)
            });
        stage.change_kernel(|settings| {
            (settings.provided, settings.has_clock) = (stand_ins.collect(), true)
        });
        let pass = Arc::new(Self {
            stage,
            checked: Mutex::default(),
            failure: LastFault::default(),
        });
        add_presenter(Arc::downgrade(&pass) as _);
        pass
    }

    fn prepare(&self, shader: Result<Arc<Shader>, Fault>) -> Result<(), Fault> {
        let checked = match runtime().has_device() {
            true => shader.and_then(|shader| self.check(&shader).map(|()| shader)),
            false => Err(Fault::new(
                Code::Unavailable,
                "this renderer runs no compositor effects; use Forward+",
            )),
        };
        let has_color = checked
            .map_err(|fault| self.stage.at(fault))?
            .signature
            .port(COLOR)
            .is_ok();
        self.stage
            .runner
            .prepare(&Tree)
            .map_err(|fault| match fault.code {
                Code::Unconfigured if !has_color => Fault::new(
                    fault.code,
                    format!("{fault}; the screen's port must be named \"{COLOR}\""),
                ),
                _ => fault,
            })
    }

    fn check(&self, shader: &Shader) -> Result<(), Fault> {
        let signature = &shader.signature;
        check_filled_ports(signature)?;
        let is_new = self.checked.lock().replace(shader.id) != Some(shader.id);
        let format = signature
            .port(COLOR)
            .ok()
            .and_then(|port| signature.ports[port].format());
        if let Some(format) = format.filter(|format| is_new && *format != TexelFormat::RGBA16F) {
            let label = self.stage.label(&Tree);
            log::warn(&format!(
                "{label}: port \"{COLOR}\" declares {format}, but the colour buffer is rgba16f, which some GPUs misread"
            ));
        }
        Ok(())
    }

    pub fn render(&self, data: &Gd<RenderData>) {
        let buffers = data
            .get_render_scene_buffers()
            .and_then(|buffers| buffers.try_cast::<RenderSceneBuffersRd>().ok());
        let Some((buffers, scene)) = buffers.zip(data.get_render_scene_data()) else {
            return;
        };
        for view in 0..buffers.get_view_count() {
            let rids = [
                buffers.get_color_layer(view),
                buffers.get_depth_layer(view),
                scene.get_uniform_buffer(),
            ];
            if let Err(fault) = self.render_view(view, buffers.get_internal_size(), rids) {
                return self.failure.report(&fault);
            }
        }
    }

    fn render_view(&self, view: u32, pixels: Vector2i, rids: [Rid; 3]) -> Result<(), Fault> {
        let size = Size::Invocations([pixels.x.max(0) as u32, pixels.y.max(0) as u32, 1]);
        let clock = Clock {
            time: Time::singleton().get_ticks_usec() as f64 / 1e6,
            ..Clock::default()
        };
        let adjust = |call: &mut KernelCall| give_view(call, view, pixels, rids);
        let Some(job) = self
            .stage
            .runner
            .dispatch_now(runtime(), (size, clock), adjust)?
        else {
            return Ok(());
        };
        device::frame::run(Flush::Paced);
        let mut state = runtime().lock();
        // It waits for another backend, and would miss its place in this frame.
        if state.has_queued_tasks(&job) {
            state.cancel(&job);
        }
        drop(state);
        match log::take_failure(&job) {
            Some(fault) => return Err(fault.clone()),
            None => self.failure.clear(),
        }
        Ok(())
    }
}

impl Presenter for EffectPass {
    fn present(&self) {
        // A server loads the same scenes as its players, and misses nothing by drawing no effect.
        let is_headless = DisplayServer::singleton().get_name() == "headless";
        let shader = self
            .stage
            .kernel()
            .and_then(|kernel| kernel.shader)
            .filter(|_| !is_headless);
        if let Some(Err(fault)) = shader.map(|shader| self.prepare(shader)) {
            self.failure.report(&fault);
        }
    }
}

/// Gives the call a view's parameters, and its colour, depth and scene data.
fn give_view(
    call: &mut KernelCall,
    view: u32,
    pixels: Vector2i,
    rids: [Rid; 3],
) -> Result<(), Fault> {
    let ProgramSource::User(code) = call.source.clone() else {
        return Ok(());
    };
    let signature = &code.signature;
    for (name, rid) in [COLOR, DEPTH, SCENE_DATA].into_iter().zip(rids) {
        let Ok(port) = signature.port(name).map(|port| &signature.ports[port]) else {
            continue;
        };
        if name == COLOR && port.format().is_some() && !device::can_store_to(rid) {
            let message =
                "this renderer lets no compute shader store to the colour buffer; use Forward+";
            return Err(Fault::new(Code::Unavailable, message));
        }
        for slot in &mut call.slots[port.slot..][..port.port.count as usize] {
            if let Input::NativeBuffer(native) | Input::NativeTexture(native, _) = &mut slot.input {
                *native = Native(rid.to_u64());
            }
        }
    }
    view_parameters(signature, pixels, view)
        .try_for_each(|(index, value)| call.set_parameter(index, &value))
}

/// The parameters that come with a view, by index. One of another type, such as a view matrix
/// named `view`, is the user's.
pub fn view_parameters(
    signature: &Signature,
    size: Vector2i,
    view: u32,
) -> impl Iterator<Item = (usize, Value)> {
    let size = Value::vector([size.x.into(), size.y.into()], true);
    let values = [("raster_size", size), ("view", Value::Int(view.into()))];
    values.into_iter().filter_map(|(name, value)| {
        let index = signature.parameter(name).ok()?;
        signature.parameters[index].check(&value).ok()?;
        Some((index, value))
    })
}

/// The engine would refuse a port of another kind on every frame, in its own words.
fn check_filled_ports(signature: &Signature) -> Result<(), Fault> {
    use PortKind::{SampledTexture, StorageImage, Texture, UniformBuffer};
    for name in [COLOR, DEPTH, SCENE_DATA] {
        let Ok(port) = signature.port(name) else {
            continue;
        };
        let wanted = match (name, &signature.ports[port].port.kind) {
            (COLOR, StorageImage(_))
            | (COLOR | DEPTH, SampledTexture(_) | Texture(_))
            | (SCENE_DATA, UniformBuffer(_)) => continue,
            (COLOR, _) => "an image2D or a sampler2D",
            (DEPTH, _) => "a sampler2D",
            _ => "a uniform block",
        };
        return Err(Fault::invalid(format!("port \"{name}\" must be {wanted}")));
    }
    Ok(())
}
