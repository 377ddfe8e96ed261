//! A buffer's live elements: its counter, adding to them, and taking them out.

use std::sync::Arc;

use super::buffer::{BufferError, Field, column, find_field};
use super::{Part, Reading, ResourceId, Shapes};
use crate::data::{Data, Layout, Readout, Region, Rows, copy_rows};
use crate::schedule::Host;
use crate::{
    Code, Encoder, Fault, Fetch, Job, JobOptions, Lane, Locked, Pattern, Place, ReadPlan, State,
    zeroed,
};

/// A read of the live elements that has set their count to zero.
pub struct Drain {
    pub job: Arc<Job>,
    pub buffer: ResourceId,
    elements: Reading,
    counter: Fetch,
    tally: (ResourceId, Fetch),
    capacity: u32,
}

/// What a drain has found.
pub struct Drained {
    pub elements: Readout,
    /// How far a kernel's own `atomicAdd` had taken the count past the capacity.
    pub excess: u32,
    /// The buffer's tally of dropped elements, which only rises, and wraps.
    pub tally: (ResourceId, u32),
}

impl Drain {
    /// The result, once the job has succeeded.
    pub fn finish(self) -> Result<Drained, Fault> {
        let count = self.counter.word()?;
        Ok(Drained {
            elements: self.elements.finish()?,
            // All bits set is how a new counter says that every element is alive.
            excess: if count == u32::MAX {
                0
            } else {
                count.saturating_sub(self.capacity)
            },
            tally: (self.tally.0, self.tally.1.word()?),
        })
    }
}

/// Packs whole elements from one array for each field. The other fields are zero.
pub struct Columns {
    layout: Arc<Layout>,
    bytes: Vec<u8>,
    /// The first field and its length.
    first: Option<(String, usize)>,
}

impl Columns {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self {
            layout,
            bytes: Vec::new(),
            first: None,
        }
    }

    pub fn add(&mut self, name: &str, data: &Data) -> Result<(), Fault> {
        let layout = &self.layout;
        let Field::Column(member) = find_field(layout, name)? else {
            return Err(Fault::invalid(format!(
                "field \"{name}\" is no part of the elements; set it with write_field()"
            )));
        };
        let in_field = |error| Fault::from(error).at(format_args!("field \"{name}\""));
        let rows = Rows::array(&member.ty, data).map_err(in_field)?;
        match &self.first {
            Some((first, count)) if *count != rows.count => {
                let message = format!(
                    "field \"{name}\" has {} values, but \"{first}\" has {count}",
                    rows.count
                );
                return Err(Fault::new(Code::InvalidData, message));
            }
            Some(_) => {}
            None => {
                self.bytes = zeroed(layout.size(rows.count)? - layout.offset)?;
                self.first = Some((name.into(), rows.count));
            }
        }
        let to = Region {
            offset: member.offset as usize,
            width: rows.width,
            ..column(layout, member, 0, rows.count)
        };
        copy_rows(&mut self.bytes, to, &rows.bytes, rows.region());
        Ok(())
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}

/// Packs data as whole elements, padding included.
pub fn pack_elements(layout: &Layout, data: &Data) -> Result<Vec<u8>, Fault> {
    let rows = Rows::elements(layout, data)?;
    let mut bytes = zeroed(layout.size(rows.count)? - layout.offset)?;
    let to = Region {
        stride: layout.stride,
        ..rows.region()
    };
    copy_rows(&mut bytes, to, &rows.bytes, rows.region());
    Ok(bytes)
}

impl State {
    pub fn set_counter(
        &mut self,
        id: ResourceId,
        counter: Option<ResourceId>,
    ) -> Result<(), Fault> {
        if counter == Some(id) {
            return Err(BufferError::OwnCounter.into());
        }
        if counter.is_some() && self.buffer(id).tally.is_none() {
            self.renew_tally(id)?;
        }
        if self.counter_of(id) != counter {
            self.buffer_mut(id).counter = counter;
            self.reshaped(id);
        }
        Ok(())
    }

    fn renew_tally(&mut self, id: ResourceId) -> Result<(), Fault> {
        let tally = self.new_buffer("dropped elements");
        self.resize(tally.id(), 4)?;
        self.buffer_mut(id).tally = Some(Arc::new(tally));
        self.reshaped(id);
        Ok(())
    }

