//! A ComputeKernel's settings, and how they become a step.

use std::collections::HashMap;
use std::sync::Arc;

use compute_nodes_runtime::{
    Bound, Bytecode, Claim, Code, Fault, Lane, Programs, Resource, Shader, Size, Specialization,
    quoted,
};
use godot::prelude::*;
use parking_lot::Mutex;

use super::kernel_step::{Call, KernelStep, constants};
use super::{
    Arguments, Declarations, Declared, HasArguments, Scope, Stage, StageBase, Step, Target,
};
use crate::context::runtime;
use crate::drawing::Attachments;
use crate::registry;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum SizeMode {
    #[default]
    Auto,
    Port,
    Invocations,
    Groups,
    Indirect,
}

impl SizeMode {
    pub const ALL: [Self; 5] = [
        Self::Auto,
        Self::Port,
        Self::Invocations,
        Self::Groups,
        Self::Indirect,
    ];
}

#[derive(Clone)]
pub struct Settings {
    /// Absent while no shader is set.
    pub shader: Option<Result<Arc<Shader>, Fault>>,
    /// Why the file's newest code is not in use, while an older `shader` stands in for it.
    pub reload_fault: Option<Fault>,
    pub file_name: String,
    pub bounds_guard: bool,
    pub check_bounds: bool,
    pub size_mode: SizeMode,
    pub size: [u32; 3],
    pub size_port: String,
    pub indirect_buffer: Option<InstanceId>,
    pub indirect_offset: u32,
}

pub struct Kernel {
    base: Arc<StageBase>,
    arguments: Arguments,
    settings: Mutex<Settings>,
    programs: Mutex<Programs>,
    /// By port name.
    claims: Mutex<HashMap<String, Claim>>,
}

impl Settings {
    pub fn shader(&self) -> Result<Arc<Shader>, Fault> {
        self.shader
            .clone()
            .unwrap_or_else(|| Err(Fault::new(Code::Unconfigured, "it has no shader")))
    }
}

impl Kernel {
    pub fn new(base: Arc<StageBase>) -> Self {
        Self {
            arguments: Arguments::new(&base),
            base,
            settings: Mutex::new(Settings {
                shader: None,
                reload_fault: None,
                file_name: String::new(),
                bounds_guard: true,
                check_bounds: false,
                size_mode: SizeMode::Auto,
                size: [1; 3],
                size_port: String::new(),
                indirect_buffer: None,
                indirect_offset: 0,
            }),
            programs: Mutex::default(),
            claims: Mutex::default(),
        }
    }

