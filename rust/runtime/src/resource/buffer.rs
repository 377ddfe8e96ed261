//! A buffer's size, layout and counter.

use std::sync::Arc;

use compute_nodes_shader::{Member, Type};

use super::{BufferShape, Form, Handle, ResourceId, Sharing};
use crate::data::{Layout, MAX_BUFFER_BYTES, Region, checked_size};
use crate::resource::error::ResourceError;
use crate::resource::shape::Shapes;
use crate::schedule::Host;
use crate::{Fault, Native, Pattern, Place, State, StorageSpec, quoted};

crate::causes! {
    BufferError {
        InvalidParameter {
            #[error("{name} must be from 0 to {}, but got {value}", u32::MAX)]
            OutOfRange { name: &'static str, value: i64 },
            #[error("{unit} {first} to {end} were asked for, but it holds {count}")]
            PastEnd {
                unit: &'static str,
                first: usize,
                end: usize,
                count: usize,
            },
            #[error("its shader fixes it at {layout}, so it cannot hold {count}")]
            FixedSize { layout: Arc<Layout>, count: usize },
            #[error("its borrowed RID holds {size} bytes and cannot be resized to {wanted}")]
            BorrowedSize { size: usize, wanted: usize },
            #[error("its element type is not known yet; bind it to a port, set element_type or write typed data first")]
            Untyped,
            #[error("it holds {layout}, with no field \"{name}\"; the fields are {offered}")]
            UnknownField {
                layout: Arc<Layout>,
                name: String,
                offered: String,
            },
            #[error("field \"{0}\" is one value, so first and count do not apply to it")]
            NotAnArray(String),
            #[error("it holds {layout}, but {other} holds {theirs}")]
            OtherLayout {
                layout: Arc<Layout>,
                other: Arc<str>,
                theirs: Arc<Layout>,
            },
            #[error("a buffer cannot be its own counter")]
            OwnCounter,
            #[error("the counter {counter} must start with a uint, but it holds {holds}")]
            BadCounter { counter: Arc<str>, holds: String },
        }
    }
}

/// A member of each element, or one that the buffer has once.
pub(super) enum Field<'a> {
    Column(&'a Member),
    Single(&'a Member, usize),
}

/// Checks a size or an index that a script passed.
pub fn unsigned(name: &'static str, value: i64) -> Result<usize, Fault> {
    let checked = u32::try_from(value).map_err(|_| BufferError::OutOfRange { name, value })?;
    Ok(checked as usize)
}

pub(super) fn find_field<'a>(
    layout: &'a Arc<Layout>,
    name: &str,
) -> Result<Field<'a>, BufferError> {
    let columns = match &layout.element {
        Type::Struct(fields) => &fields.members[..],
        _ => &[],
    };
    let column = columns.iter().find(|member| member.name == name);
    match (column, layout.header.member(name)) {
        (Some(member), _) if layout.single => Ok(Field::Single(
            member,
            layout.offset + member.offset as usize,
        )),
        (Some(member), _) => Ok(Field::Column(member)),
        (None, Some(member)) => Ok(Field::Single(member, member.offset as usize)),
        (None, None) => Err(BufferError::UnknownField {
            layout: layout.clone(),
            name: name.into(),
            offered: quoted(layout.header.members.iter().chain(columns).map(|m| &m.name)),
        }),
    }
}

pub(super) fn column(layout: &Layout, member: &Member, first: usize, count: usize) -> Region {
    let elements = layout.elements(first, count);
    Region {
        offset: elements.offset + member.offset as usize,
        width: member.ty.size() as usize,
        ..elements
    }
}

/// The bytes that `count` elements take, if the layout allows that many.
pub(super) fn size_for(layout: &Arc<Layout>, count: usize) -> Result<usize, Fault> {
    if layout.fixed_count.is_some_and(|fixed| fixed != count) {
        let layout = layout.clone();
        return Err(BufferError::FixedSize { layout, count }.into());
    }
    Ok(layout.size(count)?)
}