    /// Makes a resource as it was before anything wrote it, and forgets its drains.
    pub fn reset(&mut self, id: ResourceId) -> Result<(), Fault> {
        self.fill(id, Pattern::ZERO);
        self.changed(id);
        let super::Form::Buffer(buffer) = self.resources[id].form.clone() else {
            return Ok(());
        };
        self.drains.retain(|drain| drain.buffer != id);
        if let Some(count) = self.buffer_mut(id).first_count.take() {
            self.recount(id, count.min(buffer.count))?;
        }
        if buffer.tally.is_some() {
            self.renew_tally(id)?;
        }
        // Before a stage made it a counter, all of the buffer was alive.
        let was_all_alive = !buffer.is_counted && buffer.counter == buffer.made_counter;
        match self.checked_counter(id) {
            Ok(_) => self.set_live_count(id, if was_all_alive { u32::MAX as usize } else { 0 }),
            Err(_) => Ok(()),
        }
    }

    /// Notes that the buffer's counter is its own and starts at zero, or no longer is.
    pub fn set_counted(&mut self, id: ResourceId, is_counted: bool) {
        self.keep_counter(id);
        self.buffer_mut(id).is_counted = is_counted;
    }

    /// Notes that the buffer's counter was made for it.
    pub fn keep_counter(&mut self, id: ResourceId) {
        if let Some(counter) = self.counter_of(id) {
            self.buffer_mut(id).made_counter = Some(counter);
        }
    }

    /// The buffer that counts the elements which did not fit in this resource, if it has one.
    pub fn tally_of(&self, id: ResourceId) -> Option<ResourceId> {
        match &self.resources[id].form {
            super::Form::Buffer(buffer) => Some(buffer.tally.as_ref()?.id()),
            super::Form::Texture(_) => None,
        }
    }

    /// Whether a run that would clear the buffer drains it instead, for [`Self::take_drains`].
    pub fn set_auto_drain(&mut self, id: ResourceId, enabled: bool) {
        self.buffer_mut(id).is_auto_drained = enabled;
    }

    /// The drains that [`Self::start_auto_drain`] has started, oldest first.
    pub fn take_drains(&mut self) -> Vec<Drain> {
        std::mem::take(&mut self.drains)
    }

    /// A lane that has the newest contents of the buffer, or else of its counter.
    pub fn holding_lane(&mut self, id: ResourceId) -> Option<Lane> {
        let mut both = std::iter::once(id).chain(self.counter_of(id));
        both.find_map(|id| {
            let storage = self.newest(id);
            self.storages[storage].lane_in_use()
        })
    }

    /// The counter's first word, if the host has it.
    pub fn known_live_count(&mut self, id: ResourceId) -> Option<usize> {
        let storage = self.newest(self.checked_counter(id).ok()??);
        let region = Region::range(0, 4);
        let is_here = self.storages[storage].host().has_contents();
        let word = is_here.then(|| self.fetch(Place { storage, region }, None).word());
        Some(word?.ok()? as usize)
    }

    /// Sets the first word of the buffer's counter, if it has one.
    pub fn set_live_count(&mut self, id: ResourceId, count: usize) -> Result<(), Fault> {
        let Some(counter) = self.checked_counter(id)? else {
            return Ok(());
        };
        let (storage, bytes) = (self.newest(counter), (count as u32).to_le_bytes());
        match (self.byte_size(counter), count) {
            (4, 0) => self.replace_contents(storage, Host::Filled(Pattern::ZERO)),
            (4, _) => self.replace_contents(storage, Host::Ready(Arc::new(bytes.into()))),
            _ => self.write_rows(
                Place {
                    storage,
                    region: Region::range(0, 4),
                },
                &Rows::one(&bytes),
            )?,
        }
        self.changed(counter);
        Ok(())
    }

    /// Gives a buffer's counter the live count of another buffer.
    pub fn copy_live_count(&mut self, id: ResourceId, other: ResourceId) -> Result<(), Fault> {
        let (Some(to), Some(from)) = (self.checked_counter(id)?, self.checked_counter(other)?)
        else {
            return self.set_live_count(id, self.buffer(other).count);
        };
        if from != to {
            self.set_live_count(id, 0)?;
            let place = |id| Place {
                storage: self.newest(id),
                region: Region::range(0, 4),
            };
            let (from, to) = (place(from), place(to));
            self.copy(from, to)?;
        }
        Ok(())
    }

