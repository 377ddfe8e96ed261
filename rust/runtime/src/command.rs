//! Work as plain data. Nothing here knows a device.

use std::cell::Cell;
use std::ops::Range;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use smallvec::SmallVec;

use crate::data::Region;
use crate::{
    Bytes, Compiled, Executable, Fault, Instance, InstanceKey, Pattern, Reservation, Sampler,
    Stamp, TextureShape, Transfer,
};

slotmap::new_key_type! {
    /// One allocation, with a copy on each lane that has needed it. Its slot may be used again
    /// before a lane has released it, so a lane keeps its copies by the whole key.
    pub struct StorageId;
}

/// The engine's limit, whatever the device reports.
pub const MAX_PUSH_CONSTANT_BYTES: usize = 128;

/// A GPU starts this many workgroups that find nothing to do in about the time that it takes for one more
/// dispatch and its barrier. So only a larger dispatch is worth sizing to a live count there.
pub const MOST_IDLE_GROUPS: u64 = 2048;

/// An object that the engine or the user owns on the main device. Only its executor knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Native(pub u64);

#[derive(Clone, Debug)]
pub struct StorageSpec {
    /// The bytes to allocate. A buffer that has grown may use fewer.
    pub size: usize,
    /// The owner's name, for GPU captures and messages.
    pub label: Arc<str>,
    /// Stands in for an allocation on the main device, and is never freed.
    pub borrowed: Option<Native>,
    /// A texture is cleared whole, and moved in whole rows of texels or in rectangles. A copy takes
    /// the levels that both sides have.
    pub texture: Option<TextureShape>,
}

/// Some bytes of a storage.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub storage: StorageId,
    pub region: Region,
}

/// How much of a storage's contents a write replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Part,
    /// Nothing of the old contents is left. An upload's source then holds all of the new.
    Whole,
}

pub enum Command {
    /// Allocates; the contents are undefined.
    Create(StorageId, StorageSpec),
    Release(StorageId, Option<Reservation>),
    ReleaseInstance(InstanceKey),
    ReleaseProgram(Executable),
    /// The region is contiguous.
    Clear {
        to: Place,
        pattern: Pattern,
        coverage: Coverage,
    },
    Upload {
        to: Place,
        source: Source,
        /// The rows within the source, with no gaps between them.
        range: Range<usize>,
        coverage: Coverage,
        reserved: Reservation,
    },
    Download {
        from: Place,
        /// Lets a lane that can look first leave out the elements that are not alive.
        live: Option<LiveRange>,
        into: Transfer,
    },
    Copy {
        from: Place,
        to: Place,
        coverage: Coverage,
    },
    Dispatch(Dispatch),
    /// It counts as a dispatch, and only the CPU's worker runs it.
    Host(Box<HostCommand>),
    /// This many of the next commands all run or none does, whenever their job is cancelled.
    Atomic(usize),
    Timestamp(Stamp),
}

pub struct HostCommand {
    pub inputs: Vec<Place>,
    pub outputs: Vec<Place>,
    pub work: HostWork,
}

/// Gets the bytes of each input, and gives those of each output. It awaits [`Slice::check`] now and
/// then, which is where more urgent work takes over and a cancel ends it.
pub type HostWork = Box<dyn Fn(Vec<Bytes>, Slice) -> HostFuture + Send>;
pub type HostFuture = Pin<Box<dyn Future<Output = Result<Vec<Vec<u8>>, Fault>>>>;

/// When the current slice of some host work ends. The default never does.
#[derive(Clone, Default)]
pub struct Slice(pub(crate) Rc<Cell<Option<Instant>>>);

impl Slice {
    pub fn check(&self) -> impl Future<Output = ()> {
        std::future::poll_fn(
            |_| match self.0.get().is_some_and(|end| Instant::now() > end) {
                true => Poll::Pending,
                false => Poll::Ready(()),
            },
        )
    }
}

#[derive(Clone)]
pub enum Source {
    Ready(Bytes),
    /// The command is not run before this has arrived.
    Arriving(Transfer),
}

/// A download that starts at element `first` of a buffer with a counter.
#[derive(Clone, Copy, Debug)]
pub struct LiveRange {
    pub counter: StorageId,
    pub first: usize,
}

pub struct Dispatch {
    pub launch: Arc<Launch>,
    /// One for each descriptor, in the order of the ports; see `PortInfo::slot`.
    pub bindings: SmallVec<[Binding; 4]>,
    pub count: Count,
    pub push_constants: [u8; MAX_PUSH_CONSTANT_BYTES],
    /// The blocks that are filled from parameters, at `Signature::parameter_block`.
    pub blocks: Option<Bytes>,
    /// Resources that were rotated for this dispatch, as (age 1, age 0). If it does not run,
    /// the first is copied to the second, or an old state would pass for the newest.
    pub rotated: Vec<(Place, StorageId)>,
}

