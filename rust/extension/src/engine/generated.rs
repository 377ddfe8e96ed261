//! A texture that a shader makes, as an input. Stages use its output itself, after the run that makes it.

use std::sync::Arc;

use compute_nodes_graph::{Attachment, EngineObject, NodeId, Refresh, Resource, Sources, User};
use compute_nodes_runtime::{Fault, Native, PortInfo};
use compute_nodes_shader::PortKind;
use godot::prelude::*;

use super::error::{GeneratorError, ObjectError};
use super::generator::{Format, Generator};
use crate::registry::id_of;
use crate::shared::SharedResource;

pub struct GeneratedTexture {
    texture: SharedResource,
    generator: Arc<Generator>,
}

impl GeneratedTexture {
    pub fn of(texture: &Gd<godot::classes::Resource>) -> Option<Arc<Self>> {
        Some(Arc::new(Self {
            generator: Generator::of(id_of(texture))?,
            texture: SharedResource::new(texture.clone()),
        }))
    }
}

impl EngineObject for GeneratedTexture {
    fn id(&self) -> NodeId {
        id_of(&self.texture)
    }

    fn edition(&self) -> u64 {
        self.generator.edition()
    }

    fn attach(
        self: Arc<Self>,
        port: &PortInfo,
        user: Option<User>,
        sources: &mut Sources,
    ) -> Result<Attachment, Fault> {
        if port.port.access.stores {
            return Err(ObjectError::ReadOnly(self.texture.get_class().into()).into());
        }
        if user.is_none() || port.port.kind == PortKind::Sampler {
            let Format { kind, size, .. } = self.generator.format();
            return Ok(Resource::EngineTexture(Native(0), kind, size).into());
        }
        let attachment = self.contents(sources)?;
        let made = attachment.refresh.as_ref().map(|(shape, _)| shape.format);
        match port.format().zip(made) {
            Some((declared, made)) if declared != made => {
                Err(GeneratorError::OtherFormat(declared, made).into())
            }
            _ => Ok(attachment),
        }
    }

    fn contents(self: Arc<Self>, sources: &mut Sources) -> Result<Attachment, Fault> {
        let generator = self.generator.clone();
        let (shape, _) = (generator.shape()).map_err(|fault| fault.at(self.texture.get_class()))?;
        let (edition, watched) = (generator.edition(), Arc::downgrade(&generator));
        sources.probe(move || watched.upgrade().is_some_and(|it| it.edition() == edition));
        let resource = Resource::Texture(generator.output.id());
        let refresh = Refresh::OnHost(Arc::new(move || generator.catch_up()));
        Ok(Attachment {
            resource,
            refresh: Some((shape, refresh)),
        })
    }
}
