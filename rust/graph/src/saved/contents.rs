//! Turns what was saved of one resource into the contents that it gets. It changes only a preview.

use std::sync::Arc;

use compute_nodes_runtime::data::{Layout, Region, TexelFormat, copy_rows};
use compute_nodes_runtime::{
    Fault, Populations, Preview, Reshape, ResourceId, Shape, Shapes, TextureShape, zeroed,
};
use compute_nodes_shader::{Scalar, Type};

use super::TEXTURE_KINDS;
use super::format::{self, Entry, Field, damaged};
use crate::saved::error::StateError;
use crate::saved::fields::{matching, types_of};

/// The shape and the contents that a load gives one resource.
pub(super) struct Restored {
    pub id: ResourceId,
    pub fit: Reshape,
    /// Newest first. The last also serves for any older ages.
    pub ages: Vec<Vec<u8>>,
    /// How many elements were saved, and in what capacity.
    pub live: usize,
    pub capacity: usize,
    pub is_counted: bool,
    pub lacks_mipmaps: bool,
    /// The bytes that the state does not hold, which keep their initial data.
    pub unsaved: Vec<Region>,
    pub gone_fields: Vec<String>,
}

pub(super) struct Loader<'a> {
    pub preview: Preview<'a>,
}

impl Restored {
    fn new(id: ResourceId, fit: Reshape, ages: Vec<Vec<u8>>) -> Self {
        Self {
            id,
            fit,
            ages,
            live: 0,
            capacity: 0,
            is_counted: false,
            lacks_mipmaps: false,
            unsaved: Vec::new(),
            gone_fields: Vec::new(),
        }
    }

    /// Fills in what was not saved from the buffer as a reset has left it.
    pub fn keep_initial_data(&mut self, now: &Shape) {
        let Some(initial) = now.bytes_on_host() else {
            return;
        };
        for bytes in &mut self.ages {
            for &region in &self.unsaved {
                let fitting = initial
                    .len()
                    .checked_sub(region.offset + region.width)
                    .map_or(0, |rest| rest / region.stride + 1);
                let region = Region {
                    count: region.count.min(fitting),
                    ..region
                };
                copy_rows(bytes, region, initial, region);
            }
        }
    }
}

