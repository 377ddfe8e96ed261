//! All that planning may know of a resource.

use std::sync::Arc;

use compute_nodes_shader::Type;
use smallvec::SmallVec;

use super::buffer::BufferError;
use super::{ResourceId, Sampler, Sharing, TextureShape};
use crate::data::Layout;
use crate::schedule::Host;
use crate::{Cause, Fault, NoiseRange, Runtime, State};

#[derive(Clone, Default)]
pub struct BufferShape {
    /// Absent until data or a port gives one; the contents are raw bytes till then.
    pub layout: Option<Arc<Layout>>,
    pub count: usize,
    /// The count as it was last set by name, and not by data or by a stage.
    pub declared_count: usize,
    /// The number of elements in its initial data.
    pub(crate) least_count: usize,
    pub counter: Option<ResourceId>,
    /// The buffers that have this one as their counter. The first leads: what replaces its elements sets the count.
    pub(crate) counted: SmallVec<[ResourceId; 1]>,
    pub follows: Option<ResourceId>,
    /// Those that follow it directly.
    pub(crate) followers: Vec<ResourceId>,
    /// One `uint` that counts the elements which did not fit. It comes with the first counter.
    pub(crate) tally: Option<Arc<super::Handle>>,
    pub(crate) is_auto_drained: bool,
    /// Whether all of it is alive after a reset, as it was before a stage gave it a counter.
    pub(crate) starts_alive: bool,
    /// How many elements had been given data when the buffer had this number of writes.
    pub(crate) filled: (usize, u64),
    /// While its type is only inferred, the numbers that 32 bits have rounded, by element.
    pub(crate) exact: Arc<Vec<f64>>,
    /// Whether the layout was only inferred from data, so that a port may convert it.
    pub(crate) is_inferred: bool,
    pub(crate) declared: Option<Type>,
    /// The last shader whose port asked for just this layout.
    pub(crate) typed_by: Arc<str>,
}

#[derive(Clone)]
pub struct TextureState {
    pub shape: TextureShape,
    pub(crate) sampler: Sampler,
    /// Whether the user chose the format.
    pub(crate) is_declared: bool,
    /// Whether every size that it takes gets all its levels.
    pub(crate) has_mipmaps: bool,
    /// Holds the programs that make those.
    pub(crate) workspace: Arc<crate::Workspace>,
    /// The noise that a stage has filled it with.
    pub(crate) noise: Option<NoiseRange>,
}

impl TextureState {
    /// A shape as this texture would take it.
    pub(crate) fn leveled(&self, shape: TextureShape) -> TextureShape {
        if self.has_mipmaps {
            shape.with_mipmaps(true)
        } else {
            shape
        }
    }
}

#[derive(Clone)]
pub enum Form {
    Buffer(BufferShape),
    Texture(TextureState),
}

/// A resource at one moment.
#[derive(Clone)]
pub struct Shape {
    pub(crate) id: ResourceId,
    pub label: Arc<str>,
    pub form: Form,
    pub byte_size: usize,
    /// Differs once anything that a plan relies on has changed.
    pub stamp: u64,
    pub(crate) is_claimed: bool,
    pub(crate) sharing: Sharing,
    pub(crate) writes: u64,
    /// What the host has of each age, newest first.
    pub(crate) ages: SmallVec<[Host; 2]>,
}

/// A read-only view of the resources.
pub trait Shapes {
    fn shape(&self, id: ResourceId) -> Result<Arc<Shape>, Fault>;

    /// A buffer's counter, unless that has been freed.
    fn counter_of(&self, id: ResourceId) -> Option<ResourceId> {
        let counter = self.shape(id).ok()?.buffer()?.counter?;
        self.shape(counter).is_ok().then_some(counter)
    }

    /// The buffers that have this counter, with the one that leads first.
    fn counted_by(&self, counter: ResourceId) -> Vec<ResourceId> {
        let shape = self.shape(counter).ok();
        shape
            .and_then(|shape| Some(shape.buffer()?.counted.to_vec()))
            .unwrap_or_default()
    }

