//! Sizing and writing a buffer.

use std::sync::{Arc, Weak};

use compute_nodes_shader::{Member, Type};

use super::{Handle, ResourceId, Sharing};
use crate::data::{
    Data, Layout, MAX_BUFFER_BYTES, PackError, Region, Rows, checked_size, infer_layout,
};
use crate::fault::{into_fault, quoted};
use crate::{Fault, Lineage, Native, Place, State, StorageSpec};

#[derive(Debug, thiserror::Error)]
pub(crate) enum BufferError {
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
    #[error(
        "its element type is not known yet; bind it to a port, set element_type or write typed data first"
    )]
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
into_fault!(BufferError => InvalidParameter);

#[derive(Clone, Default)]
pub(crate) struct BufferShape {
    /// Absent until data or a port gives one; the contents are raw bytes till then.
    pub layout: Option<Arc<Layout>>,
    /// Whether the layout was only inferred from data, so that a port may convert it.
    pub provisional: bool,
    pub declared: Option<Type>,
    /// The ports that rely on the layout, each with the layout it asked for.
    pub claims: Vec<(Weak<()>, Arc<Layout>)>,
    pub count: usize,
    pub counter: Option<ResourceId>,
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

impl BufferShape {
    pub fn is_claimed(&self) -> bool {
        self.claims
            .iter()
            .any(|(claim, _)| claim.strong_count() > 0)
    }
}

impl State {
    pub fn new_buffer(&mut self, label: &str) -> Handle {
        let handle = self.new_resource(StorageSpec {
            size: 0,
            label: label.into(),
            borrowed: None,
            texture: None,
        });
        self.buffers.insert(handle.id(), BufferShape::default());
        handle
    }

    pub fn count(&self, id: ResourceId) -> usize {
        self.buffers[id].count
    }

    pub fn byte_size(&self, id: ResourceId) -> usize {
        self.storage_size(self.newest(id))
    }

    pub fn layout(&self, id: ResourceId) -> Option<&Arc<Layout>> {
        self.buffers[id].layout.as_ref()
    }

    /// Whether a port has settled a buffer's layout or a texture's format.
    pub fn is_claimed(&self, id: ResourceId) -> bool {
        self.buffers
            .get(id)
            .map_or_else(|| self.textures[id].is_claimed(), BufferShape::is_claimed)
    }

    pub fn counter(&self, id: ResourceId) -> Option<ResourceId> {
        self.buffers
            .get(id)?
            .counter
            .filter(|counter| self.rings.contains_key(*counter))
    }

    /// Gives a buffer that no port types its layout and count. Unless it `keeps` its bytes, they
    /// become zero. Neither counts as a write.
    pub fn lay_out(
        &mut self,
        id: ResourceId,
        layout: Layout,
        count: usize,
        keeps: bool,
    ) -> Result<(), Fault> {
        self.admit(1)?;
        if !keeps {
            self.clear_storage(self.newest(id));
        }
        self.reshape(id, &Arc::new(layout), count)
    }

    pub fn set_count(&mut self, id: ResourceId, count: i64) -> Result<(), Fault> {
        let count = unsigned("count", count)?;
        self.admit(1)?;
        if count == self.count(id) {
            return Ok(());
        }
        match self.layout(id).cloned() {
            Some(layout) => self.reshape(id, &layout, count)?,
            None => {
                checked_size(0, 1, count)?;
                self.buffers[id].count = count;
                self.shapes += 1;
            }
        }
        self.changed(id);
        Ok(())
    }

    /// Gives the buffer this layout and count, keeping the bytes that it starts with.
    pub(super) fn reshape(
        &mut self,
        id: ResourceId,
        layout: &Arc<Layout>,
        count: usize,
    ) -> Result<(), Fault> {
        self.resize(id, Self::size_for(layout, count)?)?;
        let shape = &mut self.buffers[id];
        if shape.count != count
            || shape
                .layout
                .as_ref()
                .is_none_or(|old| !Arc::ptr_eq(old, layout))
        {
            (shape.count, shape.layout) = (count, Some(layout.clone()));
            self.shapes += 1;
        }
        Ok(())
    }

    fn size_for(layout: &Arc<Layout>, count: usize) -> Result<usize, Fault> {
        if layout.fixed_count.is_some_and(|fixed| fixed != count) {
            let layout = layout.clone();
            return Err(BufferError::FixedSize { layout, count }.into());
        }
        Ok(layout.size(count)?)
    }

    fn check_resizable(&self, id: ResourceId, wanted: usize) -> Result<(), BufferError> {
        let size = self.byte_size(id);
        match self.rings[id].sharing == Sharing::Borrowed && wanted > size {
            true => Err(BufferError::BorrowedSize { size, wanted }),
            false => Ok(()),
        }
    }

