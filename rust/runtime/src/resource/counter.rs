//! Counters. A counter is any buffer whose first `uint` says how many elements of other buffers are
//! alive. A user's counter and one that a stage has made behave alike.

use std::sync::Arc;

use super::buffer::BufferError;
use super::error::ResourceError;
use crate::data::{Region, Rows};
use crate::schedule::Host;
use crate::{Fault, Form, Pattern, Place, Populations, ResourceId, Shapes, State};

impl State {
    /// A counter that nothing has written starts with the elements that have been given data.
    pub fn set_counter(
        &mut self,
        id: ResourceId,
        counter: Option<ResourceId>,
    ) -> Result<(), Fault> {
        if counter == Some(id) {
            return Err(BufferError::OwnCounter.into());
        }
        if self.counter_of(id) == counter {
            return Ok(());
        }
        self.check_follows_none(id, "set the counter")?;
        if counter.is_some_and(|counter| self.followers_of(id).contains(&counter)) {
            return Err(ResourceError::CounterFollows.into());
        }
        self.share_counter(id, counter)
    }

    /// Gives the counter to the buffer, and then to its followers.
    pub(super) fn share_counter(
        &mut self,
        id: ResourceId,
        counter: Option<ResourceId>,
    ) -> Result<(), Fault> {
        let mut all = std::iter::once(id).chain(self.followers_of(id));
        all.try_for_each(|id| self.take_counter(id, counter))
    }

    fn take_counter(&mut self, id: ResourceId, counter: Option<ResourceId>) -> Result<(), Fault> {
        self.leave_counter(id);
        self.reshaped(id);
        let Some(counter) = counter else {
            return Ok(());
        };
        if self.buffer(id).tally.is_none() {
            self.renew_tally(id)?;
        }
        self.buffer_mut(id).counter = Some(counter);
        self.buffer_mut(counter).counted.push(id);
        self.reshaped(counter);
        match (self.write_count(counter), self.filled(id)) {
            (0, filled @ 1..) => self.lead_count(id, filled),
            _ => Ok(()),
        }
    }

    pub(super) fn leave_counter(&mut self, id: ResourceId) {
        if let Some(old) = self.counter_of(id) {
            let buffer = self.buffer_mut(id);
            (buffer.counter, buffer.starts_alive) = (None, false);
            self.buffer_mut(old).counted.retain(|other| *other != id);
            self.reshaped(old);
        }
    }

    /// Says whether a reset makes all of the buffer alive, or none of it.
    pub fn set_starts_alive(&mut self, id: ResourceId, starts_alive: bool) {
        self.buffer_mut(id).starts_alive = starts_alive;
    }

    /// How many elements have been given data since the buffer was last cleared. After any write
    /// but a script's, that is all of them.
    pub(super) fn filled(&self, id: ResourceId) -> usize {
        let buffer = self.buffer(id);
        match buffer.filled {
            (filled, writes) if writes == self.write_count(id) => filled.min(buffer.count),
            _ => buffer.count,
        }
    }

    pub(super) fn note_filled(&mut self, id: ResourceId, filled: usize) {
        let resource = &mut self.resources[id];
        if let Form::Buffer(buffer) = &mut resource.form {
            buffer.filled = (filled, resource.writes);
        }
    }

    pub(super) fn renew_tally(&mut self, id: ResourceId) -> Result<(), Fault> {
        let tally = self.new_buffer("dropped elements");
        self.resize(tally.id(), 4)?;
        self.buffer_mut(id).tally = Some(Arc::new(tally));
        self.reshaped(id);
        Ok(())
    }

    /// The buffer that counts the elements which did not fit in this resource, if it has one.
    pub fn tally_of(&self, id: ResourceId) -> Option<ResourceId> {
        match &self.resources[id].form {
            Form::Buffer(buffer) => Some(buffer.tally.as_ref()?.id()),
            Form::Texture(_) => None,
        }
    }

    fn first_word(&self, counter: ResourceId) -> Place {
        Place {
            storage: self.newest(counter),
            region: Region::range(0, 4),
        }
    }

    /// The counter's first word, if the host has it.
    pub fn known_live_count(&mut self, id: ResourceId) -> Option<usize> {
        let word = self.first_word(self.checked_counter(id).ok()??);
        let is_here = self.storages[word.storage].host().has_contents();
        Some(is_here.then(|| self.fetch(word, None).word())?.ok()? as usize)
    }

    /// Sets the first word of the buffer's counter, if it has one.
    pub fn set_live_count(&mut self, id: ResourceId, count: usize) -> Result<(), Fault> {
        let Some(counter) = self.checked_counter(id)? else {
            return Ok(());
        };
        let (word, bytes) = (self.first_word(counter), (count as u32).to_le_bytes());
        match (self.byte_size(counter), count) {
            (4, 0) => self.replace_contents(word.storage, Host::Filled(Pattern::ZERO)),
            (4, _) => self.replace_contents(word.storage, Host::Ready(Arc::new(bytes.into()))),
            _ => self.write_rows(word, &Rows::one(&bytes))?,
        }
        self.changed(counter);
        Ok(())
    }

    /// Sets the live count for a buffer whose elements were replaced, if it leads. A counter that is
    /// still being set up is left alone.
    pub(crate) fn lead_count(&mut self, id: ResourceId, count: usize) -> Result<(), Fault> {
        match self.leads(id) && self.checked_counter(id).is_ok() {
            true => self.set_live_count(id, count),
            false => Ok(()),
        }
    }

    /// As [`Self::lead_count`], with the live count of another buffer.
    pub(super) fn lead_count_from(
        &mut self,
        id: ResourceId,
        other: ResourceId,
    ) -> Result<(), Fault> {
        match (self.checked_counter(id), self.checked_counter(other)?) {
            (Ok(Some(to)), Some(from)) if from != to && self.leads(id) => {
                self.set_live_count(id, 0)?;
                self.scheduler
                    .copy(self.first_word(from), self.first_word(to))
            }
            (_, Some(_)) => Ok(()),
            (_, None) => self.lead_count(id, self.buffer(other).count),
        }
    }
}
