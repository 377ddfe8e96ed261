//! How a buffer takes its layout from the ports it is bound to.

use std::sync::Arc;

use compute_nodes_shader::{Scalar, Struct, Type};

use super::claim::Asked;
use super::error::ResourceError;
use super::{Claim, ResourceId, Shape, Shapes};
use crate::data::{Data, Layout, Region, Rows, Value, copy_rows, unpack, with_exact_numbers};
use crate::schedule::Host;
use crate::{Fault, Locked, Pattern, Place, State, zeroed};

/// What it takes to give a buffer a port's layout.
pub(super) enum Adoption {
    /// The bytes and the layout stay.
    Share,
    /// The bytes stay, as this many elements.
    Relabel(usize),
    /// The same elements, which the host holds, move to other places.
    Respace,
    /// Each age is packed anew.
    Convert(Vec<Rows<'static>>),
    /// The port's own layout has changed; fields move by name.
    Migrate,
}

impl Adoption {
    /// How many elements the buffer has afterwards, if it takes the port's layout.
    pub fn count(&self, shape: &Shape, port: &Layout) -> Option<usize> {
        let count = match self {
            Self::Share => return None,
            Self::Relabel(count) => *count,
            // Numbers that become vectors are fewer, but a follower keeps its capacity.
            Self::Convert(ages) if shape.buffer()?.follows.is_some() => {
                ages[0].count.max(shape.count())
            }
            Self::Convert(ages) => ages[0].count,
            Self::Respace | Self::Migrate => shape.count(),
        };
        Some(port.fixed_count.unwrap_or(count))
    }
}

impl Shape {
    /// Works out how the buffer fits a port. A fault's message goes on from the port's name.
    pub(super) fn adoption(
        &self,
        port: &Arc<Layout>,
        claim: Option<&Claim>,
    ) -> Result<Adoption, Fault> {
        let mismatch = |holds: &dyn std::fmt::Display| {
            Fault::from(ResourceError::OtherType {
                port: port.to_string(),
                label: self.label.to_string(),
                holds: holds.to_string(),
            })
        };
        let Some(buffer) = self.buffer() else {
            return Err(mismatch(&"a texture"));
        };
        let (size, is_borrowed) = (self.byte_size, self.is_borrowed());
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
        if let Some(declared) = &buffer.declared {
            let declared = Layout {
                offset: port.offset,
                ..Layout::array(declared.clone())
            };
            if !declared.agrees_with(port) {
                return Err(mismatch(&format!("{declared}, by its element_type")));
            }
        }
        let Some(layout) = &buffer.layout else {
            let is_whole = size == 0 || size == port.offset + port.count_in(size) * port.stride;
            let fits = match port.fixed_count {
                Some(_) => size <= port.least_size().next_multiple_of(16),
                None => is_whole,
            };
            return match fits || is_borrowed {
                true => fitted(buffer.count.max(port.count_in(size))),
                false => Err(mismatch(&format!(
                    "{size} bytes, which do not make whole ones"
                ))),
            };
        };
        if layout == port && !buffer.is_inferred {
            return Ok(Adoption::Share);
        }
        let asked = claim.and_then(|claim| claim.asked(self.id));
        if asked.is_some_and(|asked| asked != Asked::Layout(port.clone())) && !is_borrowed {
            return fitted(buffer.count).map(|_| Adoption::Migrate);
        }
        if self.is_claimed {
            return (layout.agrees_with(port).then_some(Adoption::Share)).ok_or_else(|| {
                let shader = Some(&buffer.typed_by).filter(|name| !name.is_empty());
                let source =
                    shader.map_or(String::new(), |name| format!(", as {name} declares them"));
                mismatch(&format_args!(
                    "{layout}{source}{}",
                    difference(port, layout)
                ))
            });
        }
        if is_borrowed {
            return fitted(port.count_in(size));
        }
        if self.ages.iter().all(Host::is_zero) {
            return fitted(buffer.count);
        }
        let keeps_all = port.fixed_count.is_none_or(|_| size <= port.least_size());
        let same_places = (layout.offset, layout.stride, layout.single)
            == (port.offset, port.stride, port.single);
        if keeps_all && same_places && layout.element == port.element {
            return fitted(buffer.count);
        }
        if buffer.is_inferred && self.ages.iter().all(Host::has_contents) {
            let check_count = |count| match port.fixed_count.is_some_and(|fixed| count > fixed)
                || port.size(count).is_err()
            {
                true => Err(mismatch(&format!("{count} of them"))),
                false => Ok(()),
            };
            if layout.element == port.element && !layout.single && !port.single {
                return check_count(buffer.count).map(|()| Adoption::Respace);
            }
            let converted = self.ages.iter().map(|age| {
                let bytes = match age {
                    Host::Ready(bytes) => bytes.clone(),
                    _ => Arc::new(zeroed(size)?),
                };
                let data = as_data(layout, buffer.count, &bytes, &buffer.exact);
                let rows =
                    Rows::elements(port, &data).map_err(|e| mismatch(&format!("{layout}: {e}")))?;
                check_count(rows.count)?;
                rows.into_owned()
            });
            return converted.collect::<Result<_, _>>().map(Adoption::Convert);
        }
        match layout.agrees_with(port) {
            true if keeps_all && same_places => {
                Ok(Adoption::Relabel(port.fixed_count.unwrap_or(buffer.count)))
            }
            true => Ok(Adoption::Share),
            false => Err(mismatch(&format_args!(
                "{layout}{}",
                difference(port, layout)
            ))),
        }
    }