    /// Starts a job that reads the live elements, and sets their count to zero.
    pub fn start_drain(&mut self, buffer: ResourceId) -> Result<Drain, Fault> {
        let message = "it needs a counter; turn on counted, or set counter";
        let counter = self.checked_counter(buffer)?;
        let counter = counter.ok_or_else(|| Fault::new(Code::Unconfigured, message))?;
        let plan = ReadPlan::new(self, buffer, Part::ALL)?;
        self.admit_job(3)?;
        // What earlier runs have added must arrive, even if a later one is cancelled.
        for id in [buffer, counter] {
            self.forget_lineage(self.newest(id));
        }
        let (capacity, tally) = (self.buffer(buffer).count as u32, self.tally_of(buffer));
        let mut encoder = self.begin(JobOptions {
            commands: 3,
            ..JobOptions::default()
        })?;
        let tally = tally.expect("it came with the counter");
        let (counter, tally) = (
            encoder.first_word(counter),
            (tally, encoder.first_word(tally)),
        );
        let (elements, job) = (encoder.read(plan), encoder.finish(Ok(())));
        self.set_live_count(buffer, 0)?;
        Ok(Drain {
            job,
            buffer,
            elements,
            counter,
            tally,
            capacity,
        })
    }

    /// Drains the buffer for [`Self::take_drains`], unless it is known to have nothing to tell.
    pub fn start_auto_drain(&mut self, buffer: ResourceId) -> Result<(), Fault> {
        let tally = self.tally_of(buffer).map(|tally| self.newest(tally));
        let is_tally_read = tally.is_none_or(|tally| self.reading_lane(tally).is_none());
        if self.known_live_count(buffer) != Some(0) || !is_tally_read {
            let drain = self.start_drain(buffer)?;
            self.drains.push(drain);
        }
        Ok(())
    }

    /// Empties a buffer at the start of a run, unless it has been freed.
    pub(crate) fn clear_for_run(&mut self, id: ResourceId) -> Result<(), Fault> {
        match self.check_alive(id).map(|()| self.counter_of(id)) {
            Ok(Some(_)) if self.buffer(id).is_auto_drained => self.start_auto_drain(id),
            Ok(Some(_)) => self.set_live_count(id, 0),
            Ok(None) => self.clear(id),
            Err(_) => Ok(()),
        }
    }
}

impl Encoder<'_> {
    /// Reads a buffer's first `uint`, whatever becomes of the jobs that wrote it.
    fn first_word(&mut self, id: ResourceId) -> Fetch {
        let (storage, region) = (self.state.newest(id), Region::range(0, 4));
        self.fetch(Place { storage, region }, None)
    }
}

impl Locked<'_> {
    /// Writes whole elements after the live ones if the host knows that they fit, and says
    /// whether it did.
    pub fn append_on_host(&mut self, id: ResourceId, elements: &[u8]) -> Result<bool, Fault> {
        let shape = self.buffer(id);
        let (capacity, stride) = (
            shape.count,
            shape.layout.as_ref().ok_or(BufferError::Untyped)?.stride,
        );
        let added = elements.len() / stride;
        let Some(live) = self
            .known_live_count(id)
            .filter(|live| live + added <= capacity)
        else {
            return Ok(false);
        };
        self.write(id, &Data::Bytes(elements), live as i64)?;
        self.set_live_count(id, live + added).map(|()| true)
    }

    /// Writes whole elements after the last, for a buffer with no counter.
    pub fn append_at_end(&mut self, id: ResourceId, elements: &[u8]) -> Result<(), Fault> {
        let count = self.buffer(id).count;
        self.write(id, &Data::Bytes(elements), count as i64)?;
        self.buffer_mut(id).first_count.get_or_insert(count);
        Ok(())
    }

    /// Gives an untyped buffer the type that this data implies, and gives its layout.
    pub fn layout_for(
        &mut self,
        id: ResourceId,
        data: Option<&Data>,
    ) -> Result<Arc<Layout>, Fault> {
        if let Some(layout) = &self.buffer(id).layout {
            return Ok(layout.clone());
        }
        let inferred = data.map(crate::data::infer_layout).transpose()?.flatten();
        let layout = Arc::new(
            inferred
                .filter(|layout| !layout.single)
                .ok_or(BufferError::Untyped)?,
        );
        let count = self.buffer(id).count;
        self.reshape(id, &layout, count)?;
        self.buffer_mut(id).is_inferred = true;
        Ok(layout)
    }
}
