//! Which invocation runs in which lane.

use compute_nodes_shader::Interface;

use crate::error::{Result, RunError, malformed, within};
use crate::simd::{Chunk, LANES};
use crate::{Dispatch, MAX_WORKGROUP_INVOCATIONS};

/// Workgroups are packed into a batch only while their shared memory is within this.
const PACKED_SHARED_BYTES: u64 = 32 << 10;

#[derive(Clone, Debug)]
pub struct Layout {
    pub local_size: [u32; 3],
    /// Whether a batch is whole workgroups, each padded to whole chunks or subgroups. If invocations cannot
    /// tell, it is a run along x instead, so that neighbouring lanes reach neighbouring memory.
    pub follows_workgroups: bool,
    pub max_groups_per_batch: u32,
    /// Whether invocations past a dispatch's size can be left out.
    pub obeys_size: bool,
    /// `gl_LocalInvocationID` for each chunk of a workgroup, if lanes follow workgroups.
    pub local_ids: Vec<[Chunk; 3]>,
}

impl Layout {
    pub fn of(interface: &Interface) -> Result<Self> {
        let [width, height, depth] = interface.local_size;
        let invocations = (u64::from(width) * u64::from(height)).saturating_mul(depth.into());
        within(
            invocations,
            MAX_WORKGROUP_INVOCATIONS.into(),
            "invocations in a workgroup",
        )?;
        if invocations == 0 {
            return Err(malformed("the workgroup is empty"));
        }
        let obeys_size = !interface.cooperates();
        let follows_workgroups = !obeys_size || interface.shared_bytes > 0;
        let unit = if interface.uses_subgroups {
            crate::SUBGROUP_SIZE
        } else {
            LANES as u32
        };
        let lanes = (invocations as u32).next_multiple_of(unit);
        let for_memory = PACKED_SHARED_BYTES / interface.shared_bytes.max(1);
        let ids = |first: u32| {
            let along =
                |f: &dyn Fn(u32) -> u32| Chunk(std::array::from_fn(|lane| f(first + lane as u32)));
            [
                along(&|n| n % width),
                along(&|n| n / width % height),
                along(&|n| n / width / height),
            ]
        };
        Ok(Self {
            local_size: interface.local_size,
            follows_workgroups,
            max_groups_per_batch: (MAX_WORKGROUP_INVOCATIONS / lanes)
                .min(for_memory as u32)
                .max(1),
            obeys_size,
            local_ids: (0..lanes).step_by(LANES).map(ids).collect(),
        })
    }

    pub fn invocations(&self) -> u32 {
        self.local_size.iter().product()
    }
}

/// The box that a dispatch covers. Its cells are workgroups if lanes follow them, else invocations.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub origin: [u32; 3],
    pub extent: [u32; 3],
    pub cells: u64,
    /// The size that lanes must still be checked against.
    pub size: Option<[u32; 3]>,
}

impl Grid {
    pub fn new(layout: &Layout, dispatch: &Dispatch) -> Result<Self, RunError> {
        let size = dispatch.size.filter(|_| layout.obeys_size);
        let (mut origin, mut extent) = (dispatch.first_group, dispatch.groups);
        for axis in 0..3 {
            let local = layout.local_size[axis];
            let end = origin[axis]
                .checked_add(extent[axis])
                .and_then(|end| end.checked_mul(local));
            let end = end.ok_or(RunError::TooLarge)?;
            let end = size.map_or(end, |size| end.min(size[axis]));
            if layout.follows_workgroups {
                extent[axis] = end.div_ceil(local).saturating_sub(origin[axis]);
            } else {
                origin[axis] *= local;
                extent[axis] = end.saturating_sub(origin[axis]);
            }
        }
        let cells = (u64::from(extent[0]) * u64::from(extent[1])).checked_mul(extent[2].into());
        let cells = cells
            .filter(|&cells| cells < 1 << 62)
            .ok_or(RunError::TooLarge)?;
        Ok(Self {
            origin,
            extent,
            cells,
            size: size.filter(|_| layout.follows_workgroups),
        })
    }

    /// The place of a cell, counted from the origin.
    #[inline]
    pub fn place(&self, cell: u64) -> [u32; 3] {
        let [width, height, _] = self.extent.map(u64::from);
        if cell < width {
            return [cell as u32, 0, 0];
        }
        let row = cell / width;
        [cell % width, row % height, row / height].map(|coordinate| coordinate as u32)
    }

    /// Moves on by `count` cells, which must not pass the end of the row.
    #[inline(always)]
    pub fn advance(&self, place: &mut [u32; 3], count: u32) {
        place[0] += count;
        if place[0] == self.extent[0] {
            *place = match place[1] + 1 == self.extent[1] {
                true => [0, 0, place[2].wrapping_add(1)],
                false => [0, place[1] + 1, place[2]],
            };
        }
    }
}
