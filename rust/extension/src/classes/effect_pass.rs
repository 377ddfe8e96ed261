//! What a ComputeEffect does in each frame: it is planned on the main thread, and dispatched on the
//! render thread with the RIDs of each view.

use std::sync::Arc;

use compute_nodes_graph::{Bound, Clock, Resource, Size};
use compute_nodes_runtime::data::TexelFormat;
use compute_nodes_runtime::{Code, Fault, Flush, Input, KernelCall, Native, ProgramSource, Shader};
use godot::classes::{CompositorEffect, RenderData, Time};
use godot::prelude::*;
use parking_lot::Mutex;

use super::effect_ports::{COLOR, Filling, filled_ports, view_parameters};
use super::effect_views::{Frame, Views};
use super::stage_node::StageNode;
use crate::classes::error::EffectError;
use crate::device::{self, runtime};
use crate::engine::{Presenter, Tree, add_presenter, is_headless};
use crate::log::{self, LastFault};

pub struct EffectPass {
    stage: Arc<StageNode>,
    views: Views,
    /// The shader that has passed the checks which only an effect has.
    checked: Mutex<Option<u64>>,
    failure: Arc<LastFault>,
    /// The reasons why it has no effect that have been logged.
    hindrances: Mutex<Vec<String>>,
}

impl EffectPass {
    pub fn new(stage: Arc<StageNode>) -> Arc<Self> {
        stage.change_kernel(|settings| settings.has_clock = true);
        let pass = Arc::new(Self {
            stage,
            views: Views::default(),
            checked: Mutex::default(),
            failure: Arc::default(),
            hindrances: Mutex::default(),
        });
        add_presenter(Arc::downgrade(&pass) as _);
        pass
    }

    /// Gives the ports that are filled in something to stand for the RIDs that come with each view.
    fn provide(&self, shader: &Shader) {
        let stand_ins = shader
            .signature
            .ports
            .iter()
            .zip(1..)
            .filter_map(|(port, number)| {
                let mut bound = Bound::new(Resource::Native(Native(number)));
                // Depth means nothing between two texels.
                bound.sampling.linear = (Filling::of(port)? == Filling::Depth).then_some(false);
                Some((port.name.clone(), bound))
            });
        self.stage
            .change_kernel(|settings| settings.provided = stand_ins.collect());
    }

    fn prepare(&self, shader: Result<Arc<Shader>, Fault>) -> Result<(), Fault> {
        let checked = match runtime().has_device() {
            true => shader.and_then(|shader| self.check(&shader).map(|()| shader)),
            false => Err(EffectError::NoEffects.into()),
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
                Code::Unconfigured if !has_color => Fault::from(EffectError::NoScreen(fault)),
                _ => fault,
            })
    }

    fn check(&self, shader: &Shader) -> Result<(), Fault> {
        let signature = &shader.signature;
        filled_ports(&self.stage, signature)
            .into_iter()
            .try_for_each(|(port, filling)| filling.check(port))?;
        let is_new = self.checked.lock().replace(shader.id) != Some(shader.id);
        if is_new {
            self.provide(shader);
            self.hindrances.lock().clear();
            self.views.textures.release_all();
        }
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

    /// Runs on a grid of `scale` times the view's pixels.
    pub fn render(
        &self,
        (effect, moment): (&CompositorEffect, i32),
        data: &Gd<RenderData>,
        scale: f64,
    ) {
        let shader = self.stage.kernel().and_then(|kernel| kernel.shader().ok());
        let Some(shader) = shader.filter(|shader| Some(shader.id) == *self.checked.lock()) else {
            return;
        };
        let ports = filled_ports(&self.stage, &shader.signature);
        let Some(mut frame) = Frame::of((self.stage.node, moment), data, &ports, scale)
            .filter(|_| self.views.ask_for_buffers(effect, &ports))
        else {
            return;
        };
        let rendered = (0..frame.view_count()).try_for_each(|view| {
            let rids = self
                .views
                .rids(&mut frame, view)
                .map_err(|fault| self.stage.at(fault))?;
            rids.map_or(Ok(()), |rids| {
                self.render_view(view, frame.raster_size, &rids)
            })
        });
        if let Err(fault) = rendered {
            return self.failure.report(&fault);
        }
        for hindrance in frame.hindrances() {
            if !self.hindrances.lock().contains(&hindrance) {
                log::warn(&format!("{}: {hindrance}", self.stage.label(&Tree)));
                self.hindrances.lock().push(hindrance);
            }
        }
    }

    fn render_view(&self, view: u32, pixels: Vector2i, rids: &[(&str, Rid)]) -> Result<(), Fault> {
        let size = Size::Invocations([pixels.x.max(0) as u32, pixels.y.max(0) as u32, 1]);
        let clock = Clock {
            time: Time::singleton().get_ticks_usec() as f64 / 1e6,
            ..Clock::default()
        };
        let mut can_fail = false;
        let adjust = |call: &mut KernelCall| {
            can_fail = call.can_fail();
            give_view(call, view, pixels, rids)
        };
        let Some(job) = self
            .stage
            .runner
            .dispatch_now(runtime(), (size, clock), adjust)?
        else {
            return Ok(());
        };
        device::frame::run(Flush::Paced);
        runtime().change(|state| {
            // It waits for another backend, and would miss its place in this frame.
            if state.has_queued_tasks(&job) {
                state.cancel(&job);
            }
        });
        match log::take_failure(&job) {
            Some(fault) => return Err(fault.clone()),
            None if can_fail => self.failure.follow(job),
            None => self.failure.clear(),
        }
        Ok(())
    }
}

impl Presenter for EffectPass {
    fn present(&self) {
        // A server loads the same scenes as its players, and misses nothing by drawing no effect.
        let shader = self
            .stage
            .kernel()
            .and_then(|kernel| kernel.shader)
            .filter(|_| !is_headless());
        if let Some(Err(fault)) = shader.map(|shader| self.prepare(shader)) {
            self.failure.report(&fault);
        }
    }
}

/// Gives the call a view's parameters, and the RIDs for the ports that are filled in.
fn give_view(
    call: &mut KernelCall,
    view: u32,
    pixels: Vector2i,
    rids: &[(&str, Rid)],
) -> Result<(), Fault> {
    let ProgramSource::User(code) = call.source.clone() else {
        return Ok(());
    };
    let signature = &code.signature;
    for (name, rid) in rids {
        let Ok(port) = signature.port(name).map(|port| &signature.ports[port]) else {
            continue;
        };
        for slot in &mut call.slots[port.slots()] {
            if let Input::NativeBuffer(native) | Input::NativeTexture(native, _) = &mut slot.input {
                *native = Native(rid.to_u64());
            }
        }
    }
    view_parameters(signature, pixels, view)
        .try_for_each(|(index, value)| call.set_parameter(index, &value))
}
