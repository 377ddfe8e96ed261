//! The changes that a run makes to its resources' shapes, and a view that shows them beforehand.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use slotmap::KeyData;

use super::buffer::{check_resizable, size_for};
use super::claim::Asked;
use super::{BufferShape, Claim, Form, ResourceId, Shape, Shapes, Sharing, TextureShape, freed};
use crate::data::{Layout, TexelFormat};
use crate::schedule::Host;
use crate::{Devices, Fault, Pattern, Populations, State};

/// What a stage does to an output before it writes it.
#[derive(Clone)]
pub enum Reshape {
    /// Resizes a buffer, keeping its layout and its contents.
    Count(usize),
    /// Gives a buffer this layout and count, and zeros.
    Retype(Arc<Layout>, usize),
    /// Takes a buffer's layout away, and gives it this many zero bytes and this count.
    Untyped(usize, usize),
    /// Resizes a buffer as setting its `count` does.
    DeclaredCount(usize),
    Counter(Option<ResourceId>),
    /// Gives a texture this shape, and zeros.
    Texture(TextureShape),
}

impl State {
    /// A buffer of a stage's own, which holds zeros.
    pub fn new_typed_buffer(
        &mut self,
        label: &str,
        layout: Arc<Layout>,
        count: usize,
    ) -> super::Handle {
        let buffer = self.new_buffer(label);
        let fitted = self.fit(buffer.id(), &Reshape::Retype(layout, count));
        fitted.expect("a new buffer takes any layout");
        buffer
    }

    /// Neither this nor its zeros count as a write; what follows it does.
    pub fn fit(&mut self, id: ResourceId, fit: &Reshape) -> Result<(), Fault> {
        self.calls += 1;
        match fit {
            Reshape::Count(count) => self.recount(id, *count)?,
            Reshape::DeclaredCount(count) => {
                self.recount(id, *count)?;
                self.buffer_mut(id).declared_count = *count;
                self.reshaped(id);
            }
            Reshape::Retype(layout, count) => {
                check_resizable(
                    self.resources[id].sharing,
                    self.byte_size(id),
                    size_for(layout, *count)?,
                )?;
                self.fill(id, Pattern::ZERO);
                self.reshape(id, layout, *count)?;
                self.buffer_mut(id).is_inferred = false;
            }
            Reshape::Untyped(size, count) => {
                self.fill(id, Pattern::ZERO);
                self.resize(id, *size)?;
                let shape = self.buffer_mut(id);
                (shape.layout, shape.is_inferred, shape.count) = (None, false, *count);
                self.reshaped(id);
                self.lead_followers(id)?;
            }
            Reshape::Counter(counter) => return self.set_counter(id, *counter),
            Reshape::Texture(shape) => self.renew_texture(id, *shape),
        }
        self.keep_on_main_device(id);
        Ok(())
    }
}

/// The resources as they would be after some changes. Nothing real changes.
#[derive(Clone)]
pub struct Preview<'a> {
    real: &'a dyn Shapes,
    pub devices: &'a Devices,
    /// Each resource that has been looked at; none for one that was freed.
    seen: RefCell<BTreeMap<ResourceId, Option<Arc<Shape>>>>,
    imagined: u32,
}

impl Shapes for Preview<'_> {
    fn shape(&self, id: ResourceId) -> Result<Arc<Shape>, Fault> {
        let mut seen = self.seen.borrow_mut();
        let shape = seen.entry(id).or_insert_with(|| self.real.shape(id).ok());
        shape.clone().ok_or_else(freed)
    }
}

impl<'a> Preview<'a> {
    pub fn new(real: &'a dyn Shapes, devices: &'a Devices) -> Self {
        Self {
            real,
            devices,
            seen: RefCell::default(),
            imagined: 0,
        }
    }

    /// The stamp of each resource that was looked at, for [`State::are_unchanged`].
    pub fn stamps(&self) -> Vec<(ResourceId, Option<u64>)> {
        let seen = self.seen.borrow();
        seen.iter()
            .map(|(id, shape)| (*id, shape.as_ref().map(|shape| shape.stamp)))
            .collect()
    }

