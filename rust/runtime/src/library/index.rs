//! A table from agents' ids to their indices.

use std::sync::Arc;

use super::column::Role;
use super::{Algorithm, Offer, Recipe, linear, words};
use crate::{Fault, Handle, Reshape, ResourceId, State, kernels};

pub const INDEX_OFFER: Offer = Offer {
    name: "index",
    blocks: &["IndexSlots", "IndexIds"],
    class: "ComputeIndex",
};

#[derive(Debug)]
pub struct Index {
    pub agents: ResourceId,
    pub id_field: String,
    /// The buffers for [`INDEX_OFFER`].
    pub ports: [ResourceId; 2],
}

impl Index {
    /// The buffers of an index that has not been built, and so holds no agent.
    pub fn new_ports(state: &mut State) -> [Handle; 2] {
        [0, 1].map(|port| state.new_typed_buffer(INDEX_OFFER.blocks[port], Arc::new(words()), 0))
    }
}

impl Algorithm for Index {
    fn indexes(&self) -> Option<(ResourceId, ResourceId)> {
        Some((self.agents, self.ports[0]))
    }

    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let (column, _) = recipe.integers(Role("agents", self.agents), &self.id_field)?;
        let live = recipe.live(self.agents)?;
        let counts = [
            (live.capacity as usize * 2).next_power_of_two(),
            live.capacity as usize,
        ];
        for (buffer, count) in self.ports.into_iter().zip(counts) {
            if recipe.shape(buffer)?.count() != count {
                recipe.fit(buffer, Reshape::Retype(Arc::new(words()), count))?;
            }
            recipe.overwrite(buffer);
        }
        let clear = kernels::Index {
            counter: live.counter.into(),
            agents: column.port(),
            slots: self.ports[0].into(),
            ids: self.ports[1].into(),
            inserts: false,
            from: column.place(),
            capacity: live.capacity,
            size: counts[0] as u32,
        };
        recipe.add(linear(clear.size), clear)?;
        recipe.add_for_each(
            live,
            kernels::Index {
                inserts: true,
                ..clear
            },
        )
    }
}