impl Loader<'_> {
    /// A buffer that `is_shrunk` had fewer elements than its scene gave it, and so has again.
    pub fn resource(
        &mut self,
        id: ResourceId,
        entry: Entry,
        is_shrunk: bool,
    ) -> Result<Restored, Fault> {
        let shape = self.preview.shape(id)?;
        match (shape.texture(), entry) {
            (None, Entry::Buffer(saved)) => self.buffer(id, &shape, &saved, is_shrunk),
            (Some(current), Entry::Texture(saved)) => self.texture(id, &shape, current, &saved),
            _ => Err(StateError::OtherClass.into()),
        }
    }

    /// Previews the resource's new shape, and gives its bytes.
    fn fit(&mut self, id: ResourceId, fit: &Reshape) -> Result<usize, Fault> {
        self.preview.fit(id, fit)?;
        Ok(self.preview.shape(id)?.byte_size)
    }

    fn texture(
        &mut self,
        id: ResourceId,
        before: &Shape,
        current: TextureShape,
        saved: &format::Texture,
    ) -> Result<Restored, Fault> {
        let format = TexelFormat::all().find(|format| format.to_string() == saved.format);
        let format = format.ok_or_else(|| damaged("it names no known format"))?;
        if TEXTURE_KINDS.get(usize::from(saved.kind)) != Some(&current.kind) {
            return Err(StateError::OtherKind.into());
        }
        if before.is_settled() && format != current.format {
            return Err(StateError::OtherFormat(current.format, format).into());
        }
        let shape = TextureShape {
            size: saved.size,
            format,
            ..current
        }
        .with_mipmaps(before.has_mipmaps());
        let fit = Reshape::Texture(shape);
        let size = self.fit(id, &fit)?;
        let as_saved = shape.with_mipmaps(saved.levels > 1);
        if saved.ages.is_empty()
            || saved.levels != as_saved.levels
            || saved
                .ages
                .iter()
                .any(|texels| texels.0.len() != as_saved.bytes())
        {
            return Err(damaged("its texels do not match its size"));
        }
        let ages = saved.ages.iter().take(before.history() + 1).map(|texels| {
            let (mut all, kept) = (zeroed(size)?, size.min(texels.0.len()));
            all[..kept].copy_from_slice(&texels.0[..kept]);
            Ok(all)
        });
        Ok(Restored {
            lacks_mipmaps: as_saved.levels < shape.levels,
            ..Restored::new(id, fit, ages.collect::<Result<_, Fault>>()?)
        })
    }

    fn buffer(
        &mut self,
        id: ResourceId,
        before: &Shape,
        saved: &format::Buffer,
        is_shrunk: bool,
    ) -> Result<Restored, Fault> {
        self.preview.checked_counter(id)?;
        let (capacity, stride) = (saved.capacity as usize, saved.stride as usize);
        let live = saved.live.map_or(capacity, |live| live as usize);
        let follows = self.preview.direct_leader(id).is_some();
        let header = saved
            .ages
            .first()
            .ok_or_else(|| damaged("it has no contents"))?
            .0
            .0
            .len();
        let is_inside = |fields: &[Field], size| {
            fields
                .iter()
                .all(|field| u64::from(field.offset) + u64::from(field.size) <= size as u64)
        };
        let is_whole = |(head, rows): &(format::Blob, format::Blob)| {
            head.0.len() == header && Some(rows.0.len()) == live.checked_mul(stride)
        };
        if live > capacity
            || !saved.ages.iter().all(is_whole)
            || !is_inside(&saved.header_fields, header)
            || !is_inside(&saved.element_fields, stride)
        {
            return Err(damaged("its contents do not match its size"));
        }
        let own = before
            .layout()
            .filter(|layout| before.is_settled() || matches!(layout.element, Type::Struct(_)))
            .cloned();
        let ages = saved.ages.iter().take(before.history() + 1);
        // A follower's live count is its leader's to set.
        let is_counted = saved.live.is_some() && !follows;
        let room = if follows {
            before.count()
        } else if is_shrunk {
            capacity
        } else {
            capacity.max(before.scene_count())
        };
        if live > room && saved.live.is_some() {
            self.preview.check_count(id, live)?;
        }
        // A buffer that was saved before it became a follower may be larger than its leader.
        let live = live.min(room);
        let Some(layout) = own.or_else(|| plain_layout(saved)).filter(|_| stride > 0) else {
            // With no type on one side, the bytes are all there is to go by.
            let size = header.saturating_add(room.saturating_mul(stride));
            let fit = match before.layout().filter(|_| before.is_settled()) {
                Some(layout) if size == 0 => Reshape::Count(layout.fixed_count.unwrap_or(room)),
                Some(layout) => Reshape::Count(layout.fixed_count.unwrap_or(layout.count_in(size))),
                None => Reshape::Untyped(size, room),
            };
            let size = self.fit(id, &fit)?;
            let ages = ages.map(|(head, rows)| {
                let mut bytes = zeroed(size)?;
                bytes
                    .iter_mut()
                    .zip(head.0.iter().chain(&*rows.0))
                    .for_each(|(to, from)| *to = *from);
                Ok(bytes)
            });
            return Ok(Restored {
                live,
                capacity,
                is_counted,
                ..Restored::new(id, fit, ages.collect::<Result<_, Fault>>()?)
            });
        };
        let room = layout.fixed_count.unwrap_or(room);
        if live > room {
            return Err(StateError::FixedCount { room, live }.into());
        }
        let fit = Reshape::Retype(layout.clone(), room);
        let size = self.fit(id, &fit)?;
        let [header, element] = types_of(&layout);
        let (header, mut element) = (
            matching(&header, &saved.header_fields)?,
            matching(&element, &saved.element_fields)?,
        );
        if stride == layout.stride
            && element.new.len() + element.gone.len() == 0
            && element.moves.iter().all(|[to, from, _]| to == from)
        {
            element.moves = vec![[0, 0, stride]];
        }
        let ages = ages.map(|(head, rows)| {
            let mut bytes = zeroed(size)?;
            for &[to, from, width] in &header.moves {
                bytes[to..][..width].copy_from_slice(&head.0[from..][..width]);
            }
            for &[to, from, width] in element.moves.iter().filter(|_| live > 0) {
                let column = |offset, stride| Region {
                    offset,
                    width,
                    stride,
                    count: live,
                };
                copy_rows(
                    &mut bytes,
                    column(layout.offset + to, layout.stride),
                    &rows.0,
                    column(from, stride),
                );
            }
            Ok(bytes)
        });
        let ages = ages.collect::<Result<_, Fault>>()?;
        let columns = element.new.iter().map(|&[offset, width]| Region {
            offset: layout.offset + offset,
            width,
            ..layout.elements(0, live)
        });
        let members = header
            .new
            .iter()
            .map(|&[offset, width]| Region::range(offset, width));
        let added = (!is_counted).then(|| layout.elements(live, room - live));
        Ok(Restored {
            live,
            capacity,
            is_counted,
            unsaved: columns.chain(members).chain(added).collect(),
            gone_fields: [header.gone, element.gone].concat(),
            ..Restored::new(id, fit, ages)
        })
    }
}

/// The layout of a saved array of numbers or vectors, for a buffer that has no type of its own.
fn plain_layout(saved: &format::Buffer) -> Option<Arc<Layout>> {
    let [field] = &saved.element_fields[..] else {
        return None;
    };
    let scalars = [
        Scalar::Float,
        Scalar::Int,
        Scalar::Uint,
        Scalar::Double,
        Scalar::Int64,
    ];
    let mut types = scalars.into_iter().flat_map(|scalar| {
        std::iter::once(Type::Scalar(scalar))
            .chain((2..=4).map(move |length| Type::Vector(scalar, length)))
    });
    let ty = types.find(|ty| {
        field.name.is_empty() && saved.header_fields.is_empty() && ty.to_string() == field.ty
    })?;
    Some(Arc::new(Layout::array(ty)))
}