    /// Differs between two moments at which these resources have other shapes.
    pub fn digest(&self, resources: &[ResourceId]) -> u64 {
        let mut hasher = DefaultHasher::new();
        // Each iteration imagines its own scratch memory, so that would never seem to settle.
        let real = resources.iter().filter(|id| self.real.shape(**id).is_ok());
        for shape in real.filter_map(|id| self.shape(*id).ok()) {
            let layout = shape.layout().map(|layout| layout.to_string());
            let counter = shape.buffer().and_then(|buffer| buffer.counter);
            (shape.byte_size, layout, counter, shape.texture()).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// An empty buffer that stands for one which a run would make first.
    pub fn imagine_buffer(&mut self, label: &str) -> ResourceId {
        self.imagined += 1;
        // No real key has so high an index.
        let id = KeyData::from_ffi(1 << 32 | u64::from(u32::MAX - 1 - self.imagined)).into();
        let shape = Shape {
            id,
            is_claimed: false,
            label: label.into(),
            form: Form::Buffer(BufferShape::default()),
            byte_size: 0,
            stamp: 0,
            sharing: Sharing::Private,
            writes: 0,
            ages: smallvec::smallvec![Host::Filled(Pattern::ZERO)],
        };
        self.seen.get_mut().insert(id, Some(Arc::new(shape)));
        id
    }

    fn change(
        &mut self,
        id: ResourceId,
        change: impl FnOnce(&mut Shape) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut shape = Shape::clone(&*self.shape(id)?);
        let before = shape.count();
        change(&mut shape)?;
        if shape.count() != before {
            self.check_count(id, shape.count())?;
            for follower in self.followers_of(id) {
                let mut own = Shape::clone(&*self.shape(follower)?);
                own.recount(shape.count())?;
                self.seen.get_mut().insert(follower, Some(Arc::new(own)));
            }
        }
        self.seen.get_mut().insert(id, Some(Arc::new(shape)));
        Ok(())
    }

    /// As [`State::fit`].
    pub fn fit(&mut self, id: ResourceId, fit: &Reshape) -> Result<(), Fault> {
        self.fit_alone(id, fit)?;
        match fit {
            Reshape::Counter(_) => (self.followers_of(id).into_iter())
                .try_for_each(|follower| self.fit_alone(follower, fit)),
            _ => Ok(()),
        }
    }

    fn fit_alone(&mut self, id: ResourceId, fit: &Reshape) -> Result<(), Fault> {
        if let Reshape::Counter(new) = fit {
            for (counter, is_new) in [(self.counter_of(id), false), (*new, true)] {
                counter.map_or(Ok(()), |counter| {
                    self.change(counter, |shape| {
                        if let Form::Buffer(buffer) = &mut shape.form {
                            buffer.counted.retain(|other| *other != id);
                            buffer.counted.extend(is_new.then_some(id));
                        }
                        Ok(())
                    })
                })?;
            }
        }
        let devices = self.devices;
        self.change(id, |shape| match (fit, shape.layout().cloned()) {
            (Reshape::DeclaredCount(count), Some(layout)) => {
                if let Form::Buffer(buffer) = &mut shape.form {
                    buffer.declared_count = *count;
                }
                shape.reshape(layout, *count)
            }
            (Reshape::Count(count), Some(layout)) => shape.reshape(layout, *count),
            (Reshape::Count(_) | Reshape::DeclaredCount(_), None) => {
                Err(super::buffer::BufferError::Untyped.into())
            }
            (Reshape::Retype(layout, count), _) => shape.reshape(layout.clone(), *count),
            (Reshape::Untyped(size, count), _) => {
                crate::data::checked_size(0, 1, *size.max(count))?;
                check_resizable(shape.sharing, shape.byte_size, *size)?;
                shape.byte_size = *size;
                if let Form::Buffer(buffer) = &mut shape.form {
                    (buffer.layout, buffer.count) = (None, *count);
                }
                Ok(())
            }
            (Reshape::Counter(counter), _) => {
                if let Form::Buffer(buffer) = &mut shape.form {
                    buffer.counter = *counter;
                }
                Ok(())
            }
            (Reshape::Texture(new), _) => shape.reshape_texture(*new, devices),
        })
    }

    /// As `Locked::adopt`. Says whether that would change anything.
    pub fn adopt(
        &mut self,
        id: ResourceId,
        port: &Arc<Layout>,
        claim: &Claim,
    ) -> Result<bool, Fault> {
        let before = self.shape(id)?;
        let count = before.adoption(port, Some(claim))?.count(&before, port);
        if count.is_none() && claim.asked(id) == Some(Asked::Layout(port.clone())) {
            return Ok(false);
        }
        self.change(id, |shape| {
            count.map_or(Ok(()), |count| shape.reshape(port.clone(), count))?;
            shape.is_claimed = true;
            if let Form::Buffer(buffer) = &mut shape.form {
                buffer.is_inferred = false;
                buffer.note_claim(port, claim);
            }
            Ok(())
        })?;
        Ok(true)
    }

    /// As `Locked::adopt_format`. Says whether that would change anything.
    pub fn adopt_format(
        &mut self,
        id: ResourceId,
        wanted: TexelFormat,
        claim: &Claim,
    ) -> Result<bool, Fault> {
        let (before, devices) = (self.shape(id)?, self.devices);
        let (Form::Texture(texture), Some(new)) =
            (&before.form, before.with_format_for(wanted, claim))
        else {
            return Ok(false);
        };
        if new == texture.shape && claim.asked(id) == Some(Asked::Format(wanted)) {
            return Ok(false);
        }
        self.change(id, |shape| {
            shape.is_claimed = true;
            shape.reshape_texture(new, devices)
        })?;
        Ok(true)
    }
}

impl Shape {
    fn recount(&mut self, count: usize) -> Result<(), Fault> {
        if let Some(layout) = self.layout().filter(|_| !self.is_borrowed()) {
            self.byte_size = size_for(layout, count)?;
        }
        if let Form::Buffer(buffer) = &mut self.form {
            buffer.count = count;
        }
        Ok(())
    }

    fn reshape(&mut self, layout: Arc<Layout>, count: usize) -> Result<(), Fault> {
        let size = size_for(&layout, count)?;
        check_resizable(self.sharing, self.byte_size, size)?;
        if !self.is_borrowed() {
            self.byte_size = size;
        }
        if let Form::Buffer(buffer) = &mut self.form {
            (buffer.layout, buffer.count, buffer.is_inferred) = (Some(layout), count, false);
        }
        Ok(())
    }

    fn reshape_texture(&mut self, new: TextureShape, devices: &Devices) -> Result<(), Fault> {
        let new = if self.has_mipmaps() {
            new.with_mipmaps(true)
        } else {
            new
        };
        self.check_texture(&new, devices)?;
        if let Form::Texture(texture) = &mut self.form {
            (texture.shape, self.byte_size) = (new, new.bytes());
        }
        Ok(())
    }
}