    fn resize(&mut self, id: ResourceId, size: usize) -> Result<(), Fault> {
        self.check_resizable(id, size)?;
        // A borrowed buffer may be larger than the elements in use.
        if size == self.byte_size(id) || self.rings[id].sharing == Sharing::Borrowed {
            return Ok(());
        }
        self.shapes += 1;
        for age in 0..self.rings[id].ages.len() {
            let old = self.rings[id].ages[age];
            self.rings[id].ages[age] = self.resize_storage(old, self.spec(id, size))?;
        }
        Ok(())
    }

    /// The layout to write `data` with, and whether it is new: inferred from the data.
    fn layout_for(
        &self,
        id: ResourceId,
        data: &Data,
    ) -> Result<Option<(Arc<Layout>, bool)>, PackError> {
        Ok(match self.layout(id) {
            Some(layout) => Some((layout.clone(), false)),
            None => infer_layout(data)?.map(|layout| (Arc::new(layout), true)),
        })
    }

    fn put(&mut self, id: ResourceId, region: Region, rows: &Rows) -> Result<(), Fault> {
        let storage = self.newest(id);
        self.write_rows(Place { storage, region }, rows)?;
        self.changed(id);
        Ok(())
    }

    pub fn write(&mut self, id: ResourceId, data: &Data, first: i64) -> Result<(), Fault> {
        let first = unsigned("first", first)?;
        self.admit(1)?;
        let Some((layout, inferred)) = self.layout_for(id, data)? else {
            return match data {
                Data::Bytes(bytes) if first == 0 => self.write_bytes(id, bytes, 0),
                Data::Bytes(_) => Err(BufferError::Untyped.into()),
                _ => Ok(()),
            };
        };
        let rows = Rows::elements(&layout, data)?;
        let mut count = self.count(id).max(if rows.count > 0 {
            first + rows.count
        } else {
            0
        });
        if inferred {
            let held = self.byte_size(id).div_ceil(layout.stride);
            count = if layout.single {
                first + 1
            } else {
                count.max(held)
            };
        }
        self.reshape(id, &layout, count)?;
        self.buffers[id].provisional |= inferred;
        self.put(id, layout.elements(first, rows.count), &rows)
    }

    /// Replaces the elements of every age. A header stays.
    pub fn set_data(&mut self, id: ResourceId, data: &Data) -> Result<(), Fault> {
        self.admit(1)?;
        let shape = &self.buffers[id];
        let is_free = shape.declared.is_none() && !shape.is_claimed();
        let kept = shape
            .layout
            .clone()
            .map(|layout| Rows::elements(&layout, data).map(|rows| (layout, rows)));
        let (layout, rows, inferred) = match kept {
            Some(Ok((layout, rows))) => (layout, rows, false),
            Some(Err(error)) if !is_free => return Err(error.into()),
            _ => match infer_layout(data)?.map(Arc::new) {
                Some(layout) => (layout.clone(), Rows::elements(&layout, data)?, true),
                None => return self.set_raw(id, data),
            },
        };
        let size = Self::size_for(&layout, rows.count)?;
        self.check_resizable(id, size)?;
        if layout.offset == 0 && size != self.byte_size(id) {
            self.clear(id)?;
        }
        self.reshape(id, &layout, rows.count)?;
        self.buffers[id].provisional |= inferred;
        self.note_lineage(Lineage::Replaced(id));
        self.put(id, layout.elements(0, rows.count), &rows)?;
        self.fill_history(id)
    }

    fn set_raw(&mut self, id: ResourceId, data: &Data) -> Result<(), Fault> {
        let bytes = if let Data::Bytes(bytes) = data {
            *bytes
        } else {
            &[]
        };
        self.check_resizable(id, checked_size(0, 1, bytes.len())?)?;
        self.clear(id)?;
        self.resize(id, bytes.len())?;
        let shape = &mut self.buffers[id];
        (shape.layout, shape.provisional, shape.count) = (None, false, 0);
        self.shapes += 1;
        self.write_bytes(id, bytes, 0)?;
        self.fill_history(id)
    }

    pub fn write_field(
        &mut self,
        id: ResourceId,
        name: &str,
        data: &Data,
        first: i64,
    ) -> Result<(), Fault> {
        let first = unsigned("first", first)?;
        self.admit(1)?;
        let layout = self.layout(id).ok_or(BufferError::Untyped)?.clone();
        let in_field = |error: PackError| Fault::from(error).at(format_args!("field \"{name}\""));
        match find_field(&layout, name)? {
            Field::Single(..) if first != 0 => Err(BufferError::NotAnArray(name.into()).into()),
            Field::Single(member, offset) => {
                let rows =
                    Rows::single(&member.ty, &data.clone().into_value()).map_err(in_field)?;
                self.put(id, Region::range(offset, rows.width), &rows)
            }
            Field::Column(member) => {
                let rows = Rows::array(&member.ty, data).map_err(in_field)?;
                if rows.count > 0 {
                    self.reshape(id, &layout, self.count(id).max(first + rows.count))?;
                }
                self.put(id, column(&layout, member, first, rows.count), &rows)
            }
        }
    }

