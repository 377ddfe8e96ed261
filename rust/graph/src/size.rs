//! How many workgroups a dispatch runs.

use std::sync::Arc;

use compute_nodes_runtime::{
    Bytecode, Code, Counted, Fault, Geometry, KernelCall, PortInfo, ResourceId, Shapes, Slot,
    volume,
};
use compute_nodes_shader::{Access, OwnElement};

use crate::bound::BoundKernel;
use crate::{Resource, is_internal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    /// What the resources that the shader stores to agree on.
    Auto,
    Port(usize),
    Invocations([u32; 3]),
    Groups([u32; 3]),
    /// Three `uint` group counts at a byte offset.
    Indirect(ResourceId, u32),
}

compute_nodes_runtime::causes! {
    SizeError {
        InvalidParameter {
            #[error("the size cannot be automatic, as {reason}; pass a size, or set the kernel's size or size_port. The ports' sizes are: {choices}")]
            NoAuto {
                reason: &'static str,
                choices: String,
            },
            #[error("port \"{0}\" has no size to dispatch over")]
            Sizeless(String),
            #[error("{groups:?} workgroups of {local_size:?} pass 2^32 invocations on an axis")]
            Overflow {
                groups: [u32; 3],
                local_size: [u32; 3],
            },
            #[error("{0} pieces would be needed within the device's workgroup limit, past the {MAX_PIECES} that one dispatch may take")]
            TooManyPieces(u64),
            #[error("an indirect dispatch needs three uints at offset {offset} (a multiple of 4), but {buffer} holds {holds}")]
            BadArguments {
                offset: u32,
                buffer: String,
                holds: String,
            },
        }
    }
}

const MAX_PIECES: u64 = 1 << 17;

/// A size in invocations, and the counter that cuts it short.
#[derive(Clone, Copy, PartialEq)]
struct Extent([u32; 3], Option<ResourceId>);

/// How a dispatch's workgroups cover its size.
#[derive(Clone, Copy, PartialEq)]
pub struct Tiling {
    pub size: Size,
    pub local_size: [u32; 3],
    pub groups: [u32; 3],
    /// Absent when the size was given in workgroups.
    pub invocations: Option<[u32; 3]>,
    pub counted: Option<Counted>,
}

impl Tiling {
    /// The invocations along each axis, at the most.
    fn launched(&self) -> [u64; 3] {
        let whole = |axis: usize| u64::from(self.groups[axis]) * u64::from(self.local_size[axis]);
        self.invocations
            .map_or([0, 1, 2].map(whole), |size| size.map(u64::from))
    }
    /// Whether a workgroup can hold invocations past the size.
    pub(crate) fn has_surplus(&self) -> bool {
        let is_ragged =
            |size: [u32; 3]| (0..3).any(|axis| !size[axis].is_multiple_of(self.local_size[axis]));
        self.invocations
            .is_some_and(|size| self.counted.is_some() || is_ragged(size))
    }
}

/// An array that the shader reads at its invocation's index, and that is too short for that.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "each of {invocations} invocations reads its own element of port \"{port}\", but {buffer} has only {length}; give both the same count, or set size_port to \"{port}\""
)]
pub struct ShortInput {
    pub length: u32,
    /// Whether what is read past its end is certain to be used.
    pub is_used: bool,
    invocations: u64,
    port: String,
    buffer: Arc<str>,
}

/// The name of what is at a port, and whether that is a MultiMesh.
type Named = (Arc<str>, bool);

/// All that it takes to size a kernel's dispatches, so that a new size needs no new plan.
pub(crate) struct Sizer {
    code: Arc<Bytecode>,
    /// For each port. A counter's fault matters only to a size that follows it.
    extents: Vec<Result<Option<Extent>, Fault>>,
    /// For each port that has a resource, its name and whether that is a MultiMesh.
    names: Vec<Option<Named>>,
    /// The extent of the buffer whose live count a MultiMesh follows.
    followed: Option<Result<Option<Extent>, Fault>>,
    max_groups: [u32; 3],
    has_guard: bool,
}

/// The buffers with a counter that a kernel's MultiMesh could follow, each with its port.
pub(crate) fn counted_buffers(
    kernel: &BoundKernel,
    shapes: &impl Shapes,
) -> Vec<(usize, ResourceId)> {
    let ports = kernel
        .filled_ports()
        .enumerate()
        .filter(|(_, (port, _))| !port.is_for_append());
    let counted =
        ports.filter_map(
            |(index, (_, bound))| match *bound?.resource.items().first()? {
                Resource::Buffer(id) => shapes.counter_of(id).map(|_| (index, id)),
                _ => None,
            },
        );
    counted.collect()
}

