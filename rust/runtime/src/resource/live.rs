//! A buffer's live elements: adding to them, and taking them out.

use std::sync::Arc;

use compute_nodes_shader::Member;

use super::buffer::{BufferError, Field, column, find_field};
use super::error::ResourceError;
use super::{Part, Reading, ResourceId, Shapes};
use crate::data::{Data, Layout, Readout, Region, Rows, copy_rows};
use crate::{
    Encoder, Fault, Fetch, Job, JobOptions, Lane, Locked, Pattern, Place, Populations, ReadPlan,
    Reshape, State, zeroed,
};

/// A read that has taken the elements out: it has set their count to zero, or else themselves.
pub struct Drain {
    pub job: Arc<Job>,
    pub buffer: ResourceId,
    elements: Reading,
    /// The live count and the tally, if it has set a count to zero.
    counts: Option<(Fetch, ResourceId, Fetch)>,
    capacity: u32,
}

/// What a drain has found.
pub struct Drained {
    pub elements: Readout,
    /// How far a script had set the count past the capacity.
    pub excess: u32,
    /// The buffer's tally of dropped elements, which only rises, and wraps.
    pub tally: Option<(ResourceId, u32)>,
}

impl Drain {
    /// The result, once the job has succeeded.
    pub fn finish(self) -> Result<Drained, Fault> {
        let (count, tally) = match self.counts {
            Some((count, id, tally)) => (count.word()?, Some((id, tally.word()?))),
            None => (0, None),
        };
        Ok(Drained {
            elements: self.elements.finish()?,
            excess: count.saturating_sub(self.capacity),
            tally,
        })
    }
}

