//! The first live element whose field has a value.

use std::sync::Arc;

use super::column::{Number, Role};
use super::recipe::words;
use super::{Algorithm, Recipe};
use crate::data::{Meaning, Readout, Region, Value, pack};
use crate::library::linear;
use crate::{Fault, Reshape, ResourceId, kernels};

#[derive(Clone, Debug)]
pub struct Find {
    pub buffer: ResourceId,
    /// Empty for plain numbers or vectors.
    pub field: String,
    pub value: Value,
    /// An empty buffer, for [`Find::element`].
    pub result: ResourceId,
}

impl Find {
    /// The element of this type that the result's bytes hold, if one was found.
    pub fn element(result: Readout, ty: compute_nodes_shader::Type) -> Option<Readout> {
        let start = result.region.offset;
        (result.bytes[start..][..4] != [0; 4]).then(|| Readout {
            region: Region::range(start + 4, ty.size() as usize),
            meaning: Meaning::One(ty),
            ..result
        })
    }
}

impl Algorithm for Find {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let role = Role("the buffer", self.buffer);
        let wanted = "a 32-bit number or a vector of them in that field";
        let (column, number) = recipe.numbers(role, Some(&self.field), wanted, |_| true)?;
        let (elements, live) = (recipe.elements(role)?, recipe.live(self.buffer)?);
        let mut value = [0_u32; 4];
        if live.capacity > 0 {
            let packed = pack(
                &Number::ty(number),
                &self.value,
                bytemuck::cast_slice_mut(&mut value),
            );
            packed.map_err(|error| Fault::from(error).at("value"))?;
        }
        let size = 1 + elements.stride as usize;
        recipe.fit(self.result, Reshape::Retype(Arc::new(words()), size))?;
        let magnitude = u32::MAX >> u32::from(number.scalar.is_float());
        let search = kernels::Find {
            counter: live.counter.into(),
            source: self.buffer.into(),
            result: self.result.into(),
            mode: 0,
            value,
            from: column.place(),
            capacity: live.capacity,
            words: number.components,
            magnitude,
        };
        recipe.add_for_each(live, search)?;
        let (from, words) = (elements.place(), elements.stride);
        recipe.add(
            linear(words),
            kernels::Find {
                mode: 1,
                from,
                words,
                ..search
            },
        )
    }
}