/// The one that it does follow: that which gives the size, or else the first.
pub(crate) fn counted_buffer(
    kernel: &BoundKernel,
    shapes: &impl Shapes,
    size: Size,
) -> Option<ResourceId> {
    let counted = counted_buffers(kernel, shapes);
    let sizing = counted.iter().find(|(port, _)| size == Size::Port(*port));
    sizing.or(counted.first()).map(|(_, buffer)| *buffer)
}

/// Checks that a buffer holds the arguments of an indirect dispatch.
pub(crate) fn check_indirect(
    shapes: &impl Shapes,
    buffer: ResourceId,
    offset: u32,
) -> Result<(), Fault> {
    let shape = shapes.shape(buffer)?;
    let is_aligned = || {
        offset
            .is_multiple_of(4)
            .then_some(())
            .ok_or_else(|| "none there".into())
    };
    let checked = shape
        .check_integers(offset as usize, 3)
        .and_then(|()| is_aligned());
    let buffer = shape.label.to_string();
    Ok(checked.map_err(|holds| SizeError::BadArguments {
        offset,
        buffer,
        holds,
    })?)
}

/// A port's index, how the shader uses it, and its size.
type Candidate = (usize, Access, Option<Extent>);

/// The ports that must agree on an automatic size, and whether those are inputs. Sums and tables have
/// sizes of their own, and give way to what is plainly a population.
fn sizing_ports(
    stored: Vec<Candidate>,
    inputs: Vec<Candidate>,
    appends: bool,
) -> (Vec<usize>, bool) {
    let is_own = |it: &Candidate| it.1.own_element >= OwnElement::Read || it.1.replaces_own;
    let is_counted = |it: &Candidate| it.2.is_some_and(|extent| extent.1.is_some());
    let is_plain = |it: &Candidate| !it.1.only_accumulates;
    let those = |all: &[Candidate], test: &dyn Fn(&Candidate) -> bool| {
        Vec::from_iter(all.iter().filter(|it| test(it)).map(|it| it.0))
    };
    if stored.iter().any(is_plain) || stored.is_empty() && !appends {
        let has_population =
            (stored.iter()).any(|it| is_plain(it) && (is_own(it) || is_counted(it)));
        return (those(&stored, &|it| is_plain(it) || !has_population), false);
    }
    match (those(&inputs, &is_own), those(&inputs, &is_counted)) {
        (own, _) if !own.is_empty() => (own, true),
        _ if stored.is_empty() => (those(&inputs, &|_| true), true),
        (_, counted) if !counted.is_empty() => (counted, true),
        _ => (those(&stored, &|_| true), false),
    }
}

impl Sizer {
    pub fn new(
        kernel: &BoundKernel,
        shapes: &impl Shapes,
        size: Size,
        max_groups: [u32; 3],
        has_guard: bool,
    ) -> Self {
        let extents = kernel.filled_ports().map(|(port, bound)| {
            Ok(
                match bound.and_then(|bound| bound.resource.items().first()) {
                    Some(Resource::Buffer(id)) => {
                        let length = port.length(shapes.shape(*id)?.used_bytes());
                        Some(Extent([length, 1, 1], shapes.checked_counter(*id)?))
                    }
                    Some(Resource::Instances(id, _)) => {
                        let counter = counted_buffer(kernel, shapes, size)
                            .map(|id| shapes.checked_counter(id));
                        Some(Extent(
                            [shapes.shape(*id)?.count() as u32, 1, 1],
                            counter.transpose()?.flatten(),
                        ))
                    }
                    Some(Resource::Texture(id)) => shapes
                        .shape(*id)?
                        .texture()
                        .map(|shape| Extent(shape.size, None)),
                    Some(Resource::EngineTexture(.., size)) => Some(Extent(*size, None)),
                    _ => None,
                },
            )
        });
        let extents: Vec<_> = extents.collect();
        let names = kernel.ports.iter().map(|bound| {
            let item = (*bound)?.resource.items().first()?;
            Some((
                item.name(shapes).ok()?,
                matches!(item, Resource::Instances(..)),
            ))
        });
        Self {
            code: kernel.code.clone(),
            names: names.collect(),
            followed: counted_buffers(kernel, shapes)
                .first()
                .map(|(port, _)| extents[*port].clone()),
            extents,
            max_groups,
            has_guard,
        }
    }

