//! Gives resources their ports' types as soon as they meet, so that scripts can use them before
//! the first run. What fails here is reported by that run.

use std::sync::Arc;

use compute_nodes_runtime::{Bytecode, Fault, Lane, Preview, Shader, Specialization};

use crate::describe::constants;
use crate::port::{adopt, check_count, preview_adoption};
use crate::scope::Scope;
use crate::{Resource, Scene, Stage, StageList};

impl Stage {
    pub fn wire(self: &Arc<Self>, scene: &dyn Scene) {
        wire(&mut Scope::around(scene, self), self);
    }

    /// Wires a pipeline, unless nothing has changed since this last did.
    pub fn wire_if_changed(self: &Arc<Self>, scene: &dyn Scene) {
        let Some(pipeline) = self.pipeline() else {
            return;
        };
        let wired = pipeline.wired.lock().clone();
        if !wired.is_some_and(|sources| sources.are_unchanged()) {
            let mut scope = Scope::around(scene, self);
            wire(&mut scope, self);
            *pipeline.wired.lock() = Some(Arc::new(scope.resolver.sources));
        }
    }

    /// A kernel's shader with the constants that it is given where it stands.
    pub fn specialized(
        self: &Arc<Self>,
        scene: &dyn Scene,
        shader: &Arc<Shader>,
    ) -> Result<Arc<Bytecode>, Fault> {
        specialized(&mut Scope::around(scene, self), self, shader)
    }

    /// Refuses a shader that this kernel's backend cannot run.
    pub fn check_backend(&self, scene: &dyn Scene, shader: &Arc<Shader>) -> Result<(), Fault> {
        match Scope::around(scene, self).placement(self).lane {
            Lane::Cpu => {
                compute_nodes_cpu::check_code(&*shader.specialize(&Specialization::default())?)
            }
            _ => Ok(()),
        }
    }

    /// Refuses a pipeline's list if it holds something that is no stage, or leads back to a pipeline.
    pub fn check_list(
        self: &Arc<Self>,
        scene: &dyn Scene,
        list: &dyn StageList,
    ) -> Result<(), Fault> {
        check_list(&mut Scope::empty(scene), self, list)
    }
}

fn check_list(scope: &mut Scope, pipeline: &Arc<Stage>, list: &dyn StageList) -> Result<(), Fault> {
    let scene = scope.resolver.scene;
    let at_pipeline = |fault: Fault| fault.at(pipeline.label(scene));
    let checked = scope.within(pipeline, |scope| {
        let stages = pipeline.stages_of(scene, list).map_err(at_pipeline)?;
        stages.iter().try_for_each(|stage| match stage.pipeline() {
            Some(inner) => check_list(scope, stage, &*inner.settings().stages),
            None => Ok(()),
        })
    });
    checked.map_err(at_pipeline)?
}

fn specialized(
    scope: &mut Scope,
    kernel: &Arc<Stage>,
    shader: &Arc<Shader>,
) -> Result<Arc<Bytecode>, Fault> {
    let cells = scope.cells(kernel, &shader.signature);
    let constants = constants(shader, &cells, &mut scope.resolver.sources)?;
    shader.specialize(&Specialization {
        constants,
        ..Specialization::default()
    })
}

fn wire(scope: &mut Scope, stage: &Arc<Stage>) {
    let scene = scope.resolver.scene;
    if stage.pipeline().is_some() {
        let _ = scope.within(stage, |scope| {
            let stages = stage.stages(scene, &mut scope.resolver.sources);
            stages.iter().flatten().for_each(|inner| wire(scope, inner));
        });
    }
    let Some((shader, claims)) = stage
        .kernel()
        .and_then(|kernel| Some((kernel.shader().ok()?, kernel.claims)))
    else {
        return;
    };
    // Baking takes time, and only a constant that has been set can change a port's layout.
    let mut cells = scope
        .cells(stage, &shader.signature)
        .into_iter()
        .zip(&shader.signature.parameters);
    let is_specialized = cells.any(|(cell, parameter)| cell.is_some() && parameter.is_constant());
    let code = is_specialized
        .then(|| specialized(scope, stage, &shader).ok())
        .flatten();
    let signature = code
        .as_ref()
        .map_or(&shader.signature, |code| &code.signature);
    let runtime = scene.runtime();
    for (port, claim) in signature.ports.iter().zip(&claims) {
        let bound = scope.binding(stage, port, None).ok().flatten();
        let bound = bound.filter(|bound| check_count(port, &bound.resource).is_ok());
        for item in bound.iter().flat_map(|bound| bound.typed_items()) {
            // A buffer's adoption checks itself, and may convert much data.
            let can_adopt = || {
                preview_adoption(
                    &mut Preview::new(runtime, runtime.devices()),
                    port,
                    item,
                    claim,
                )
            };
            if matches!(item, Resource::Buffer(_)) || can_adopt().is_ok() {
                let _ = runtime.change(|state| adopt(state, port, item, claim));
            }
        }
    }
}
