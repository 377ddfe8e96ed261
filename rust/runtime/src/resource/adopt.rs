//! How a buffer takes its layout from the ports it is bound to.

use std::sync::Arc;

use compute_nodes_shader::Type;

use super::{ResourceId, Sharing};
use crate::data::{Data, Layout, Rows, Value, unpack};
use crate::{Code, Fault, Fetch, Place, State, StorageId};

/// A port's hold on a buffer's layout. While any is alive, other ports must agree with it.
#[derive(Clone, Default)]
pub struct Claim(Arc<()>);

impl Claim {
    pub(super) fn downgrade(&self) -> std::sync::Weak<()> {
        Arc::downgrade(&self.0)
    }

    pub(super) fn is(&self, other: &std::sync::Weak<()>) -> bool {
        other.as_ptr() == Arc::as_ptr(&self.0)
    }
}

/// What it takes to give a buffer a port's layout.
enum Adoption {
    /// The bytes and the layout stay.
    Share,
    /// The bytes stay, as this many elements.
    Relabel(usize),
    /// Each age is packed anew.
    Convert(Vec<Rows<'static>>),
    /// The port's own layout has changed; fields move by name.
    Migrate,
}

impl State {
    /// Checks what [`Self::adopt`] would do, so that several buffers can be bound or none.
    pub fn can_adopt(
        &mut self,
        id: ResourceId,
        port: &Arc<Layout>,
        claim: Option<&Claim>,
    ) -> Result<(), Fault> {
        self.plan_adoption(id, port, claim).map(drop)
    }

    /// Fits the buffer to a port. A fault's message goes on from the port's name.
    pub fn adopt(
        &mut self,
        id: ResourceId,
        port: &Arc<Layout>,
        claim: &Claim,
    ) -> Result<(), Fault> {
        let adoption = self.plan_adoption(id, port, Some(claim))?;
        self.apply(id, port, adoption)?;
        let claims = &mut self.buffers[id].claims;
        claims.retain(|(other, _)| other.strong_count() > 0 && !claim.is(other));
        claims.push((claim.downgrade(), port.clone()));
        Ok(())
    }

    /// Fixes the element type, or with `None` leaves it to ports and data again.
    pub fn declare_element(&mut self, id: ResourceId, element: Option<Type>) -> Result<(), Fault> {
        let previous = self.buffers[id].declared.take();
        if let Some(element) = &element {
            let layout = Arc::new(Layout::array(element.clone()));
            let adoption = self.plan_adoption(id, &layout, None);
            if let Err(fault) = adoption.and_then(|adoption| self.apply(id, &layout, adoption)) {
                self.buffers[id].declared = previous;
                return Err(Fault::new(
                    fault.code,
                    format_args!("the element type {fault}"),
                ));
            }
        }
        self.buffers[id].declared = element;
        Ok(())
    }

    fn plan_adoption(
        &mut self,
        id: ResourceId,
        port: &Arc<Layout>,
        claim: Option<&Claim>,
    ) -> Result<Adoption, Fault> {
        let label = self.ring(id)?.label.clone();
        let mismatch = |holds: &dyn std::fmt::Display| {
            let message = format!("holds {port}, but {label} holds {holds}");
            Fault::new(Code::InvalidData, message)
        };
        let Some(shape) = self.buffers.get(id) else {
            return Err(mismatch(&"a texture"));
        };
        let size = self.byte_size(id);
        let is_borrowed = self.rings[id].sharing == Sharing::Borrowed;
        let is_blank = self.rings[id].ages.iter().all(|&age| self.is_zero(age));
        let fitted = |count: usize| {
            let count = port.fixed_count.unwrap_or(count);
            match port.size(count) {
                Ok(needed) if is_borrowed && needed > size => {
                    Err(mismatch(&format!("{size} borrowed bytes")))
                }
                Ok(_) => Ok(Adoption::Relabel(count)),
                Err(error) => Err(mismatch(&format!("{count} elements: {error}"))),
            }
        };
        if let Some(declared) = &shape.declared {
            let declared = Layout {
                offset: port.offset,
                ..Layout::array(declared.clone())
            };
            if !declared.agrees_with(port) {
                return Err(mismatch(&format!("{declared}, by its element_type")));
            }
        }
        let Some(layout) = shape.layout.clone() else {
            let is_whole = size == 0 || size == port.offset + port.count_in(size) * port.stride;
            let fits = match port.fixed_count {
                Some(_) => size <= port.least_size().next_multiple_of(16),
                None => is_whole,
            };
            return match fits || is_borrowed {
                true => fitted(shape.count.max(port.count_in(size))),
                false => Err(mismatch(&format!(
                    "{size} bytes, which do not make whole ones"
                ))),
            };
        };
        let asked = claim.and_then(|claim| {
            let mut claims = shape.claims.iter();
            claims.find(|(other, _)| claim.is(other))
        });
        if layout == *port && !shape.provisional {
            return Ok(Adoption::Share);
        }
        if asked.is_some_and(|(_, asked)| asked != port) && !is_borrowed {
            return fitted(shape.count).map(|_| Adoption::Migrate);
        }
        if shape.is_claimed() {
            return layout
                .agrees_with(port)
                .then_some(Adoption::Share)
                .ok_or_else(|| mismatch(&layout));
        }
        if is_borrowed {
            return fitted(port.count_in(size));
        }
        if is_blank {
            return fitted(shape.count);
        }
        let keeps_all = port.fixed_count.is_none_or(|_| size <= port.least_size());
        let same_places = (layout.offset, layout.stride, layout.single)
            == (port.offset, port.stride, port.single);
        if keeps_all && same_places && layout.element == port.element {
            return fitted(shape.count);
        }
        let (provisional, count) = (shape.provisional, shape.count);
        if provisional && let Some(ages) = self.values_on_host(id, &layout) {
            let converted = ages.into_iter().map(|data| {
                let rows =
                    Rows::elements(port, &data).map_err(|e| mismatch(&format!("{layout}: {e}")))?;
                if port.fixed_count.is_some_and(|fixed| rows.count > fixed)
                    || port.size(rows.count).is_err()
                {
                    return Err(mismatch(&format!("{} of them", rows.count)));
                }
                Ok(Rows {
                    bytes: rows.bytes.into_owned().into(),
                    ..rows
                })
            });
            return converted.collect::<Result<_, _>>().map(Adoption::Convert);
        }
        match layout.agrees_with(port) {
            true if keeps_all && same_places => {
                Ok(Adoption::Relabel(port.fixed_count.unwrap_or(count)))
            }
            true => Ok(Adoption::Share),
            false => Err(mismatch(&layout)),
        }
    }

