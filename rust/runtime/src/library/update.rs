//! Setting members of the live elements that have certain keys, wherever they are, with no read-back.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use compute_nodes_shader::Type;

use super::column::Role;
use super::error::LibraryError;
use super::{Algorithm, Recipe};
use crate::data::{Data, Layout, Rows, checked_size};
use crate::{Fault, ResourceId, element_member, kernels, zeroed};

#[derive(Clone)]
pub struct Update {
    buffer: ResourceId,
    layout: Arc<Layout>,
    key_field: String,
    /// In the order in which they were given.
    keys: Arc<[u32]>,
    /// A mask of the bits to set, shaped as an element, and then an element for each key.
    rows: Arc<Vec<u8>>,
}

impl fmt::Debug for Update {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Update({:?}, {})", self.buffer, self.keys.len())
    }
}

impl Update {
    /// An update that sets no member yet.
    pub fn new(
        (buffer, layout): (ResourceId, Arc<Layout>),
        key_field: String,
        keys: &Data,
    ) -> Result<Self, Fault> {
        let ty = &element_member(&layout, &key_field)?.ty;
        if !matches!(ty, Type::Scalar(scalar) if scalar.size() == 4) {
            let field = format!("field \"{key_field}\"");
            return Err(Fault::must_be(&field, "an int, a uint or a float", ty));
        }
        let keys = Rows::array(ty, keys).map_err(|error| Fault::from(error).at("keys"))?;
        let words = keys.bytes.as_chunks().0.iter();
        Ok(Self {
            rows: Arc::new(zeroed(checked_size(0, layout.stride, keys.count + 1)?)?),
            keys: words.map(|word| u32::from_le_bytes(*word)).collect(),
            buffer,
            layout,
            key_field,
        })
    }

    /// Adds a member to set, to one value or to one for each key.
    pub fn set(&mut self, name: &str, values: &Data) -> Result<(), Fault> {
        let member = element_member(&self.layout, name)?;
        let is_each = values.length().is_some();
        // A member that is an array itself takes one array for all keys too.
        let one = (!is_each || matches!(member.ty, Type::Array { .. }))
            .then(|| Rows::single(&member.ty, &values.clone().into_value()));
        let (given, is_each) = match one {
            Some(one) if one.is_ok() || !is_each => (one, false),
            _ => (Rows::array(&member.ty, values), true),
        };
        let given = given.map_err(|it| Fault::from(it).at(format_args!("field \"{name}\"")))?;
        if is_each && given.count != self.keys.len() {
            return Err(LibraryError::UnevenValues {
                name: name.into(),
                values: given.count,
                keys: self.keys.len(),
            }
            .into());
        }
        let mask = vec![u8::MAX; given.width];
        let values = std::iter::once(&mask[..]).chain(given.bytes.chunks(given.width).cycle());
        let rows = Arc::make_mut(&mut self.rows).chunks_mut(self.layout.stride);
        for (row, value) in rows.zip(values) {
            row[member.offset as usize..][..value.len()].copy_from_slice(value);
        }
        Ok(())
    }
}

impl Algorithm for Update {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let role = Role("the buffer", self.buffer);
        if recipe.shape_of(role)?.layout() != Some(&self.layout) {
            return Err(crate::Cause::ChangedMeanwhile.into());
        }
        let (keyed, number) = recipe.numbers(role, Some(&self.key_field), "", |_| true)?;
        let (whole, live) = (recipe.elements(role)?, recipe.live(self.buffer)?);
        let magnitude = u32::MAX >> u32::from(number.scalar.is_float());
        let keys = (self.keys.iter()).map(|key| if key & magnitude == 0 { 0 } else { *key });
        // Of a key that is given twice, the last row counts.
        let mut rows = BTreeMap::new();
        rows.extend(keys.zip(self.rows.chunks(self.layout.stride).skip(1)));
        if rows.is_empty() {
            return Ok(());
        }
        let mut table = Vec::from_iter(rows.keys().flat_map(|key| key.to_le_bytes()));
        table.extend(&self.rows[..self.layout.stride]);
        rows.values().for_each(|row| table.extend(*row));
        let update = kernels::Update {
            counter: live.counter.into(),
            elements: whole.port(),
            table: recipe.shared_table("updates", Arc::new(table))?.into(),
            whole: whole.place(),
            keyed: keyed.place(),
            capacity: live.capacity,
            keys: rows.len() as u32,
            magnitude,
        };
        recipe.add_for_each(live, update)
    }
}