/// A borrowed buffer of `size` bytes may be larger than the elements in use, but cannot grow.
pub(super) fn check_resizable(
    sharing: Sharing,
    size: usize,
    wanted: usize,
) -> Result<(), BufferError> {
    match sharing == Sharing::Borrowed && wanted > size {
        true => Err(BufferError::BorrowedSize { size, wanted }),
        false => Ok(()),
    }
}

impl State {
    pub fn new_buffer(&mut self, label: &str) -> Handle {
        let spec = StorageSpec {
            size: 0,
            label: label.into(),
            borrowed: None,
            texture: None,
        };
        self.new_resource(Form::Buffer(BufferShape::default()), spec)
    }

    /// The resource must be a buffer.
    pub fn buffer(&self, id: ResourceId) -> &BufferShape {
        match &self.resources[id].form {
            Form::Buffer(buffer) => buffer,
            Form::Texture(_) => unreachable!("it is a buffer"),
        }
    }

    pub(super) fn buffer_mut(&mut self, id: ResourceId) -> &mut BufferShape {
        match &mut self.resources[id].form {
            Form::Buffer(buffer) => buffer,
            Form::Texture(_) => unreachable!("it is a buffer"),
        }
    }

    pub fn set_count(&mut self, id: ResourceId, count: i64) -> Result<(), Fault> {
        let count = unsigned("count", count)?;
        if count != self.buffer(id).count {
            self.admit(1)?;
            let filled = self.filled(id).min(count);
            self.recount(id, count)?;
            self.resources[id].undo = None;
            self.changed(id);
            self.note_filled(id, filled);
        }
        self.buffer_mut(id).declared_count = count;
        Ok(())
    }

    /// After the elements were replaced, has zeros follow them up to this count.
    pub(super) fn keep_count(&mut self, id: ResourceId, least: usize) -> Result<(), Fault> {
        let buffer = self.buffer(id);
        let is_fixed = buffer
            .layout
            .as_ref()
            .is_some_and(|it| it.fixed_count.is_some());
        if least > buffer.count && !is_fixed {
            self.recount_alone(id, least)?;
            self.changed(id);
        }
        self.lead_followers(id)
    }

    pub(super) fn recount(&mut self, id: ResourceId, count: usize) -> Result<(), Fault> {
        self.check_new_count(id, count)?;
        self.recount_alone(id, count)?;
        self.lead_followers(id)
    }

    pub(super) fn recount_alone(&mut self, id: ResourceId, count: usize) -> Result<(), Fault> {
        if let Some(layout) = self.buffer(id).layout.clone() {
            return self.reshape_alone(id, &layout, count);
        }
        checked_size(0, 1, count)?;
        self.buffer_mut(id).count = count;
        self.reshaped(id);
        Ok(())
    }

    /// Gives the buffer this layout and count, keeping the bytes that it starts with.
    pub(super) fn reshape(
        &mut self,
        id: ResourceId,
        layout: &Arc<Layout>,
        count: usize,
    ) -> Result<(), Fault> {
        self.check_new_count(id, count)?;
        self.reshape_alone(id, layout, count)?;
        self.lead_followers(id)
    }

    /// As [`Self::reshape`], with no regard for the buffer's population.
    pub(super) fn reshape_alone(
        &mut self,
        id: ResourceId,
        layout: &Arc<Layout>,
        count: usize,
    ) -> Result<(), Fault> {
        self.resize(id, size_for(layout, count)?)?;
        let shape = self.buffer_mut(id);
        if shape.count != count
            || shape
                .layout
                .as_ref()
                .is_none_or(|old| !Arc::ptr_eq(old, layout))
        {
            (shape.count, shape.layout) = (count, Some(layout.clone()));
            self.reshaped(id);
        }
        Ok(())
    }

