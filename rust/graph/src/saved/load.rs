//! Puts a saved state back. The state comes from a player's disk, so all of it is checked, and all
//! memory is taken, before anything changes.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use compute_nodes_runtime::data::{Layout, Region, TexelFormat, copy_rows};
use compute_nodes_runtime::{
    Bytes, Code, Fault, Fit, Preview, ResourceId, Shape, Shapes, TextureShape, quoted, zeroed,
};
use compute_nodes_shader::{Scalar, Type};

use super::format::{self, Entry, Field, Saved, damaged};
use super::{Part, TEXTURE_KINDS, fields_of, parts};
use crate::{Clock, Host, Kind, NodeId, Scene, Stage};

/// How much larger a state may make the resources than they are, apart from its own size. A small
/// file could otherwise ask for gigabytes of dead elements.
const MAX_GROWTH_BYTES: usize = 256 << 20;

/// The nodes that a load or a reset has changed.
pub struct Restored {
    pub resources: Vec<NodeId>,
    pub pipelines: Vec<NodeId>,
}

/// What one resource is given.
struct Contents {
    id: ResourceId,
    fit: Option<Fit>,
    /// Newest first. The last also serves for any older ages.
    ages: Vec<Bytes>,
    /// Absent if it was saved with no counter, so that all of it is alive.
    live: Option<usize>,
    lacks_mipmaps: bool,
}

struct Loader<'a> {
    preview: Preview<'a>,
    /// The bytes by which the resources may still grow.
    allowance: usize,
}

fn mismatch(message: String) -> Fault {
    Fault::new(Code::InvalidData, message)
}

impl Stage {
    pub fn load_state(self: &Arc<Self>, host: &dyn Host, bytes: &[u8]) -> Result<Restored, Fault> {
        let mut entries: HashMap<_, _> = Saved::decode(bytes)?.nodes.into_iter().collect();
        self.wire_if_changed(host);
        let runtime = host.runtime();
        let mut loader = Loader {
            preview: Preview::new(runtime, runtime.devices()),
            allowance: MAX_GROWTH_BYTES.saturating_add(bytes.len().saturating_mul(4)),
        };
        let (parts, mut contents, mut stages) =
            (parts(host, self.node), Vec::new(), HashMap::new());
        for (path, node, part) in &parts {
            let loaded = match (part, entries.remove(path)) {
                (_, None) => Ok(()),
                (Part::Resource(id), Some(entry)) => {
                    loader.resource(*id, entry).map(|new| contents.push(new))
                }
                (Part::Stage(_), Some(Entry::Stage { has_run, clock })) => clock
                    .map(checked_clock)
                    .transpose()
                    .map(|clock| _ = stages.insert(*node, (has_run, clock))),
                (Part::Stage(_), Some(_)) => Err(mismatch(
                    "it is a stage, but was saved as a resource".into(),
                )),
            };
            loaded.map_err(|fault| fault.at(path))?;
        }

        for new in contents
            .iter()
            .filter(|new| new.live.is_some() && runtime.counter_of(new.id).is_none())
        {
            host.add_counter(new.id)?;
            runtime.lock().keep_counter(new.id);
        }
        let restored = reset(host, &parts)?;
        let mut state = runtime.lock();
        // The counts first: a counter that was saved as a node of its own then has the last word.
        for Contents { id, fit, live, .. } in &contents {
            fit.iter().try_for_each(|fit| state.fit(*id, fit))?;
            if let Some(count) = state.shape(*id)?.buffer().map(|buffer| buffer.count) {
                state.set_live_count(*id, live.unwrap_or(count))?;
            }
        }
        contents
            .iter()
            .try_for_each(|new| state.restore(new.id, &new.ages, new.lacks_mipmaps))?;
        drop(state);

        let loaded: Arc<BTreeSet<_>> = Arc::new(contents.iter().map(|new| new.id).collect());
        for (_, node, part) in &parts {
            if let (Part::Stage(stage), Some((has_run, clock))) = (part, stages.get(node)) {
                // What a stage offers to others is not saved, so it has to be made again.
                let offers =
                    matches!(&stage.kind, Kind::Library(library) if library.offer().is_some());
                *stage.restored.lock() = (*has_run && !offers).then(|| loaded.clone());
                if let Some((pipeline, clock)) = stage.pipeline().zip(*clock) {
                    *pipeline.clock.lock() = clock;
                }
            }
        }
        entries.retain(|_, entry| !matches!(entry, Entry::Stage { .. }));
        if !entries.is_empty() {
            let paths = quoted(entries.keys().collect::<BTreeSet<_>>().into_iter().take(8));
            host.warn(&format!(
                "{}: the state also holds {paths}, but no node has that path",
                self.label(host)
            ));
        }
        Ok(restored)
    }

