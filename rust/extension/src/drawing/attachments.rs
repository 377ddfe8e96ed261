//! What a kernel needs besides its own dispatch when the engine's objects fill its ports.

use std::any::Any;
use std::sync::Arc;

use compute_nodes_runtime::data::{TexelFormat, Value};
use compute_nodes_runtime::{
    Bound, BoundKernel, Draft, Fault, Lane, Programs, Resource, ResourceId, Shader, Size,
    Specialization, State,
};
use compute_nodes_shader::{GlslOptions, compile_glsl};
use godot::classes::MultiMesh;
use godot::prelude::*;
use parking_lot::Mutex;

use super::multimesh::{Instances, layout_of};
use crate::context::runtime;
use crate::device::InstanceLayout;
use crate::stage::Sources;

const COPY_TEXTURE: &str = include_str!("../../../../shaders/drawing/copy_texture.glsl");
const HIDE_DEAD: &str = include_str!("../../../../shaders/drawing/hide_dead.glsl");
/// The constant of multimesh.glslinc.
pub const LAYOUT_CONSTANT: &str = "multimesh_layout";

#[derive(Default)]
pub struct Attachments {
    /// Absent while bindings are only checked or wired, when nothing is copied.
    pub lane: Option<Lane>,
    before: Vec<(BoundKernel, Size)>,
    after: Vec<(BoundKernel, Size)>,
    instances: Vec<(ResourceId, InstanceLayout)>,
    kept: Vec<Arc<dyn Any + Send + Sync>>,
}

/// One of our own kernels, with its ports filled as they are. They share programs, so that a new
/// plan compiles nothing.
fn helper(source: String, lane: Lane, ports: [Resource; 2]) -> Result<BoundKernel, Fault> {
    static COMPILED: Mutex<Vec<(String, Arc<Shader>)>> = Mutex::new(Vec::new());
    let mut compiled = COMPILED.lock();
    let shader = match compiled.iter().find(|(known, _)| *known == source) {
        Some((_, shader)) => shader.clone(),
        None => {
            let spirv =
                compile_glsl(&source, &GlslOptions::default()).expect("a built-in kernel compiles");
            let shader = Shader::load(&spirv)?;
            compiled.push((source, shader.clone()));
            shader
        }
    };
    let program = Programs::default().get(runtime(), &shader, &Specialization::default())?;
    BoundKernel::new(
        program,
        "Compute Nodes drawing".into(),
        lane,
        true,
        ports.map(|port| Some(Bound::new(port))).into(),
    )
}

impl Attachments {
    pub fn new(lane: Lane) -> Self {
        Self {
            lane: Some(lane),
            ..Self::default()
        }
    }

    pub(super) fn keep(&mut self, object: Arc<dyn Any + Send + Sync>) {
        self.kept.push(object);
    }

    /// Has the main device copy a texture of the engine's before each dispatch.
    pub(super) fn copy_first(
        &mut self,
        source: Resource,
        copy: ResourceId,
        format: TexelFormat,
    ) -> Result<(), Fault> {
        let code = COPY_TEXTURE.replace("rgba32f", &format.to_string());
        self.before.push((
            helper(code, Lane::Frame, [source, Resource::Texture(copy)])?,
            Size::Auto,
        ));
        Ok(())
    }

    /// `owner` is the MultiMesh or its instance node. Neither signals a change.
    pub fn multimesh(
        &mut self,
        owner: InstanceId,
        sources: &mut Sources,
    ) -> Result<Resource, Fault> {
        let current = move || {
            let owner = Gd::<Object>::try_from_instance_id(owner).ok()?;
            owner
                .try_cast::<MultiMesh>()
                .or_else(|node| node.get("multimesh").try_to())
                .ok()
        };
        let unset = || {
            Fault::new(
                compute_nodes_runtime::Code::Unconfigured,
                "the node has no MultiMesh",
            )
        };
        let multimesh = current().ok_or_else(unset)?;
        let (buffer, layout) = Instances::of(&multimesh)?;
        let id = multimesh.instance_id();
        sources.probes.push(Box::new(move || {
            current().is_some_and(|now| now.instance_id() == id && layout_of(&now) == layout)
        }));
        self.instances.push((buffer, layout));
        Ok(Resource::Instances(buffer))
    }

    /// Call with all ports resolved. A MultiMesh follows the counter of the first buffer that has
    /// one. Adds the constant that tells the include file the layout.
    pub fn finish(
        &mut self,
        shader: &Shader,
        ports: &[Option<Bound>],
        constants: &mut Vec<(u32, u64)>,
    ) -> Result<(), Fault> {
        let (Some(lane), Some((_, layout))) = (self.lane, self.instances.first()) else {
            return Ok(());
        };
        let bits = i64::from(layout.is_3d)
            | i64::from(layout.has_colors) << 1
            | i64::from(layout.has_custom_data) << 2;
        let parameter = shader
            .signature
            .parameter(LAYOUT_CONSTANT)
            .map(|index| &shader.signature.parameters[index]);
        if let Some(constant) = parameter
            .ok()
            .and_then(|p| p.as_constant(&Value::Int(bits)))
            .transpose()?
        {
            constants.retain(|other| other.0 != constant.0);
            constants.push(constant);
        }
        let state = runtime().lock();
        let counter = ports
            .iter()
            .flatten()
            .find_map(|bound| match bound.resource {
                Resource::Buffer(id) => state.counter(id),
                _ => None,
            });
        drop(state);
        for &(buffer, layout) in &self.instances {
            let Some(counter) = counter else {
                runtime().lock().set_counter(buffer, None)?;
                continue;
            };
            runtime().lock().set_counter(buffer, Some(counter))?;
            let mut hide = helper(
                HIDE_DEAD.into(),
                lane,
                [Resource::Buffer(counter), Resource::Instances(buffer)],
            )?;
            hide.set_parameter(0, &Value::Int(layout.rows() as i64))?;
            hide.set_parameter(1, &Value::Int(layout.transform_rows() as i64))?;
            self.after
                .push((hide, Size::Invocations([layout.count as u32, 1, 1])));
        }
        Ok(())
    }

    /// Queues a checked dispatch between the helpers.
    #[inline]
    pub fn around<R>(
        &mut self,
        state: &mut State,
        draft: &mut Draft,
        dispatch: impl FnOnce(&mut State, &mut Draft) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        self.before
            .iter_mut()
            .try_for_each(|(kernel, size)| kernel.dispatch(state, draft, *size))?;
        let result = dispatch(state, draft)?;
        self.after
            .iter_mut()
            .try_for_each(|(kernel, size)| kernel.dispatch(state, draft, *size))?;
        Ok(result)
    }
}
