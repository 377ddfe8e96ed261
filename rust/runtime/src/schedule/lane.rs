//! The places where work runs.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// The engine's main device.
    Frame,
    /// A local device on a worker thread.
    Background,
    Cpu,
}

impl Lane {
    pub const COUNT: usize = 3;
    pub const ALL: [Self; Self::COUNT] = [Self::Frame, Self::Background, Self::Cpu];
}

/// What a lane's device can run.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_groups: [u32; 3],
    pub max_local_size: [u32; 3],
    pub max_invocations: u32,
    pub max_shared_bytes: u64,
    pub max_uniform_bytes: usize,
    pub max_sets: u32,
    /// These two count the ports of one shader.
    pub max_storage_buffers: u32,
    pub max_storage_images: u32,
    pub max_texture_size: u32,
    pub max_texture_size_3d: u32,
    pub max_texture_layers: u32,
    /// The `TexelFormat::bit` of each format that a storage image can have.
    pub storage_formats: u64,
}

/// Where work runs, and where it was asked to. They differ when there is no device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    pub lane: Lane,
    pub asked: Lane,
}

impl From<Lane> for Placement {
    fn from(lane: Lane) -> Self {
        Self { lane, asked: lane }
    }
}