    pub fn reset_state(&self, scene: &dyn Scene) -> Result<Restored, Fault> {
        reset(scene, &parts(scene, self.node))
    }
}

fn reset(scene: &dyn Scene, parts: &[(String, NodeId, Part)]) -> Result<Restored, Fault> {
    let mut restored = Restored {
        resources: Vec::new(),
        pipelines: Vec::new(),
    };
    for (_, node, part) in parts {
        match part {
            Part::Resource(id) => {
                scene.runtime().lock().reset(*id)?;
                restored.resources.push(*node);
            }
            Part::Stage(stage) => {
                stage.last_runs.lock().clear();
                *stage.restored.lock() = None;
                if let Some(pipeline) = stage.pipeline() {
                    *pipeline.clock.lock() = Clock::default();
                    restored.pipelines.push(*node);
                }
            }
        }
    }
    Ok(restored)
}

fn checked_clock(saved: format::Clock) -> Result<Clock, Fault> {
    let format::Clock {
        frame,
        time,
        delta,
        is_time_set,
    } = saved;
    let is_sane = frame <= i32::MAX as u32 && time.is_finite() && delta.is_finite();
    let clock = Clock {
        frame,
        time,
        delta,
        is_time_set,
        ..Clock::default()
    };
    is_sane
        .then_some(clock)
        .ok_or_else(|| damaged("its clock is out of range"))
}