    /// The new contents of each age, for an adoption that the host carries out.
    fn repacked(&self, port: &Layout, adoption: &Adoption) -> Result<Vec<Host>, Fault> {
        let size = port.size(adoption.count(self, port).unwrap_or(0))?;
        let spread = |source: &[u8], from: Region| {
            let mut bytes = zeroed(size)?;
            let to = Region {
                width: from.width,
                ..port.elements(0, from.count)
            };
            copy_rows(&mut bytes, to, source, from);
            Ok(Host::Ready(Arc::new(bytes)))
        };
        match (adoption, self.layout()) {
            (Adoption::Convert(ages), _) => ages
                .iter()
                .map(|rows| spread(&rows.bytes, rows.region()))
                .collect(),
            (Adoption::Respace, Some(layout)) => {
                let from = Region {
                    width: layout.element.size() as usize,
                    ..layout.elements(0, self.count())
                };
                let respace = |age: &Host| match age {
                    Host::Ready(bytes) => spread(bytes, from),
                    _ => Ok(Host::Filled(Pattern::ZERO)),
                };
                self.ages.iter().map(respace).collect()
            }
            _ => Ok(Vec::new()),
        }
    }
}

/// Goes on from a message that a port's structs are not a buffer's, with the field at which they part.
fn difference(port: &Layout, buffer: &Layout) -> String {
    let (Type::Struct(ours), Type::Struct(theirs)) = (&port.element, &buffer.element) else {
        return String::new();
    };
    let field = differing_field(ours, theirs);
    field.map_or(String::new(), |field| format!("; the field {field}"))
}

fn differing_field(port: &Struct, buffer: &Struct) -> Option<String> {
    let pairs =
        || (port.members.iter()).filter_map(|ours| Some((ours, buffer.member(&ours.name)?)));
    let retyped = pairs().find(|(ours, theirs)| ours.ty != theirs.ty);
    let retyped = retyped.and_then(|(ours, theirs)| match (&ours.ty, &theirs.ty) {
        (Type::Struct(inner), Type::Struct(other)) => {
            Some(format!("{}.{}", ours.name, differing_field(inner, other)?))
        }
        (here, there) => Some(format!("{} is {here} here, but {there} there", ours.name)),
    });
    let only_in = |one: &Struct, other: &Struct, place: &str| {
        let lone = (one.members.iter()).find(|member| other.member(&member.name).is_none())?;
        Some(format!("{} is missing {place}", lone.name))
    };
    retyped
        .or_else(|| only_in(buffer, port, "here"))
        .or_else(|| only_in(port, buffer, "there"))
        .or_else(|| {
            let (ours, theirs) = pairs().find(|(ours, theirs)| ours.offset != theirs.offset)?;
            Some(format!(
                "{} starts at byte {} here, but at {} there",
                ours.name, ours.offset, theirs.offset
            ))
        })
}

/// The contents of a buffer whose layout was inferred, as they might have been written.
fn as_data<'a>(layout: &Layout, count: usize, bytes: &'a [u8], exact: &[f64]) -> Data<'a> {
    let plain = match layout.element {
        _ if !exact.is_empty() => None,
        Type::Scalar(Scalar::Float) => bytemuck::try_cast_slice(bytes)
            .ok()
            .map(|floats| Data::Floats(floats, 1)),
        Type::Scalar(Scalar::Int) => bytemuck::try_cast_slice(bytes).ok().map(Data::Ints),
        _ => None,
    };
    plain.unwrap_or_else(|| {
        let mut elements = (0..count).map(|i| {
            let (ty, offset) = (&layout.element, i * layout.stride);
            with_exact_numbers(ty, offset, unpack(ty, &bytes[offset..]), exact)
        });
        Data::Value(match layout.single.then(|| elements.next()).flatten() {
            Some(block) => block,
            None => Value::List(elements.collect()),
        })
    })
}