    pub fn settings(&self) -> Settings {
        self.settings.lock().clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.settings.lock());
        self.base.revision.touch();
    }

    /// Takes another shader, and lets go of the buffers' layouts.
    pub fn set_shader(&self, shader: Option<Result<Arc<Shader>, Fault>>, file_name: String) {
        self.claims.lock().clear();
        self.change(|settings| settings.file_name = file_name);
        self.replace_shader(shader);
    }

    /// Takes new code from the same file. Ports keep their claims, so that their buffers move
    /// fields over by name. Broken code replaces no working shader.
    pub fn reload_shader(&self, new: Result<Arc<Shader>, Fault>) {
        match (self.settings().shader(), &new) {
            (Ok(_), Err(fault)) => self.change(|s| s.reload_fault = Some(fault.clone())),
            (Ok(old), Ok(new)) if Arc::ptr_eq(&old, new) => self.change(|s| s.reload_fault = None),
            _ => {
                let ports = new.as_ref().map_or(&[][..], |new| &new.signature.ports);
                let is_kept = |name: &String| ports.iter().any(|port| port.name == *name);
                self.claims.lock().retain(|name, _| is_kept(name));
                self.replace_shader(Some(new));
            }
        }
    }

    fn replace_shader(&self, shader: Option<Result<Arc<Shader>, Fault>>) {
        *self.programs.lock() = Programs::default();
        self.change(|settings| (settings.shader, settings.reload_fault) = (shader, None));
        self.arguments.forget_meanings();
    }

    /// The shader with its constants baked in, if any is set. They can size a block's arrays
    /// and the workgroup.
    pub fn specialized(&self, shader: &Arc<Shader>, scope: &Scope) -> Option<Arc<Bytecode>> {
        let cells = scope.parameters(&self.arguments, &shader.signature);
        let constants = constants(shader, &cells)
            .ok()
            .filter(|constants| !constants.is_empty())?;
        shader
            .specialize(&Specialization {
                constants,
                ..Default::default()
            })
            .ok()
    }

    /// Refuses a shader that this kernel's backend cannot run.
    pub fn check_backend(&self, shader: &Arc<Shader>) -> Result<(), Fault> {
        if Scope::around(self.base.node).lane(self) != Lane::Cpu {
            return Ok(());
        }
        compute_nodes_cpu::check_code(&*shader.specialize(&Specialization::default())?)
    }

    fn claims(&self, shader: &Shader) -> Vec<Claim> {
        let mut claims = self.claims.lock();
        let ports = shader.signature.ports.iter();
        ports
            .map(|port| claims.entry(port.name.clone()).or_default().clone())
            .collect()
    }

    fn size(&self, settings: &Settings, shader: &Shader, scope: &mut Scope) -> Result<Size, Fault> {
        Ok(match settings.size_mode {
            SizeMode::Auto => Size::Auto,
            SizeMode::Port => Size::Port(
                shader
                    .signature
                    .port(&settings.size_port)
                    .map_err(|e| Fault::from(e).at("size_port"))?,
            ),
            SizeMode::Invocations => Size::Invocations(settings.size),
            SizeMode::Groups => Size::Groups(settings.size),
            SizeMode::Indirect => {
                let target = settings.indirect_buffer.map(Target::Node);
                match target.map(|target| target.resolve(None, &mut scope.sources.dependencies)) {
                    Some(Ok(Resource::Buffer(buffer))) => {
                        Size::Indirect(buffer, settings.indirect_offset)
                    }
                    _ => {
                        return Err(Fault::new(
                            Code::Unconfigured,
                            "SIZE_INDIRECT needs an indirect_buffer",
                        ));
                    }
                }
            }
        })
    }

    fn ports(&self, shader: &Shader, scope: &mut Scope) -> Result<Vec<Option<Bound>>, Fault> {
        let ports = shader.signature.ports.iter().map(|port| {
            let name = &port.name;
            let bound = scope
                .binding(&self.arguments, port)
                .map_err(|fault| fault.at(format_args!("port \"{name}\"")))?;
            if bound.is_none()
                && port.parameter_block.is_none()
                && scope.nearest_pipeline().is_some()
            {
                let offer = match quoted(scope.resource_names()) {
                    nodes if nodes.starts_with('"') => format!("; the resource nodes are {nodes}"),
                    _ => String::new(),
                };
                let message = format!(
                    "nothing is bound to port \"{name}\", and no node has that name{offer}"
                );
                return Err(Fault::new(Code::Unconfigured, message));
            }
            Ok(bound)
        });
        ports.collect()
    }

    pub fn plan_step(&self, scope: &mut Scope, label: &str) -> Result<KernelStep, Fault> {
        let settings = self.settings();
        let shader = settings.shader()?;
        let lane = scope.lane(self);
        scope.attachments = Attachments::new(lane);
        let ports = self.ports(&shader, scope);
        let attachments = std::mem::take(&mut scope.attachments);
        let call = Call {
            label: label.into(),
            lane,
            attachments,
            guard: settings.bounds_guard,
            ports: ports?,
            claims: self.claims(&shader),
            shader: shader.clone(),
        };
        let size = self.size(&settings, &shader, scope);
        let cells = scope.parameters(&self.arguments, &shader.signature);
        KernelStep::new(call, size, cells, &mut self.programs.lock(), scope)
            .map(|step| step.checking_bounds(settings.check_bounds))
    }
}

impl Stage for Kernel {
    fn base(&self) -> &Arc<StageBase> {
        &self.base
    }

    fn needs_cpu(&self) -> bool {
        self.settings.lock().check_bounds
    }

    fn plan(self: Arc<Self>, scope: &mut Scope) -> Result<Box<dyn Step>, Fault> {
        let label = self.label();
        Ok(Box::new(
            self.plan_step(scope, &label)
                .map_err(|fault| fault.at(&label))?,
        ))
    }

    fn wire(self: Arc<Self>, scope: &mut Scope) {
        let Ok(shader) = self.settings().shader() else {
            return;
        };
        let code = self.specialized(&shader, scope);
        let signature = code
            .as_ref()
            .map_or(&shader.signature, |code| &code.signature);
        for (port, claim) in signature.ports.iter().zip(self.claims(&shader)) {
            if let Ok(Some(bound)) = scope.binding(&self.arguments, port) {
                // The run that needs this port reports why it does not fit.
                let _ = port.adopt(&mut runtime().lock(), &bound.resource, &claim);
            }
        }
    }

    fn declare(&self, found: &mut Declarations) {
        match self.settings().shader() {
            Ok(shader) => found.shaders.push(Declared {
                stage: self.base.node,
                claims: self.claims(&shader),
                shader,
            }),
            Err(_) => found.is_partial = true,
        }
    }

    fn as_kernel(&self) -> Option<&Self> {
        Some(self)
    }

    fn label(&self) -> String {
        let (node, file) = (
            registry::label(self.base.node),
            self.settings.lock().file_name.clone(),
        );
        if file.is_empty() {
            node
        } else {
            format!("{node} ({file})")
        }
    }
}

impl HasArguments for Kernel {
    fn arguments(&self) -> &Arguments {
        &self.arguments
    }

    fn check_ready(&self) -> Result<(), Fault> {
        self.settings().shader.transpose().map(drop)
    }

    fn rebound(&self, port: &str) {
        if let Ok(shader) = self.settings().shader()
            && let Ok(index) = shader.signature.port(port)
        {
            self.claims
                .lock()
                .remove(&shader.signature.ports[index].name);
        }
    }
}
