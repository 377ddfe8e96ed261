//! A port's hold on a buffer's layout or a texture's format.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{BufferShape, Form, ResourceId};
use crate::State;
use crate::data::{Layout, TexelFormat};

/// While any claim on a resource is alive, other ports must agree with what that resource holds.
#[derive(Clone, Default)]
pub struct Claim {
    held: Arc<Mutex<BTreeMap<ResourceId, Held>>>,
    /// The file name of the port's shader, for messages.
    pub(super) shader: Arc<str>,
}

struct Held {
    asked: Asked,
    /// All the claims on one resource share it, and the resource sees whether any is left.
    _token: Arc<()>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Asked {
    Layout(Arc<Layout>),
    Format(TexelFormat),
}

impl Claim {
    pub fn of(shader: &str) -> Self {
        Self {
            shader: shader.into(),
            ..Self::default()
        }
    }

    /// The resources that the port has taken, now or earlier.
    pub fn resources(&self) -> Vec<ResourceId> {
        self.held.lock().keys().copied().collect()
    }

    /// What the port asked for when it last took the resource.
    pub(crate) fn asked(&self, id: ResourceId) -> Option<Asked> {
        Some(self.held.lock().get(&id)?.asked.clone())
    }
}

impl BufferShape {
    pub(super) fn note_claim(&mut self, asked: &Arc<Layout>, claim: &Claim) {
        if self.layout.as_ref() == Some(asked) {
            self.typed_by = claim.shader.clone();
        }
    }
}

impl State {
    pub(super) fn add_claim(&mut self, id: ResourceId, claim: &Claim, asked: Asked) {
        let token = self.resources[id].claims.upgrade().unwrap_or_default();
        self.resources[id].claims = Arc::downgrade(&token);
        if let (Asked::Layout(layout), Form::Buffer(buffer)) =
            (&asked, &mut self.resources[id].form)
        {
            buffer.note_claim(layout, claim);
        }
        let mut held = claim.held.lock();
        if held.len().is_power_of_two() {
            held.retain(|id, _| self.resources.contains_key(*id));
        }
        held.insert(
            id,
            Held {
                asked,
                _token: token,
            },
        );
    }

    /// Whether a port has settled a buffer's layout or a texture's format.
    pub fn is_claimed(&self, id: ResourceId) -> bool {
        self.resources[id].claims.strong_count() > 0
    }
}