    /// Gives the call this size. The buffer of an indirect one must have been checked.
    pub fn apply(&self, size: Size, call: &mut KernelCall) -> Result<Tiling, Fault> {
        let tiling = self.cover(size)?;
        // Whether a live count gets that far is known only when it runs.
        if let Some(short) = self
            .short_inputs(&tiling)
            .find(|short| short.is_used && tiling.counted.is_none())
        {
            return Err(Fault::new(Code::InvalidParameter, short));
        }
        let Tiling {
            local_size,
            groups,
            invocations,
            counted,
            ..
        } = tiling;
        let guard = invocations.filter(|_| self.has_guard);
        let geometry = Geometry {
            groups,
            guard: guard.unwrap_or([u32::MAX; 3]),
            has_surplus: self.has_guard && tiling.has_surplus(),
            capacity: invocations.map_or(0, |size| size[0]),
        };
        call.set_size(geometry, counted);
        // Which elements a shader stores to cannot be known. One that only stores, with an
        // invocation for each, is taken to replace them all.
        let launched =
            invocations.map_or(volume(groups).saturating_mul(volume(local_size)), volume);
        for (port, extent) in self.code.signature.ports.iter().zip(&self.extents) {
            // A live count leaves the elements past it as they were.
            let is_covered = |Extent(size, _)| launched >= volume(size) && counted.is_none();
            let slot = &mut call.slots[port.slot];
            slot.overwrites = slot.stores
                && !slot.loads
                && !port.is_for_append()
                && matches!(extent, Ok(Some(extent)) if is_covered(*extent));
        }
        call.replaced = call
            .rotating
            .iter()
            .copied()
            .filter(|id| self.replaces(call, &tiling, *id))
            .collect();
        Ok(tiling)
    }

    fn ports(&self) -> impl Iterator<Item = (&PortInfo, Option<Extent>, &Option<Named>)> + Clone {
        let ports = self
            .code
            .signature
            .ports
            .iter()
            .zip(&self.extents)
            .zip(&self.names);
        ports.map(|((port, extent), name)| (port, *extent.as_ref().unwrap_or(&None), name))
    }

    /// Whether the dispatch is sure to give every live element of the resource a whole new value.
    fn replaces(&self, call: &KernelCall, tiling: &Tiling, id: ResourceId) -> bool {
        let is_newest = |slot: &Slot| slot.input.resource() == Some((id, 0));
        let covers = |Extent(size, counter)| {
            (0..3).all(|axis| tiling.launched()[axis] >= size[axis].into())
                && tiling
                    .counted
                    .is_none_or(|counted| Some(counted) == counter.map(Counted::Live))
        };
        !call.slots.iter().any(|slot| is_newest(slot) && slot.loads)
            && self.ports().any(|(info, extent, _)| {
                let is_bare = info.port.count == 1
                    && info.layout.as_ref().is_none_or(|layout| layout.offset == 0);
                is_newest(&call.slots[info.slot])
                    && info.port.access.replaces_own
                    && is_bare
                    && extent.is_some_and(covers)
            })
    }

    pub fn short_inputs(&self, tiling: &Tiling) -> impl Iterator<Item = ShortInput> {
        let stored = self.ports().filter(|(info, ..)| info.port.access.stores);
        let room = stored.map(|(info, extent, name)| match extent {
            Some(Extent(size, _)) if !info.is_for_append() && !matches!(name, Some((_, true))) => {
                volume(size)
            }
            _ => u64::MAX,
        });
        let (room, invocations, counted) = (
            room.max().unwrap_or(0),
            tiling.launched()[0],
            tiling.counted,
        );
        self.ports().filter_map(move |(info, extent, name)| {
            let (Extent([length, ..], counter), Some((name, false))) = (extent?, name) else {
                return None;
            };
            // A dispatch that follows this buffer's own live count stays within it.
            let is_within = matches!(counted, Some(Counted::Indirect(..)))
                || counted.is_some() && counted == counter.map(Counted::Live);
            let (read, port) = (info.port.access.own_element, &info.name);
            (read >= OwnElement::ReadUnguarded && u64::from(length) < invocations && !is_within)
                .then(|| ShortInput {
                    length,
                    is_used: read == OwnElement::AlwaysRead && u64::from(length) < room,
                    invocations,
                    port: port.clone(),
                    buffer: name.clone(),
                })
        })
    }

    /// The size of a kernel that stores only to a MultiMesh of `count` instances: that of what it draws.
    fn drawn_extent(&self, count: u32) -> Result<Extent, Fault> {
        let shortest = |least: OwnElement| {
            let read = self.ports().filter(|(info, ..)| {
                info.port.access.own_element >= least
                    && !is_internal(info)
                    && !info.port.access.stores
            });
            read.filter_map(|(_, extent, _)| Some(extent?.0[0])).min()
        };
        let length = shortest(OwnElement::ReadUnguarded)
            .unwrap_or(count.max(shortest(OwnElement::Read).unwrap_or(0)));
        Ok(self
            .followed
            .clone()
            .transpose()?
            .flatten()
            .unwrap_or(Extent([length, 1, 1], None)))
    }