    pub(super) fn resize(&mut self, id: ResourceId, size: usize) -> Result<(), Fault> {
        let (sharing, old_size) = (self.resources[id].sharing, self.byte_size(id));
        check_resizable(sharing, old_size, size)?;
        let is_exact = self.storages[self.newest(id)].spec.size == size;
        let capacity = match sharing {
            Sharing::Borrowed => return Ok(()),
            Sharing::Lent => (!is_exact).then_some(size),
            Sharing::Private if size == old_size => None,
            Sharing::Private => self.capacity_for(self.newest(id), size),
        };
        if capacity.is_none() && size == old_size {
            return Ok(());
        }
        // Only this can fail, and it must before any age has changed.
        let ages = self.resources[id].ages.clone();
        ages.iter()
            .try_for_each(|age| self.reserve_host(*age, size))?;
        self.reshaped(id);
        for (age, old) in ages.into_iter().enumerate() {
            match capacity {
                Some(capacity) => {
                    self.resources[id].ages[age] =
                        self.scheduler
                            .reallocate(old, self.spec(id, capacity), size)?;
                }
                None => self.resize_in_place(old, size)?,
            }
        }
        Ok(())
    }

    /// Takes another buffer's count, live count and newest contents, without a read-back.
    pub fn copy_from(&mut self, id: ResourceId, other: ResourceId) -> Result<(), Fault> {
        self.admit(1)?;
        if id == other {
            return Ok(());
        }
        if self.checked_counter(other)? == Some(id) {
            return Err(ResourceError::CopyIntoCounter.into());
        }
        let (ours, theirs) = (self.buffer(id), self.buffer(other).clone());
        let least = if self.has_capacity(id) { ours.count } else { 0 };
        let is_free = ours.declared.is_none() && !self.is_claimed(id);
        let other_name = self.resources[other].label.clone();
        let kept = ours.layout.clone().filter(|_| !is_free);
        let size = match (&kept, &theirs.layout) {
            (Some(layout), Some(theirs))
                if !layout.agrees_with(theirs) || layout.single != theirs.single =>
            {
                let (layout, other, theirs) = (layout.clone(), other_name, theirs.clone());
                return Err(BufferError::OtherLayout {
                    layout,
                    other,
                    theirs,
                }
                .into());
            }
            (Some(layout), Some(_)) => size_for(layout, theirs.count)?,
            (Some(_), None) => return Err(Fault::from(BufferError::Untyped).at(other_name)),
            (None, _) => self.byte_size(other),
        };
        check_resizable(self.resources[id].sharing, self.byte_size(id), size)?;
        self.check_new_count(id, theirs.count.max(least))?;
        self.fill(id, Pattern::ZERO);
        if let Some(layout) = kept {
            self.reshape_alone(id, &layout, theirs.count)?;
        } else {
            self.resize(id, size)?;
            let shape = self.buffer_mut(id);
            (shape.layout, shape.count) = (theirs.layout, theirs.count);
            shape.is_inferred = theirs.is_inferred;
            self.reshaped(id);
        }
        let region = Region::range(0, self.byte_size(id).min(self.byte_size(other)));
        let [from, to] = [other, id].map(|id| Place {
            storage: self.newest(id),
            region,
        });
        self.copy(from, to)?;
        self.keep_on_main_device(other);
        self.changed(id);
        self.fill_history(id)?;
        self.keep_count(id, least)?;
        self.lead_count_from(id, other)
    }

    /// Makes these bytes the contents of a buffer of their size, unless they are already.
    pub(crate) fn set_table(&mut self, id: ResourceId, table: &crate::Bytes) {
        let storage = self.newest(id);
        if !matches!(self.storages[storage].host(), Host::Ready(held) if held == table) {
            self.replace_contents(storage, Host::Ready(table.clone()));
        }
    }

    /// Replaces the contents with a buffer that someone else owns on the main device.
    pub fn borrow(&mut self, id: ResourceId, native: Native, size: i64) -> Result<(), Fault> {
        let Some(size) = usize::try_from(size)
            .ok()
            .filter(|size| (1..=MAX_BUFFER_BYTES).contains(size))
        else {
            return Err(Fault::must_be(
                "byte_size",
                format_args!("from 1 to {MAX_BUFFER_BYTES}"),
                size,
            ));
        };
        let layout = self.buffer(id).layout.clone();
        check_resizable(
            Sharing::Borrowed,
            size,
            layout.as_ref().map_or(0, |l| l.least_size()),
        )?;
        let count = layout.map_or(0, |l| l.fixed_count.unwrap_or(l.count_in(size)));
        self.check_new_count(id, count)?;
        self.borrow_storage(id, native, size)?;
        self.buffer_mut(id).count = count;
        self.lead_followers(id)
    }
}