/// How a dispatch's invocations are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    /// The workgroups to run; an upper bound unless the count is `Fixed`.
    pub groups: [u32; 3],
    /// Invocations from here on do not run; `u32::MAX` lets all of them run.
    pub guard: [u32; 3],
    /// Whether any invocation can lie past the guard.
    pub has_surplus: bool,
    /// The elements that a `Live` count is clamped to.
    pub capacity: u32,
}

/// What stays the same from one dispatch of a kernel to the next.
pub struct Launch {
    pub instance: Arc<Instance>,
    /// The stage and its shader, for GPU captures and messages.
    pub label: Arc<str>,
    pub geometry: Geometry,
    /// For `check_values`, the ports whose counters follow the dispatch's other bindings.
    pub counted_ports: Vec<usize>,
    /// For each port, the bytes that its buffer has in use.
    pub port_bytes: Arc<[u32]>,
    pub max_groups: [u32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Storage(StorageId),
    /// The port's part of `Dispatch::blocks`.
    Parameters,
    Native(Native),
    Texture(StorageId, Sampler),
    /// One mip level, as an image of its own. It is a dispatch's last binding, and is stored to whole.
    Level(StorageId, u32),
    NativeTexture(Native, Sampler),
    /// A texture of the renderer's, which the main device's executor looks up.
    EngineTexture(Native, Sampler),
    Sampler(Sampler),
}

impl Binding {
    pub fn storage(&self) -> Option<StorageId> {
        match self {
            Self::Storage(storage) | Self::Texture(storage, _) | Self::Level(storage, _) => {
                Some(*storage)
            }
            _ => None,
        }
    }
}

/// Where the size of a dispatch comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Fixed,
    /// As many invocations as the first `uint` of this storage says.
    Live(StorageId),
    /// As many workgroups as three `uint`s at this byte offset say.
    Indirect(StorageId, u32),
}

/// A box of a dispatch's workgroups that runs as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub first: [u32; 3],
    pub groups: [u32; 3],
    /// What `gl_NumWorkGroups` reads.
    pub total: [u32; 3],
    /// `Fixed` once the lane has looked the count up; otherwise the device clamps the piece.
    pub count: Count,
    pub guard: [u32; 3],
}

/// The number of cells in a box, saturating.
pub fn volume(sides: [u32; 3]) -> u64 {
    let [x, y, z] = sides.map(u64::from);
    (x * y).saturating_mul(z)
}

impl Dispatch {
    /// All of its workgroups.
    #[inline]
    pub fn whole(&self) -> Piece {
        let Geometry { groups, guard, .. } = self.launch.geometry;
        Piece {
            first: [0; 3],
            groups,
            total: groups,
            count: self.count,
            guard,
        }
    }

    /// The storages at the ports that its shader stores to.
    pub fn stored(&self) -> Result<impl Iterator<Item = StorageId>, Fault> {
        let ports = self.launch.compiled()?.code.signature.ports.iter();
        let stored = ports.filter(|info| info.port.access.stores);
        Ok(stored
            .flat_map(|info| &self.bindings[info.slots()])
            .filter_map(Binding::storage))
    }

    /// Those at its ports, and the one that holds its count.
    pub fn storages(&self) -> impl Iterator<Item = StorageId> {
        let count = match self.count {
            Count::Live(storage) | Count::Indirect(storage, _) => Some(storage),
            Count::Fixed => None,
        };
        self.bindings
            .iter()
            .filter_map(Binding::storage)
            .chain(count)
    }
}

impl Piece {
    /// Once the three numbers of an indirect count are known.
    pub fn with_groups(self, launch: &Launch, groups: [u32; 3]) -> Self {
        let groups = std::array::from_fn(|axis| groups[axis].min(launch.max_groups[axis]));
        Self {
            groups,
            total: groups,
            count: Count::Fixed,
            ..self
        }
    }

    /// Once the number in its counter is known.
    pub fn with_live_count(mut self, launch: &Launch, number: u32) -> Result<Self, Fault> {
        let alive = number.min(launch.geometry.capacity);
        self.total[0] = alive.div_ceil(launch.compiled()?.code.interface().local_size[0]);
        self.groups[0] = self.groups[0].min(self.total[0].saturating_sub(self.first[0]));
        if self.guard[0] != u32::MAX {
            self.guard[0] = alive;
        }
        Ok(Self {
            count: Count::Fixed,
            ..self
        })
    }
}

impl Geometry {
    /// Whole workgroups, in which every invocation runs.
    pub fn of_groups(groups: [u32; 3]) -> Self {
        Self {
            groups,
            guard: [u32::MAX; 3],
            has_surplus: false,
            capacity: 0,
        }
    }

    /// A dispatch's share of its job's progress.
    #[inline]
    pub(crate) fn work(&self) -> u64 {
        volume(self.groups).min(1 << 40)
    }
}

impl Launch {
    /// No dispatch is run before its program has been compiled or has failed.
    #[inline]
    pub fn compiled(&self) -> Result<&Compiled, Fault> {
        self.instance.program.compiled()
    }
}