    /// Grows the buffer, by whole elements, if the bytes end past it.
    pub fn write_bytes(&mut self, id: ResourceId, bytes: &[u8], offset: i64) -> Result<(), Fault> {
        let offset = unsigned("offset", offset)?;
        let end = checked_size(offset, 1, bytes.len())?;
        self.admit(1)?;
        if bytes.is_empty() {
            return Ok(());
        }
        if end > self.byte_size(id) {
            match self.layout(id).cloned() {
                Some(layout) => {
                    self.reshape(id, &layout, (end - layout.offset).div_ceil(layout.stride))?
                }
                None => self.resize(id, end)?,
            }
        }
        self.put(
            id,
            Region::range(offset, bytes.len()),
            &Rows::bytes(bytes, bytes.len())?,
        )
    }

    /// Takes another buffer's count and newest contents, without a read-back.
    pub fn copy_from(&mut self, id: ResourceId, other: ResourceId) -> Result<(), Fault> {
        self.admit(1)?;
        if id == other {
            return Ok(());
        }
        let (ours, theirs) = (&self.buffers[id], self.buffers[other].clone());
        let is_free = ours.declared.is_none() && !ours.is_claimed();
        match (ours.layout.clone().filter(|_| !is_free), &theirs.layout) {
            (Some(layout), Some(theirs))
                if !layout.agrees_with(theirs) || layout.single != theirs.single =>
            {
                let (other, theirs) = (self.rings[other].label.clone(), theirs.clone());
                return Err(BufferError::OtherLayout {
                    layout,
                    other,
                    theirs,
                }
                .into());
            }
            (Some(layout), Some(_)) => self.reshape(id, &layout, theirs.count)?,
            (Some(_), None) => {
                return Err(Fault::from(BufferError::Untyped).at(&self.rings[other].label));
            }
            (None, _) => {
                self.resize(id, self.byte_size(other))?;
                let shape = &mut self.buffers[id];
                (shape.layout, shape.count) = (theirs.layout, theirs.count);
                shape.provisional = theirs.provisional;
                self.shapes += 1;
            }
        }
        let region = Region::range(0, self.byte_size(id).min(self.byte_size(other)));
        let [from, to] = [other, id].map(|id| Place {
            storage: self.newest(id),
            region,
        });
        self.clear_storage(to.storage);
        self.copy(from, to)?;
        self.note_lineage(Lineage::Copied {
            from: other,
            to: id,
        });
        self.keep_on_main_device(other);
        self.changed(id);
        self.fill_history(id)
    }

    /// Replaces the contents with a buffer that someone else owns on the main device.
    pub fn borrow(&mut self, id: ResourceId, native: Native, size: i64) -> Result<(), Fault> {
        let Some(size) = usize::try_from(size)
            .ok()
            .filter(|size| (1..=MAX_BUFFER_BYTES).contains(size))
        else {
            let message = format!("byte_size must be from 1 to {MAX_BUFFER_BYTES}, but got {size}");
            return Err(Fault::invalid(message));
        };
        let layout = self.layout(id).cloned();
        if let Some(wanted) = layout
            .as_ref()
            .map(|l| l.least_size())
            .filter(|least| *least > size)
        {
            return Err(BufferError::BorrowedSize { size, wanted }.into());
        }
        self.borrow_storage(id, native, size)?;
        self.buffers[id].count = layout.map_or(0, |l| l.fixed_count.unwrap_or(l.count_in(size)));
        Ok(())
    }

    pub fn set_counter(
        &mut self,
        id: ResourceId,
        counter: Option<ResourceId>,
    ) -> Result<(), Fault> {
        if counter == Some(id) {
            return Err(BufferError::OwnCounter.into());
        }
        self.buffers[id].counter = counter;
        self.shapes += 1;
        Ok(())
    }

    /// The buffer's counter, once it is known to start with a count.
    pub(crate) fn checked_counter(&self, id: ResourceId) -> Result<Option<ResourceId>, Fault> {
        let Some(counter) = self.counter(id) else {
            return Ok(None);
        };
        self.check_integers(counter, 0, 1)
            .map_err(|holds| BufferError::BadCounter {
                counter: self.rings[counter].label.clone(),
                holds,
            })?;
        Ok(Some(counter))
    }

    /// Checks that `count` 32-bit integers lie at `offset`, or says what the buffer holds.
    pub(crate) fn check_integers(
        &self,
        id: ResourceId,
        offset: usize,
        count: usize,
    ) -> Result<(), String> {
        let size = self.byte_size(id);
        if size < offset + count * 4 {
            return Err(format!("{size} bytes"));
        }
        match self.layout(id) {
            Some(layout) if !(0..count).all(|i| layout.has_integer_at(offset + i * 4)) => {
                Err(layout.to_string())
            }
            _ => Ok(()),
        }
    }
}
