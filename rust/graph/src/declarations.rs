//! The shaders under a stage, whose ports and parameters its bindings and values can reach.

use std::collections::HashSet;
use std::sync::Arc;

use compute_nodes_runtime::{Claim, Fault, NameError, Shader, Signature};

use crate::{NodeId, Scene, Sources, Stage};

pub struct Declarations {
    pub shaders: Vec<Declared>,
    /// Whether a stage's shader is missing or broken, so that names may be missing too.
    pub is_partial: bool,
    /// Whether there are stages under the one that was asked.
    pub has_stages: bool,
    pub(crate) sources: Sources,
    root: NodeId,
}

pub struct Declared {
    pub stage: Arc<Stage>,
    pub shader: Arc<Shader>,
    /// The stage's hold on the resource at each port.
    pub(crate) claims: Vec<Claim>,
}

impl Declarations {
    pub fn of(scene: &dyn Scene, root: &Arc<Stage>) -> Self {
        let mut found = Self {
            shaders: Vec::new(),
            is_partial: false,
            has_stages: false,
            sources: Sources::default(),
            root: root.node,
        };
        found.sources.add(&root.revision);
        let (mut pending, mut seen) = (vec![root.clone()], HashSet::new());
        while let Some(stage) = pending.pop() {
            if !seen.insert(stage.node) {
                continue;
            }
            pending.extend(
                stage
                    .stages(scene, &mut found.sources)
                    .unwrap_or_default()
                    .into_iter()
                    .rev(),
            );
            match stage
                .kernel()
                .map(|kernel| (kernel.shader(), kernel.claims))
            {
                Some((Ok(shader), claims)) => found.shaders.push(Declared {
                    stage,
                    shader,
                    claims,
                }),
                Some((Err(_), _)) => found.is_partial = true,
                None => {}
            }
        }
        found.has_stages = seen.len() > 1;
        found
    }

    /// The shaders that declare a port of this name, each with the index that it has there.
    pub(crate) fn reach_port(
        &self,
        scene: &dyn Scene,
        name: &str,
    ) -> Result<Vec<(&Declared, usize)>, Fault> {
        self.reach(
            scene,
            ("port", name),
            crate::offers::find_port,
            Self::port_names,
        )
    }

    pub(crate) fn reach_parameter(
        &self,
        scene: &dyn Scene,
        name: &str,
    ) -> Result<Vec<(&Declared, usize)>, Fault> {
        self.reach(
            scene,
            ("parameter", name),
            Signature::parameter,
            Self::parameter_names,
        )
    }

    fn reach(
        &self,
        scene: &dyn Scene,
        (kind, name): (&'static str, &str),
        find: fn(&Signature, &str) -> Result<usize, NameError>,
        offered: fn(&Self) -> Vec<&String>,
    ) -> Result<Vec<(&Declared, usize)>, Fault> {
        let mut reached = Vec::new();
        for declared in &self.shaders {
            match find(&declared.shader.signature, name) {
                Ok(index) => reached.push((declared, index)),
                Err(NameError::Unknown { .. }) => {}
                Err(error) => return Err(self.at(scene, declared, error.into())),
            }
        }
        if reached.is_empty() && !self.is_partial && !self.shaders.is_empty() {
            return Err(NameError::new(kind, name, [], offered(self)).into());
        }
        Ok(reached)
    }

    pub fn signatures(&self) -> impl Iterator<Item = &Signature> {
        self.shaders
            .iter()
            .map(|declared| &declared.shader.signature)
    }

    /// That of the stage that was asked, if it is a kernel with a working shader.
    pub(crate) fn own_signature(&self) -> Option<&Signature> {
        let own = self
            .shaders
            .first()
            .filter(|first| first.stage.node == self.root);
        own.map(|own| &own.shader.signature)
    }

    pub fn port_names(&self) -> Vec<&String> {
        distinct(
            self.signatures()
                .flat_map(|signature| &signature.ports)
                .map(|port| &port.name),
        )
    }

    pub fn parameter_names(&self) -> Vec<&String> {
        distinct(
            self.signatures()
                .flat_map(|signature| &signature.parameters)
                .map(|p| &p.name),
        )
    }

    /// Names the stage, unless it is the one that was called.
    pub(crate) fn at(&self, scene: &dyn Scene, declared: &Declared, fault: Fault) -> Fault {
        match declared.stage.node == self.root {
            true => fault,
            false => fault.at(declared.stage.label(scene)),
        }
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}