    /// The contents of each age as values, unless a device holds them.
    fn values_on_host(&mut self, id: ResourceId, layout: &Layout) -> Option<Vec<Data<'static>>> {
        let count = self.count(id);
        let decode = |bytes: &[u8]| {
            let mut elements =
                (0..count).map(|i| unpack(&layout.element, &bytes[i * layout.stride..]));
            match layout.single {
                true => elements.next().map(Data::Value),
                false => Some(Data::Value(Value::List(elements.collect()))),
            }
        };
        let ages = self.rings[id].ages.clone().into_iter().map(|storage| {
            if self.reading_lane(storage).is_some() {
                return None;
            }
            match self.fetch(self.whole(storage), None) {
                Fetch::Ready(bytes, _) => decode(&bytes),
                Fetch::Zero => decode(&vec![0; self.storage_size(storage)]),
                Fetch::Arriving(..) => None,
            }
        });
        ages.collect()
    }

    fn apply(
        &mut self,
        id: ResourceId,
        port: &Arc<Layout>,
        adoption: Adoption,
    ) -> Result<(), Fault> {
        self.buffers[id].provisional = false;
        let newest = self.newest(id);
        match adoption {
            Adoption::Share => {}
            Adoption::Relabel(count) => self.reshape(id, port, count)?,
            Adoption::Convert(ages) => {
                self.rebuild(id, port, ages[0].count, |state, age, _, storage| {
                    let region = port.elements(0, ages[age].count);
                    state.write_rows(Place { storage, region }, &ages[age])
                })?;
            }
            Adoption::Migrate => {
                let count = self.count(id);
                let kept = port.fixed_count.map_or(count, |fixed| fixed.min(count));
                let moves = self
                    .layout(id)
                    .map(|old| old.moves_to(port, kept))
                    .unwrap_or_default();
                self.rebuild(id, port, count, |state, _, old, new| {
                    moves.iter().try_for_each(|&(from, to)| {
                        state.copy(
                            Place {
                                storage: old,
                                region: from,
                            },
                            Place {
                                storage: new,
                                region: to,
                            },
                        )
                    })
                })?;
            }
        }
        if newest != self.newest(id) {
            self.keep_on_main_device(id);
        }
        Ok(())
    }

    /// Replaces each age with a new storage that `fill(state, age, old, new)` writes.
    fn rebuild(
        &mut self,
        id: ResourceId,
        layout: &Arc<Layout>,
        count: usize,
        mut fill: impl FnMut(&mut Self, usize, StorageId, StorageId) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let count = layout.fixed_count.unwrap_or(count);
        let spec = self.spec(id, layout.size(count)?);
        let mut filled = Ok(());
        for age in 0..self.rings[id].ages.len() {
            let new = self.new_storage(spec.clone());
            let old = std::mem::replace(&mut self.rings[id].ages[age], new);
            filled = filled.and_then(|()| fill(self, age, old, new));
            self.release_storage(old);
        }
        self.reshape(id, layout, count)?;
        filled
    }
}