impl Loader<'_> {
    fn resource(&mut self, id: ResourceId, entry: Entry) -> Result<Contents, Fault> {
        let shape = self.preview.shape(id)?;
        match (shape.texture(), entry) {
            (None, Entry::Buffer(saved)) => self.buffer(id, &shape, &saved),
            (Some(current), Entry::Texture(saved)) => self.texture(id, &shape, current, &saved),
            _ => Err(mismatch("it was saved as another class of node".into())),
        }
    }

    /// Previews the resource's new shape, and gives its bytes.
    fn fit(&mut self, id: ResourceId, before: &Shape, fit: &Fit) -> Result<usize, Fault> {
        self.preview.fit(id, fit)?;
        let size = self.preview.shape(id)?.byte_size;
        let growth = size
            .saturating_sub(before.byte_size)
            .saturating_mul(before.history() + 1);
        self.allowance = self.allowance.checked_sub(growth).ok_or_else(|| {
            mismatch(format!("the state asks for {size} bytes here, but may add only {MAX_GROWTH_BYTES} to the scene's resources beyond what it holds"))
        })?;
        Ok(size)
    }

    fn texture(
        &mut self,
        id: ResourceId,
        before: &Shape,
        current: TextureShape,
        saved: &format::Texture,
    ) -> Result<Contents, Fault> {
        let format = TexelFormat::all().find(|format| format.to_string() == saved.format);
        let format = format.ok_or_else(|| damaged("it names no known format"))?;
        if TEXTURE_KINDS.get(usize::from(saved.kind)) != Some(&current.kind) {
            return Err(mismatch("it was saved as another type of texture".into()));
        }
        if before.is_settled() && format != current.format {
            return Err(mismatch(format!(
                "it holds {}, but was saved as {format}",
                current.format
            )));
        }
        let shape = TextureShape {
            size: saved.size,
            format,
            ..current
        }
        .with_mipmaps(before.has_mipmaps());
        let fit = Some(Fit::Texture(shape)).filter(|_| shape != current);
        let size = fit
            .as_ref()
            .map_or(Ok(before.byte_size), |fit| self.fit(id, before, fit))?;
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
            Ok::<_, Fault>(Arc::new(all))
        });
        Ok(Contents {
            lacks_mipmaps: as_saved.levels < shape.levels,
            id,
            fit,
            ages: ages.collect::<Result<_, _>>()?,
            live: None,
        })
    }

    fn buffer(
        &mut self,
        id: ResourceId,
        before: &Shape,
        saved: &format::Buffer,
    ) -> Result<Contents, Fault> {
        self.preview.checked_counter(id)?;
        let (capacity, stride) = (saved.capacity as usize, saved.stride as usize);
        let live = saved.live.map_or(capacity, |live| live as usize);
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
        let Some(layout) = own.or_else(|| plain_layout(saved)).filter(|_| stride > 0) else {
            // With no type on one side, the bytes are all there is to go by.
            let size = header.saturating_add(capacity.saturating_mul(stride));
            let fit = match before.layout().filter(|_| before.is_settled()) {
                Some(layout) if size == 0 => Fit::Count(layout.fixed_count.unwrap_or(capacity)),
                Some(layout) => Fit::Count(layout.fixed_count.unwrap_or(layout.count_in(size))),
                None => Fit::Untyped(size, capacity),
            };
            let size = self.fit(id, before, &fit)?;
            let ages = ages.map(|(head, rows)| {
                let mut bytes = zeroed(size)?;
                bytes
                    .iter_mut()
                    .zip(head.0.iter().chain(&*rows.0))
                    .for_each(|(to, from)| *to = *from);
                Ok(Arc::new(bytes))
            });
            return Ok(Contents {
                lacks_mipmaps: false,
                id,
                fit: Some(fit),
                ages: ages.collect::<Result<_, Fault>>()?,
                live: saved.live.map(|_| live),
            });
        };

        let capacity = layout.fixed_count.unwrap_or(capacity);
        if live > capacity {
            return Err(mismatch(format!(
                "its shader fixes it at {capacity} elements, but {live} were saved"
            )));
        }
        let fit = match before.layout().is_some_and(|old| **old == *layout) {
            true => Fit::Count(capacity),
            false => Fit::Retype(layout.clone(), capacity),
        };
        let size = self.fit(id, before, &fit)?;
        let [header_fields, element_fields] = fields_of(&layout);
        let mut moves = [
            matched(&header_fields, &saved.header_fields)?,
            matched(&element_fields, &saved.element_fields)?,
        ];
        if element_fields == saved.element_fields && stride == layout.stride {
            moves[1] = vec![[0, 0, stride]];
        }
        let ages = ages.map(|(head, rows)| {
            let mut bytes = zeroed(size)?;
            for &[to, from, width] in &moves[0] {
                bytes[to..][..width].copy_from_slice(&head.0[from..][..width]);
            }
            for &[to, from, width] in moves[1].iter().filter(|_| live > 0) {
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
            Ok(Arc::new(bytes))
        });
        let ages = ages.collect::<Result<_, Fault>>()?;
        Ok(Contents {
            lacks_mipmaps: false,
            id,
            fit: Some(fit),
            ages,
            live: saved.live.map(|_| live),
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

/// For each field that was saved too, where it goes, where it comes from, and its size.
fn matched(fields: &[Field], saved: &[Field]) -> Result<Vec<[usize; 3]>, Fault> {
    let is_plain = |fields: &[Field]| matches!(fields, [only] if only.name.is_empty());
    let pairs = fields.iter().filter_map(|field| {
        // A plain array has nothing but its type to be matched by.
        let is_same = |old: &&Field| old.name == field.name || is_plain(fields) || is_plain(saved);
        Some((field, saved.iter().find(is_same)?))
    });
    let moves = pairs.map(|(new, old)| {
        match (&new.ty, new.size, is_plain(fields)) == (&old.ty, old.size, is_plain(saved)) {
            true => Ok([new.offset, old.offset, new.size].map(|number| number as usize)),
            false if new.name.is_empty() => Err(mismatch(format!(
                "it holds {}, but was saved with {}",
                new.ty, old.ty
            ))),
            false => Err(mismatch(format!(
                "field \"{}\" is {}, but was saved as {}",
                new.name, new.ty, old.ty
            ))),
        }
    });
    moves.collect()
}