/// The member of this name that each element has.
pub fn element_member<'a>(layout: &'a Arc<Layout>, name: &str) -> Result<&'a Member, Fault> {
    match find_field(layout, name)? {
        Field::Column(member) => Ok(member),
        Field::Single(..) => Err(ResourceError::HeaderField(name.into()).into()),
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
        let member = element_member(layout, name)?;
        let in_field = |error| Fault::from(error).at(format_args!("field \"{name}\""));
        let rows = Rows::array(&member.ty, data).map_err(in_field)?;
        match &self.first {
            Some((first, count)) if *count != rows.count => {
                return Err(ResourceError::UnevenFields {
                    name: name.into(),
                    values: rows.count,
                    first: first.to_string(),
                    count: count.to_owned(),
                }
                .into());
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

    /// The counter that a drain sets to zero. A follower's is not its own to set.
    fn drained_counter(&self, buffer: ResourceId) -> Result<Option<ResourceId>, Fault> {
        let counter = self.checked_counter(buffer)?;
        Ok(counter.filter(|_| self.buffer(buffer).follows.is_none()))
    }

    /// Starts a job that reads the live elements and takes them out.
    pub fn start_drain(&mut self, buffer: ResourceId) -> Result<Drain, Fault> {
        let counter = self.drained_counter(buffer)?;
        let plan = ReadPlan::new(self, buffer, Part::ALL)?;
        // Afterwards a follower would have no live element to give.
        for follower in counter.map_or(Vec::new(), |_| self.followers_of(buffer)) {
            if self.buffer(follower).is_auto_drained {
                self.start_auto_drain(follower)?;
            }
        }
        self.admit_job(3)?;
        // What earlier runs have added must arrive, even if a later one is cancelled.
        for id in std::iter::once(buffer).chain(counter) {
            self.scheduler.forget_lineage(self.newest(id));
        }
        let (capacity, tally) = (self.buffer(buffer).count as u32, self.tally_of(buffer));
        let mut encoder = self.begin(JobOptions {
            commands: 3,
            ..JobOptions::default()
        })?;
        let counts = (counter.zip(tally))
            .map(|(counter, id)| (encoder.first_word(counter), id, encoder.first_word(id)));
        let (elements, job) = (encoder.read(plan), encoder.finish(Ok(())));
        match counter {
            Some(_) => self.set_live_count(buffer, 0)?,
            None => self.zero_elements(buffer)?,
        }
        Ok(Drain {
            job,
            buffer,
            elements,
            counts,
            capacity,
        })
    }

    /// Leaves a header as it is, since no drain delivers that.
    fn zero_elements(&mut self, id: ResourceId) -> Result<(), Fault> {
        match self.buffer(id).layout.as_ref().map_or(0, |it| it.offset) {
            0 => self.fill(id, Pattern::ZERO),
            header => {
                let zeros = zeroed(self.shape(id)?.used_bytes() - header)?;
                self.write_to_ages(id, 0, header, &zeros)?;
            }
        }
        self.changed(id);
        self.note_filled(id, 0);
        Ok(())
    }

    /// Writes the same bytes into each age from this one on.
    fn write_to_ages(
        &mut self,
        id: ResourceId,
        first_age: usize,
        offset: usize,
        bytes: &[u8],
    ) -> Result<(), Fault> {
        let (region, rows) = (Region::range(offset, bytes.len()), Rows::one(bytes));
        let mut ages = self.resources[id].ages.clone().into_iter().skip(first_age);
        ages.try_for_each(|storage| self.write_rows(Place { storage, region }, &rows))
    }

    /// Drains the buffer for [`Self::take_drains`], unless it is known to have nothing to tell.
    pub fn start_auto_drain(&mut self, buffer: ResourceId) -> Result<(), Fault> {
        let tally = self.tally_of(buffer).map(|tally| self.newest(tally));
        let is_tally_read = tally.is_none_or(|tally| self.reading_lane(tally).is_none());
        let has_news = match self.drained_counter(buffer)? {
            Some(_) => self.known_live_count(buffer) != Some(0) || !is_tally_read,
            None => self.filled(buffer) > 0,
        };
        if has_news {
            let drain = self.start_drain(buffer)?;
            self.drains.push(drain);
        }
        Ok(())
    }

    /// Empties a buffer at the start of a run, unless it has been freed.
    pub(crate) fn clear_for_run(&mut self, id: ResourceId) -> Result<(), Fault> {
        match self.check_alive(id).map(|()| self.shape(id)) {
            Ok(Ok(shape)) if shape.buffer().is_some_and(|it| it.is_auto_drained) => {
                self.start_auto_drain(id)
            }
            Ok(_) if self.leads(id) => self.set_live_count(id, 0),
            Ok(_) => self.clear(id),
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
        self.check_follows_none(id, "append")?;
        if let Some(counter) = self.counter_of(id).filter(|_| !self.leads(id)) {
            let leader = self.counted_by(counter)[0];
            return Err(
                ResourceError::AppendToFollower(self.resources[leader].label.clone()).into(),
            );
        }
        let shape = self.buffer(id);
        let (capacity, stride) = (
            shape.count,
            shape.layout.as_ref().ok_or(BufferError::Untyped)?.stride,
        );
        let added = elements.len() / stride;
        // Only a plan gives a follower of plain bytes its type.
        let is_plain =
            |it: &ResourceId| self.buffer(*it).layout.is_none() && self.byte_size(*it) > 0;
        let are_typed = !self.followers_of(id).iter().any(is_plain);
        let Some(live) = self
            .known_live_count(id)
            .filter(|live| are_typed && live + added <= capacity)
        else {
            return Ok(false);
        };
        self.write_to_all_ages(id, elements, live)?;
        for follower in self.followers_of(id) {
            if let Some(layout) = self.buffer(follower).layout.clone() {
                let zeros = zeroed(added * layout.stride)?;
                self.write_to_ages(follower, 0, layout.offset + live * layout.stride, &zeros)?;
                self.changed(follower);
            }
        }
        self.set_live_count(id, live + added).map(|()| true)
    }

    /// A new element has no past, so an index means the same in every age.
    fn write_to_all_ages(
        &mut self,
        id: ResourceId,
        elements: &[u8],
        first: usize,
    ) -> Result<(), Fault> {
        self.write(id, &Data::Bytes(elements), first as i64)?;
        let layout = self.buffer(id).layout.clone().ok_or(BufferError::Untyped)?;
        self.write_to_ages(id, 1, layout.size(first)?, elements)
    }

    /// Writes whole elements after the last, for a buffer with no counter.
    pub fn append_at_end(&mut self, id: ResourceId, elements: &[u8]) -> Result<(), Fault> {
        self.check_follows_none(id, "append")?;
        let count = self.buffer(id).count;
        self.write_to_all_ages(id, elements, count)?;
        self.resources[id].undo.get_or_insert(Reshape::Count(count));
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
