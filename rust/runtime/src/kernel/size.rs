//! How many workgroups a dispatch runs.

use super::{BoundKernel, Resource};
use crate::fault::into_fault;
use crate::{Fault, Limits, ResourceId, State};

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

#[derive(Debug, thiserror::Error)]
enum SizeError {
    #[error(
        "the size cannot be automatic, as {reason}; pass a size, or set the kernel's size or size_port. The ports' sizes are: {choices}"
    )]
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
    #[error(
        "{groups:?} workgroups are past the device's limit of {limit:?}, and this shader cannot be split"
    )]
    TooManyGroups { groups: [u32; 3], limit: [u32; 3] },
    #[error(
        "{0} pieces would be needed within the device's workgroup limit, past the {MAX_PIECES} that one dispatch may take"
    )]
    TooManyPieces(u64),
    #[error(
        "an indirect dispatch needs three uints at offset {offset} (a multiple of 4), but {buffer} holds {holds}"
    )]
    BadArguments {
        offset: u32,
        buffer: String,
        holds: String,
    },
}
into_fault!(SizeError => InvalidParameter);

const MAX_PIECES: u64 = 1 << 17;

/// The resource that a dispatch's size is read from when it runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Counted {
    Live(ResourceId),
    Indirect(ResourceId, u32),
}

/// A size in invocations, and the counter that cuts it short.
#[derive(Clone, Copy, PartialEq)]
struct Extent([u32; 3], Option<ResourceId>);

#[derive(Clone, Copy, PartialEq)]
pub struct Resolved {
    pub groups: [u32; 3],
    /// Absent when the size was given in workgroups.
    pub invocations: Option<[u32; 3]>,
    pub counted: Option<Counted>,
}

impl BoundKernel {
    pub(super) fn resolve_size(
        &self,
        state: &State,
        size: Size,
        limits: &Limits,
        can_split: bool,
    ) -> Result<Resolved, Fault> {
        let local_size = self.interface().local_size;
        let of_extent = |Extent(size, counter)| Resolved {
            groups: std::array::from_fn(|axis| size[axis].div_ceil(local_size[axis])),
            invocations: Some(size),
            counted: counter.map(Counted::Live),
        };
        let of_groups = |groups, counted| Resolved {
            groups,
            invocations: None,
            counted,
        };
        let resolved = match size {
            Size::Auto => of_extent(self.automatic_extent(state)?),
            Size::Port(port) => {
                let sizeless = || SizeError::Sizeless(self.signature().ports[port].name.clone());
                of_extent(self.extent(state, port)?.ok_or_else(sizeless)?)
            }
            Size::Invocations(size) => of_extent(Extent(size, None)),
            Size::Groups(groups) => of_groups(groups, None),
            Size::Indirect(buffer, offset) => {
                let label = &state.ring(buffer)?.label;
                state
                    .check_integers(buffer, offset as usize, 3)
                    .and_then(|()| {
                        offset
                            .is_multiple_of(4)
                            .then_some(())
                            .ok_or_else(|| "none there".into())
                    })
                    .map_err(|holds| SizeError::BadArguments {
                        offset,
                        buffer: label.to_string(),
                        holds,
                    })?;
                return Ok(of_groups(
                    limits.max_groups,
                    Some(Counted::Indirect(buffer, offset)),
                ));
            }
        };
        let (groups, limit) = (resolved.groups, limits.max_groups);
        if (0..3).any(|axis| u64::from(groups[axis]) * u64::from(local_size[axis]) > 1 << 32) {
            return Err(SizeError::Overflow { groups, local_size }.into());
        }
        match crate::volume(std::array::from_fn(|axis| {
            groups[axis].div_ceil(limit[axis])
        })) {
            ..=1 => Ok(resolved),
            _ if !can_split => Err(SizeError::TooManyGroups { groups, limit }.into()),
            2..=MAX_PIECES => Ok(resolved),
            pieces => Err(SizeError::TooManyPieces(pieces).into()),
        }
    }

    fn extent(&self, state: &State, port: usize) -> Result<Option<Extent>, Fault> {
        Ok(Some(match self.resource(port) {
            Some(Resource::Buffer(id)) => Extent(
                [self.length(state, port), 1, 1],
                state.checked_counter(*id)?,
            ),
            Some(Resource::Instances(id)) => {
                Extent([state.count(*id) as u32, 1, 1], state.checked_counter(*id)?)
            }
            Some(Resource::Texture(id)) => Extent(state.texture_shape(*id).size, None),
            Some(Resource::EngineTexture(.., size)) => Extent(*size, None),
            _ => return Ok(None),
        }))
    }

    fn automatic_extent(&self, state: &State) -> Result<Extent, Fault> {
        let interface = self.interface();
        let refuse = |reason| {
            SizeError::NoAuto {
                reason,
                choices: self.choices(state),
            }
            .into()
        };
        if interface.reads_group_count {
            return Err(refuse("the shader reads gl_NumWorkGroups"));
        }
        let mut agreed = None;
        for (index, port) in interface.ports.iter().enumerate() {
            if !port.access.stores || port.block().is_some_and(|block| block.array.is_none()) {
                continue;
            }
            let Some(extent) = self.extent(state, index)? else {
                return Err(refuse("the size of a raw RID is unknown"));
            };
            if port.block().is_some() && interface.local_size[1..] != [1, 1] {
                return Err(refuse(
                    "an array does not give the shape for a 2D or 3D workgroup",
                ));
            }
            if *agreed.get_or_insert(extent) != extent {
                return Err(refuse("the ports that the shader stores to differ in size"));
            }
        }
        agreed.ok_or_else(|| refuse("the shader stores to no runtime array or image"))
    }

    fn choices(&self, state: &State) -> String {
        let ports = self.signature().ports.iter().enumerate();
        let sized = ports.filter_map(|(index, port)| {
            let name = &port.name;
            Some(match self.extent(state, index).ok()?? {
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