impl Locked<'_> {
    /// Fits the buffer to a port. A fault's message goes on from the port's name.
    pub fn adopt(
        &mut self,
        id: ResourceId,
        port: &Arc<Layout>,
        claim: &Claim,
    ) -> Result<(), Fault> {
        self.take_layout(id, port, Some(claim))?;
        self.add_claim(id, claim, Asked::Layout(port.clone()));
        Ok(())
    }

    /// Fixes the element type, or with `None` leaves it to ports and data again.
    pub fn declare_element(&mut self, id: ResourceId, element: Option<Type>) -> Result<(), Fault> {
        let previous = self.buffer_mut(id).declared.take();
        if let Some(element) = &element
            && let Err(fault) =
                self.take_layout(id, &Arc::new(Layout::array(element.clone())), None)
        {
            self.buffer_mut(id).declared = previous;
            return Err(fault.of("the element type"));
        }
        self.buffer_mut(id).declared = element;
        self.reshaped(id);
        Ok(())
    }

    fn take_layout(
        &mut self,
        id: ResourceId,
        port: &Arc<Layout>,
        claim: Option<&Claim>,
    ) -> Result<(), Fault> {
        let (adoption, count, contents) = loop {
            let shape = self.shape(id)?;
            let (stamp, writes) = (shape.stamp, shape.writes);
            let worked_out = self.unlocked(move || {
                let adoption = shape.adoption(port, claim)?;
                let (count, contents) = (
                    adoption.count(&shape, port),
                    shape.repacked(port, &adoption)?,
                );
                Ok::<_, Fault>((adoption, count, contents))
            })?;
            if self.are_unchanged(&[(id, Some(stamp))]) && self.write_count(id) == writes {
                break worked_out;
            }
        };
        count.map_or(Ok(()), |count| self.check_new_count(id, count))?;
        match (adoption, count) {
            (_, None) => {}
            (Adoption::Migrate, Some(count)) => self.migrate(id, port, count)?,
            (_, Some(count)) => {
                if !contents.is_empty() {
                    self.fill(id, Pattern::ZERO);
                }
                self.reshape(id, port, count)?;
                for (storage, contents) in self.resources[id].ages.clone().into_iter().zip(contents)
                {
                    self.replace_contents(storage, contents);
                }
            }
        }
        let buffer = self.buffer_mut(id);
        (buffer.is_inferred, buffer.exact) = (false, Arc::default());
        if count.is_some() {
            self.keep_on_main_device(id);
        }
        Ok(())
    }
}

impl State {
    /// Gives each age a storage of the new layout, with the fields that have kept name and type.
    fn migrate(&mut self, id: ResourceId, layout: &Arc<Layout>, count: usize) -> Result<(), Fault> {
        let buffer = self.buffer(id);
        let kept = count.min(buffer.count);
        let moves =
            (buffer.layout.as_ref()).map_or_else(Vec::new, |old| old.moves_to(layout, kept));
        let spec = self.spec(id, layout.size(count)?);
        let old_ages = self.resources[id].ages.clone();
        let new_ages: Vec<_> = old_ages
            .iter()
            .map(|_| self.new_storage(spec.clone()))
            .collect();
        let moved = old_ages.iter().zip(&new_ages).try_for_each(|(&old, &new)| {
            let place = |storage, region| Place { storage, region };
            (moves.iter()).try_for_each(|&(from, to)| self.copy(place(old, from), place(new, to)))
        });
        if let Err(fault) = moved {
            new_ages
                .into_iter()
                .for_each(|new| self.release_storage(new, true));
            return Err(fault);
        }
        old_ages
            .into_iter()
            .for_each(|old| self.release_storage(old, true));
        self.resources[id].ages = new_ages.into();
        self.reshaped(id);
        self.reshape(id, layout, count)
    }
}