    /// Whether the buffer was the first to take its counter.
    fn leads(&self, id: ResourceId) -> bool {
        self.counter_of(id)
            .is_some_and(|counter| self.counted_by(counter).first() == Some(&id))
    }

    /// The buffer's counter, once it is known to start with a count.
    fn checked_counter(&self, id: ResourceId) -> Result<Option<ResourceId>, Fault> {
        let Some(counter) = self.counter_of(id) else {
            return Ok(None);
        };
        let shape = self.shape(counter)?;
        shape
            .check_integers(0, 1)
            .map_err(|holds| BufferError::BadCounter {
                counter: shape.label.clone(),
                holds,
            })?;
        Ok(Some(counter))
    }
}

pub(crate) fn freed() -> Fault {
    Cause::Freed.into()
}

impl Shapes for State {
    fn shape(&self, id: ResourceId) -> Result<Arc<Shape>, Fault> {
        let resource = self.resources.get(id).ok_or_else(freed)?;
        Ok(Arc::new(Shape {
            id,
            is_claimed: self.is_claimed(id),
            label: resource.label.clone(),
            form: resource.form.clone(),
            byte_size: self.byte_size(id),
            stamp: resource.stamp,
            sharing: resource.sharing,
            writes: resource.writes,
            ages: resource
                .ages
                .iter()
                .map(|age| self.storages[*age].host_now())
                .collect(),
        }))
    }
}

/// It takes the lock only for each look, so planning holds up no other thread.
impl Shapes for Arc<Runtime> {
    fn shape(&self, id: ResourceId) -> Result<Arc<Shape>, Fault> {
        self.lock().shape(id)
    }
}

impl Shape {
    pub fn buffer(&self) -> Option<&BufferShape> {
        match &self.form {
            Form::Buffer(buffer) => Some(buffer),
            Form::Texture(_) => None,
        }
    }

    pub fn texture(&self) -> Option<TextureShape> {
        match &self.form {
            Form::Texture(texture) => Some(texture.shape),
            Form::Buffer(_) => None,
        }
    }

    pub fn has_mipmaps(&self) -> bool {
        matches!(&self.form, Form::Texture(texture) if texture.has_mipmaps)
    }

    pub fn layout(&self) -> Option<&Arc<Layout>> {
        self.buffer()?.layout.as_ref()
    }

    pub fn count(&self) -> usize {
        self.buffer().map_or(0, |buffer| buffer.count)
    }

    /// The count that the scene gives it, by name or with its initial data.
    pub fn scene_count(&self) -> usize {
        self.buffer()
            .map_or(0, |buffer| buffer.declared_count.max(buffer.least_count))
    }

    /// Its newest contents, if the host has them and they are not known to be blank.
    pub fn bytes_on_host(&self) -> Option<&crate::Bytes> {
        match &self.ages[0] {
            Host::Ready(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn tally(&self) -> Option<ResourceId> {
        Some(self.buffer()?.tally.as_ref()?.id())
    }

    pub fn history(&self) -> usize {
        self.ages.len() - 1
    }

    pub fn is_borrowed(&self) -> bool {
        self.sharing == Sharing::Borrowed
    }

    /// Whether its type or format is no longer open to what is written next.
    pub fn is_settled(&self) -> bool {
        let is_declared = match &self.form {
            Form::Buffer(buffer) => buffer.declared.is_some(),
            Form::Texture(texture) => texture.is_declared,
        };
        is_declared || self.is_claimed || self.is_borrowed()
    }

    /// The bytes of its header and its elements. A borrowed buffer may be larger.
    pub fn used_bytes(&self) -> usize {
        let used = self
            .layout()
            .and_then(|layout| layout.size(self.count()).ok());
        used.unwrap_or(self.byte_size)
    }

    /// Checks that `count` 32-bit integers lie at `offset`, or says what the buffer holds.
    pub fn check_integers(&self, offset: usize, count: usize) -> Result<(), String> {
        if self.byte_size < offset + count * 4 {
            return Err(format!("{} bytes", self.byte_size));
        }
        match self.layout() {
            Some(layout) if !(0..count).all(|i| layout.has_integer_at(offset + i * 4)) => {
                Err(layout.to_string())
            }
            _ => Ok(()),
        }
    }
}
