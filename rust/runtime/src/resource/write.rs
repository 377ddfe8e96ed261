//! Writing a buffer. Data is converted with the lock released and copied a piece at a time, so a
//! large write on one thread holds up no other.

use std::borrow::Cow;
use std::sync::Arc;

use super::buffer::{BufferError, Field, check_resizable, column, find_field, size_for};
use super::{ResourceId, unsigned};
use crate::data::{
    Data, Layout, PackError, Region, Rows, checked_size, infer_layout, rounded_numbers,
};
use crate::schedule::Host;
use crate::{Cause, Fault, Locked, Pattern, Place, check_room, copied};

/// The most that is copied between two chances for other threads to take the lock.
const PIECE_BYTES: usize = 1 << 20;

impl Locked<'_> {
    /// Does `work` on what the buffer is now, with the lock released.
    fn for_shape<R>(&mut self, id: ResourceId, work: impl FnOnce() -> R) -> Result<R, Fault> {
        let stamp = [(id, Some(self.resources[id].stamp))];
        let result = self.unlocked(work);
        match self.are_unchanged(&stamp) {
            true => Ok(result),
            false => Err(Cause::ChangedMeanwhile.into()),
        }
    }

    /// Makes sure that a write to the buffer, once it has `size` bytes, will find its memory. So a
    /// write that finds none is refused before it has changed anything.
    fn check_room_for(
        &mut self,
        id: ResourceId,
        size: usize,
        replaces_all: bool,
    ) -> Result<(), Fault> {
        let storage = self.newest(id);
        let is_same_size = size == self.byte_size(id);
        let needs_room = match self.storages[storage].host() {
            Host::Ready(bytes) => Arc::strong_count(bytes) > 1 || (replaces_all && !is_same_size),
            Host::Filled(_) => true,
            _ => replaces_all,
        };
        if needs_room { check_room(size) } else { Ok(()) }
    }

    /// Writes rows into the newest age.
    pub(super) fn put(&mut self, id: ResourceId, region: Region, rows: Rows) -> Result<(), Fault> {
        let storage = self.newest(id);
        let is_whole = self.is_whole(Place { storage, region });
        let is_large = rows.bytes.len() > PIECE_BYTES;
        let has_own_bytes = matches!(self.storages[storage].host(), Host::Ready(bytes) if Arc::strong_count(bytes) == 1);
        if is_large && is_whole && rows.bytes.len() == region.size() && !has_own_bytes {
            // The first touch of new memory is slow, so none of it happens under the lock.
            let bytes = self.for_shape(id, || match rows.bytes {
                Cow::Owned(bytes) => Ok(bytes),
                Cow::Borrowed(bytes) => copied(bytes),
            })??;
            self.replace_contents(storage, Host::Ready(Arc::new(bytes)));
        } else {
            self.put_in_pieces(id, region, &rows)?;
            if is_large {
                self.for_shape(id, || drop(rows))?;
            }
        }
        self.changed(id);
        Ok(())
    }

    fn put_in_pieces(&mut self, id: ResourceId, region: Region, rows: &Rows) -> Result<(), Fault> {
        let storage = self.newest(id);
        let is_whole = self.is_whole(Place { storage, region });
        match self.storages[storage].host().clone() {
            _ if region.size() == 0 => {}
            // The host's own bytes, which are written in place. The other holder is this match.
            Host::Ready(bytes) if Arc::strong_count(&bytes) == 2 => {}
            _ if is_whole => self.replace_contents(storage, Host::Filled(Pattern::ZERO)),
            Host::Ready(shared) if shared.len() > PIECE_BYTES => {
                let own = self.for_shape(id, || copied(&shared))??;
                if let Host::Ready(bytes) = self.storages[storage].host()
                    && Arc::ptr_eq(bytes, &shared)
                {
                    *bytes = Arc::new(own);
                }
            }
            _ => {}
        }
        if is_whole {
            self.forget_lineage(storage);
        }
        let (mut region, mut rows) = (region, rows.slice(0, rows.count));
        if region.count == 1 && rows.width == region.width {
            // One long row is cut as if each byte were one.
            (rows.count, rows.width) = (rows.width, 1);
            region = Region {
                width: 1,
                stride: 1,
                count: rows.count,
                ..region
            };
        }
        let step = (PIECE_BYTES / region.stride.max(1)).max(1);
        for first in (0..region.count).step_by(step) {
            if first > 0 {
                self.for_shape(id, || ())?;
            }
            let count = step.min(region.count - first);
            let offset = region.offset + first * region.stride;
            let region = Region {
                offset,
                count,
                ..region
            };
            self.write_rows(Place { storage, region }, &rows.slice(first, count))?;
        }
        Ok(())
    }

    pub fn write(&mut self, id: ResourceId, data: &Data, first: i64) -> Result<(), Fault> {
        let first = unsigned("first", first)?;
        self.admit(1)?;
        let (known, filled) = (self.buffer(id).layout.clone(), self.filled(id));
        let is_inferred = known.is_none();
        let packed = self.for_shape(id, || match known {
            Some(layout) => pack(layout, data).map(Some),
            None => pack_as_inferred(data),
        })??;
        let Some((layout, rows)) = packed else {
            return match data {
                Data::Bytes(bytes) if first == 0 => self.write_bytes(id, bytes, 0),
                Data::Bytes(_) => Err(BufferError::Untyped.into()),
                _ => Ok(()),
            };
        };
        let end = if rows.count > 0 {
            first + rows.count
        } else {
            0
        };
        let count = match (is_inferred, layout.single) {
            (true, true) => first + 1,
            (true, false) => end
                .max(self.buffer(id).count)
                .max(self.byte_size(id).div_ceil(layout.stride)),
            (false, _) => end.max(self.buffer(id).count),
        };
        self.check_room_for(id, size_for(&layout, count)?, false)?;
        self.reshape(id, &layout, count)?;
        self.buffer_mut(id).is_inferred |= is_inferred;
        self.put(id, layout.elements(first, rows.count), rows)?;
        self.note_filled(id, filled.max(end));
        self.keep_exact(id, data, first)
    }

    /// Keeps what a port of doubles would want of data that was inferred to be floats.
    fn keep_exact(&mut self, id: ResourceId, data: &Data, first: usize) -> Result<(), Fault> {
        let buffer = self.buffer(id);
        let Some(layout) = buffer.layout.clone().filter(|_| buffer.is_inferred) else {
            return Ok(());
        };
        let rounded = self.for_shape(id, || rounded_numbers(&layout, data))?;
        if let Some(&(last, _)) = rounded.last() {
            let (mut exact, start) = (
                std::mem::take(&mut self.buffer_mut(id).exact),
                first * layout.stride / 4,
            );
            self.for_shape(id, || {
                let exact = Arc::make_mut(&mut exact);
                exact.resize(exact.len().max(start + last + 1), 0.0);
                rounded
                    .into_iter()
                    .for_each(|(word, number)| exact[start + word] = number);
            })?;
            self.buffer_mut(id).exact = exact;
        }
        Ok(())
    }

    /// Replaces the elements of every age. A header stays. With a counter the capacity does not
    /// shrink, and the new elements are the live ones.
    pub fn set_data(&mut self, id: ResourceId, data: &Data) -> Result<(), Fault> {
        self.replace_all(id, data, false)
    }

    /// As [`Self::set_data`], for the data that a scene gives the buffer. The count never shrinks.
    pub fn start_with(&mut self, id: ResourceId, data: &Data) -> Result<(), Fault> {
        self.replace_all(id, data, true)?;
        let buffer = self.buffer_mut(id);
        buffer.least_count = buffer.filled.0;
        Ok(())
    }

    fn replace_all(&mut self, id: ResourceId, data: &Data, is_initial: bool) -> Result<(), Fault> {
        let keeps_count = is_initial || self.has_capacity(id);
        let least = if keeps_count {
            self.buffer(id).count
        } else {
            0
        };
        self.replace_elements(id, data, least, is_initial)?;
        let given = self.buffer(id).count;
        self.keep_count(id, least)?;
        self.note_filled(id, given);
        self.buffer_mut(id).exact = Arc::default();
        self.keep_exact(id, data, 0)?;
        self.lead_count(id, given)
    }

    /// The caller then brings the count up to `least`.
    fn replace_elements(
        &mut self,
        id: ResourceId,
        data: &Data,
        least: usize,
        is_initial: bool,
    ) -> Result<(), Fault> {
        self.admit(1)?;
        let shape = self.buffer(id);
        let (known, is_free) = (
            shape.layout.clone(),
            shape.declared.is_none() && !self.is_claimed(id),
        );
        let (packed, is_inferred) =
            self.for_shape(id, || match known.map(|layout| pack(layout, data)) {
                Some(packed) if packed.is_ok() || !is_free => (packed.map(Some), false),
                _ => (pack_as_inferred(data), true),
            })?;
        let packed = packed?;
        let given = packed.as_ref().map_or(0, |(_, rows)| rows.count);
        if is_initial && self.buffer(id).follows.is_some() {
            self.grow_population(id, given)?;
        }
        self.check_new_count(id, given.max(least))?;
        let Some((layout, rows)) = packed else {
            return self.set_raw(id, data);
        };
        let size = size_for(&layout, rows.count)?;
        self.make_way(id, size, layout.offset == 0)?;
        self.reshape_alone(id, &layout, rows.count)?;
        self.buffer_mut(id).is_inferred |= is_inferred;
        let storage = self.newest(id);
        self.forget_lineage(storage);
        self.put(id, layout.elements(0, rows.count), rows)?;
        self.fill_history(id)
    }

    /// Checks that the buffer can take `size` new bytes, and drops the old ones that they replace.
    fn make_way(&mut self, id: ResourceId, size: usize, replaces_all: bool) -> Result<(), Fault> {
        check_resizable(self.resources[id].sharing, self.byte_size(id), size)?;
        self.check_room_for(id, size, replaces_all)?;
        // The newest age keeps memory of the right size, to be written in place.
        let kept = usize::from(!replaces_all || size == self.byte_size(id));
        for storage in self.resources[id].ages.clone().into_iter().skip(kept) {
            self.replace_contents(storage, Host::Filled(Pattern::ZERO));
        }
        Ok(())
    }

    fn set_raw(&mut self, id: ResourceId, data: &Data) -> Result<(), Fault> {
        let bytes = if let Data::Bytes(bytes) = data {
            *bytes
        } else {
            &[]
        };
        self.make_way(id, checked_size(0, 1, bytes.len())?, true)?;
        self.resize(id, bytes.len())?;
        let shape = self.buffer_mut(id);
        (shape.layout, shape.is_inferred, shape.count) = (None, false, 0);
        self.reshaped(id);
        self.put(id, Region::range(0, bytes.len()), Rows::one(bytes))?;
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
        let layout = self.buffer(id).layout.clone().ok_or(BufferError::Untyped)?;
        let in_field = |error: PackError| Fault::from(error).at(format_args!("field \"{name}\""));
        match find_field(&layout, name)? {
            Field::Single(..) if first != 0 => Err(BufferError::NotAnArray(name.into()).into()),
            Field::Single(member, offset) => {
                let rows =
                    self.for_shape(id, || Rows::single(&member.ty, &data.clone().into_value()))?;
                let rows = rows.map_err(in_field)?;
                let filled = self.filled(id);
                self.put(id, Region::range(offset, rows.width), rows)?;
                self.note_filled(id, filled);
                Ok(())
            }
            Field::Column(member) => {
                let filled = self.filled(id);
                let rows = self
                    .for_shape(id, || Rows::array(&member.ty, data))?
                    .map_err(in_field)?;
                if rows.count > 0 {
                    let count = self.buffer(id).count.max(first + rows.count);
                    self.check_room_for(id, size_for(&layout, count)?, false)?;
                    self.reshape(id, &layout, count)?;
                }
                let end = first + rows.count;
                self.put(id, column(&layout, member, first, rows.count), rows)?;
                self.note_filled(id, filled.max(end));
                Ok(())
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
        let filled = self.filled(id);
        if end > self.byte_size(id) {
            self.check_room_for(id, end, false)?;
            match self.buffer(id).layout.clone() {
                Some(layout) => {
                    self.reshape(id, &layout, (end - layout.offset).div_ceil(layout.stride))?
                }
                None => self.resize(id, end)?,
            }
        }
        self.put(id, Region::range(offset, bytes.len()), Rows::one(bytes))?;
        if let Some(layout) = &self.buffer(id).layout {
            let reached = end.saturating_sub(layout.offset).div_ceil(layout.stride);
            self.note_filled(id, filled.max(reached));
        }
        Ok(())
    }
}

type Packed<'a> = (Arc<Layout>, Rows<'a>);

fn pack<'a>(layout: Arc<Layout>, data: &'a Data) -> Result<Packed<'a>, PackError> {
    Rows::elements(&layout, data).map(|rows| (layout, rows))
}

/// `None` for raw bytes and for an empty array of no type.
fn pack_as_inferred<'a>(data: &'a Data) -> Result<Option<Packed<'a>>, PackError> {
    infer_layout(data)?
        .map(|layout| pack(Arc::new(layout), data))
        .transpose()
}
