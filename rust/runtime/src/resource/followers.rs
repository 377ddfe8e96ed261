//! Buffers that follow another. A *population* is a buffer that follows none, and all that follow
//! it, directly or not. They have one capacity and one counter.

use super::buffer::{check_resizable, size_for};
use super::error::ResourceError;
use crate::{Fault, ResourceId, Shape, Shapes, State};

/// Queries about populations, for the real resources and for a preview.
pub trait Populations: Shapes {
    /// The buffer that this one follows directly.
    fn direct_leader(&self, id: ResourceId) -> Option<ResourceId> {
        self.shape(id).ok()?.buffer()?.follows
    }

    /// The buffer of its population that follows none.
    fn leader_of(&self, id: ResourceId) -> ResourceId {
        let chain = std::iter::successors(Some(id), |id| self.direct_leader(*id));
        chain.last().unwrap_or(id)
    }

    /// The buffers that follow this one, directly or not.
    fn followers_of(&self, id: ResourceId) -> Vec<ResourceId> {
        let (mut found, mut next) = (vec![id], 0);
        while let Some(&leader) = found.get(next) {
            let shape = self.shape(leader).ok();
            let buffer = shape.as_ref().and_then(|shape| shape.buffer());
            found.extend(buffer.into_iter().flat_map(|buffer| &buffer.followers));
            next += 1;
        }
        found.split_off(1)
    }

    /// The leader comes first.
    fn population_of(&self, id: ResourceId) -> Vec<ResourceId> {
        let leader = self.leader_of(id);
        [vec![leader], self.followers_of(leader)].concat()
    }

    /// Refuses a change that only a buffer's leader can make.
    fn check_follows_none(&self, id: ResourceId, change: &'static str) -> Result<(), Fault> {
        match self.leader_of(id) {
            leader if leader == id => Ok(()),
            leader => {
                let leader = self.shape(leader)?.label.clone();
                Err(ResourceError::Follower { leader, change }.into())
            }
        }
    }

    /// Checks that the buffer's population can have this many elements.
    fn check_count(&self, id: ResourceId, count: usize) -> Result<(), Fault> {
        let leader = self.shape(self.leader_of(id))?;
        if leader.id != id && leader.count() != count {
            return Err(ResourceError::FollowerCount {
                leader: leader.label.clone(),
                capacity: leader.count(),
                count,
            }
            .into());
        }
        self.followers_of(id).into_iter().try_for_each(|follower| {
            let shape = self.shape(follower)?;
            let at_follower = |fault: Fault| fault.at(format_args!("its follower {}", shape.label));
            shape.check_can_hold(count).map_err(at_follower)
        })
    }
}

impl<S: Shapes + ?Sized> Populations for S {}

impl Shape {
    fn check_can_hold(&self, count: usize) -> Result<(), Fault> {
        self.layout().map_or(Ok(()), |layout| {
            let size = size_for(layout, count)?;
            Ok(check_resizable(self.sharing, self.byte_size, size)?)
        })
    }
}

impl State {
    /// A buffer that stops following keeps its capacity and its contents, and has no counter.
    pub fn set_follows(&mut self, id: ResourceId, leader: Option<ResourceId>) -> Result<(), Fault> {
        if self.buffer(id).follows == leader {
            return Ok(());
        }
        if let Some(leader) = leader {
            self.check_can_follow(id, leader)?;
            let own = self.followers_of(id).into_iter().chain([id]);
            let least = own.map(|id| self.buffer(id).least_count).max();
            self.grow_population(leader, least.unwrap_or(0))?;
            let count = self.buffer(leader).count;
            self.recount_alone(id, count)?;
            self.lead_followers(id)?;
            self.keep_on_main_device(id);
        }
        self.stop_following(id);
        if let Some(leader) = leader {
            self.buffer_mut(id).follows = Some(leader);
            self.buffer_mut(leader).followers.push(id);
            self.resources[id].undo = None;
            self.reshape_population(id);
        }
        self.share_counter(id, leader.and_then(|leader| self.counter_of(leader)))
    }

    fn check_can_follow(&mut self, id: ResourceId, leader: ResourceId) -> Result<(), Fault> {
        let own = [vec![id], self.followers_of(id)].concat();
        if own.contains(&leader) {
            let chain = std::iter::successors(Some(leader), |&next| {
                self.direct_leader(next).filter(|_| next != id)
            });
            let names = std::iter::once(id).chain(chain);
            let names = Vec::from_iter(names.map(|id| &*self.resources[id].label));
            return Err(ResourceError::FollowsCycle(names.join(" > ")).into());
        }
        if self.counter_of(leader).is_some_and(|it| own.contains(&it)) {
            return Err(ResourceError::CounterFollows.into());
        }
        self.admit(1)?;
        let count = self.buffer(leader).count;
        (own.into_iter()).try_for_each(|id| self.shape(id)?.check_can_hold(count))
    }

    /// Makes room for a follower's initial data, which a scene may set before the leader's count.
    pub(super) fn grow_population(&mut self, id: ResourceId, least: usize) -> Result<(), Fault> {
        let leader = self.leader_of(id);
        if least > self.buffer(leader).count {
            self.recount(leader, least)?;
            self.keep_on_main_device(leader);
        }
        Ok(())
    }

    fn stop_following(&mut self, id: ResourceId) {
        self.reshape_population(id);
        if let Some(old) = self.buffer_mut(id).follows.take() {
            self.buffer_mut(old).followers.retain(|other| *other != id);
        }
    }

    fn reshape_population(&mut self, id: ResourceId) {
        for member in self.population_of(id) {
            self.reshaped(member);
        }
    }

    /// For a resource that is being freed.
    pub(super) fn leave_population(&mut self, id: ResourceId) {
        let Some(buffer) = self.shape(id).ok().and_then(|it| it.buffer().cloned()) else {
            return;
        };
        for follower in buffer.followers {
            // This cannot fail, since only following a new leader is ever refused.
            let _ = self.set_follows(follower, None);
        }
        if buffer.follows.is_some() {
            self.stop_following(id);
        }
    }

    /// Gives the buffer's followers its capacity.
    pub(super) fn lead_followers(&mut self, id: ResourceId) -> Result<(), Fault> {
        let buffer = self.buffer(id);
        if buffer.followers.is_empty() {
            return Ok(());
        }
        let count = buffer.count;
        for follower in self.followers_of(id) {
            if self.buffer(follower).count != count {
                self.recount_alone(follower, count)?;
                self.keep_on_main_device(follower);
            }
        }
        Ok(())
    }

    /// As [`Populations::check_count`], and quick for a buffer that is alone.
    pub(super) fn check_new_count(&self, id: ResourceId, count: usize) -> Result<(), Fault> {
        let buffer = self.buffer(id);
        match buffer.follows.is_none() && buffer.followers.is_empty() {
            true => Ok(()),
            false => self.check_count(id, count),
        }
    }

    /// Whether the buffer keeps its capacity when fewer elements replace its own.
    pub(super) fn has_capacity(&self, id: ResourceId) -> bool {
        self.buffer(id).follows.is_some() || self.counter_of(id).is_some()
    }
}