    pub fn cover(&self, size: Size) -> Result<Tiling, Fault> {
        let local_size = self.code.interface().local_size;
        let of_groups = |groups, counted| Tiling {
            size,
            local_size,
            groups,
            invocations: None,
            counted,
        };
        let of_extent = |Extent(size, counter)| Tiling {
            invocations: Some(size),
            ..of_groups(
                std::array::from_fn(|axis| size[axis].div_ceil(local_size[axis])),
                counter.map(Counted::Live),
            )
        };
        let tiling = match size {
            Size::Auto => of_extent(self.automatic_extent()?),
            Size::Port(port) => {
                let sizeless = || SizeError::Sizeless(self.code.signature.ports[port].name.clone());
                of_extent(self.extents[port].clone()?.ok_or_else(sizeless)?)
            }
            Size::Invocations(size) => of_extent(Extent(size, None)),
            Size::Groups(groups) => of_groups(groups, None),
            Size::Indirect(buffer, offset) => {
                return Ok(of_groups(
                    self.max_groups,
                    Some(Counted::Indirect(buffer, offset)),
                ));
            }
        };
        let groups = tiling.groups;
        if (0..3).any(|axis| u64::from(groups[axis]) * u64::from(local_size[axis]) > 1 << 32) {
            return Err(SizeError::Overflow { groups, local_size }.into());
        }
        match volume(std::array::from_fn(|axis| {
            groups[axis].div_ceil(self.max_groups[axis])
        })) {
            ..=MAX_PIECES => Ok(tiling),
            pieces => Err(SizeError::TooManyPieces(pieces).into()),
        }
    }

    fn automatic_extent(&self) -> Result<Extent, Fault> {
        let interface = self.code.interface();
        let refuse = |reason| {
            SizeError::NoAuto {
                reason,
                choices: self.choices(),
            }
            .into()
        };
        if interface.reads_group_count {
            return Err(refuse("the shader reads gl_NumWorkGroups"));
        }
        let (mut stored, mut inputs, mut instances) = (Vec::new(), Vec::new(), None);
        for (index, (info, extent, name)) in self.ports().enumerate() {
            let port = &info.port;
            if info.is_for_append() || port.block().is_some_and(|block| block.array.is_none()) {
                continue;
            }
            match (port.access.stores, name) {
                (true, Some((_, true))) => instances = Some(index),
                (true, _) => stored.push((index, port.access, extent)),
                _ if port.block().is_some() && !is_internal(info) => {
                    inputs.push((index, port.access, extent))
                }
                _ => {}
            }
        }
        let appends = self.ports().any(|(info, ..)| info.is_append_buffer());
        let (sizing, are_inputs) = sizing_ports(stored, inputs, appends && instances.is_none());
        let extent_of = |index: usize| {
            if interface.ports[index].block().is_some() && interface.local_size[1..] != [1, 1] {
                return Err(refuse(
                    "an array does not give the shape for a 2D or 3D workgroup",
                ));
            }
            (self.extents[index].clone()?).ok_or_else(|| refuse("the size of a raw RID is unknown"))
        };
        let extents = sizing.into_iter().map(extent_of);
        let extents = extents.collect::<Result<Vec<_>, Fault>>()?;
        if extents.iter().any(|other| *other != extents[0]) {
            return Err(refuse(match are_inputs {
                true => {
                    "the shader only appends or adds up, and the arrays that it reads differ in size"
                }
                false => "the ports that the shader stores to differ in size",
            }));
        }
        let drawn = self.ports().filter_map(|(info, extent, name)| {
            let is_drawn = info.port.access.stores && !info.is_for_append();
            Some(
                extent
                    .filter(|_| is_drawn && matches!(name, Some((_, true))))?
                    .0[0],
            )
        });
        instances.map(extent_of).transpose()?;
        match (extents.first().copied(), drawn.max()) {
            (Some(agreed), _) => Ok(agreed),
            (None, Some(count)) => self.drawn_extent(count),
            (None, None) => Err(refuse("the shader stores to no runtime array or image")),
        }
    }

    fn choices(&self) -> String {
        let ports = self.code.signature.ports.iter().zip(&self.extents);
        let sized = ports
            .filter(|(port, _)| !port.is_for_append())
            .filter_map(|(port, extent)| {
                let name = &port.name;
                Some(match extent.clone().ok()?? {
                    Extent([length, 1, 1], None) => format!("\"{name}\" {length}"),
                    Extent([length, ..], Some(_)) => format!("\"{name}\" {length} with a counter"),
                    Extent(size, None) => format!("\"{name}\" {size:?}"),
                })
            });
        let sized: Vec<String> = sized.collect();
        if sized.is_empty() {
            "none".into()
        } else {
            sized.join(", ")
        }
    }
}
