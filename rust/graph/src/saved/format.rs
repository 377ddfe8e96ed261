//! The bytes of a saved state. `docs/agents.md` describes them. A released version must load for
//! ever, so change these types only together with `VERSION`, and keep a reader for the old ones.

use std::borrow::Cow;

use compute_nodes_runtime::{Code, Fault, out_of_memory};
use serde::{Deserialize, Serialize};

const MAGIC: &[u8; 4] = b"CNST";
const VERSION: u32 = 1;
/// The magic, the version and the checksum of the rest.
const HEAD_BYTES: usize = 12;
const MAX_NODES: usize = 1 << 17;

#[derive(Serialize, Deserialize)]
pub(super) struct Saved<'a> {
    /// By path from the pipeline.
    #[serde(borrow)]
    pub nodes: Vec<(String, Entry<'a>)>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Entry<'a> {
    Buffer(#[serde(borrow)] Buffer<'a>),
    Texture(#[serde(borrow)] Texture<'a>),
    Stage {
        /// Whether it runs only when changed, and has run.
        has_run: bool,
        clock: Option<Clock>,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Buffer<'a> {
    pub capacity: u32,
    /// Absent with no counter.
    pub live: Option<u32>,
    /// Zero for a buffer with no type, whose bytes are all header.
    pub stride: u32,
    pub header_fields: Vec<Field>,
    pub element_fields: Vec<Field>,
    /// The header and the live elements of each age, newest first.
    #[serde(borrow)]
    pub ages: Vec<(Blob<'a>, Blob<'a>)>,
}

/// A member that is no struct. Those of nested structs have dotted names.
#[derive(Serialize, Deserialize, PartialEq)]
pub(super) struct Field {
    pub name: String,
    /// As GLSL names it.
    pub ty: String,
    pub offset: u32,
    pub size: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Texture<'a> {
    /// 0 for 2D, 1 for an array and 2 for 3D.
    pub kind: u8,
    pub size: [u32; 3],
    /// As GLSL names it.
    pub format: String,
    pub levels: u32,
    #[serde(borrow)]
    pub ages: Vec<Blob<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Clock {
    pub frame: u32,
    pub time: f64,
    pub delta: f64,
    pub is_time_set: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Blob<'a>(#[serde(borrow, with = "serde_bytes")] pub Cow<'a, [u8]>);

pub(super) fn damaged(how: impl std::fmt::Display) -> Fault {
    Fault::new(Code::InvalidData, format!("the state is damaged: {how}"))
}

impl<'a> Saved<'a> {
    pub fn encode(&self) -> Result<Vec<u8>, Fault> {
        let failed = |error: postcard::Error| Fault::new(Code::CantCreate, error);
        let measure = postcard::ser_flavors::Size::default();
        let size = HEAD_BYTES
            + postcard::serialize_with_flavor::<_, _, usize>(self, measure).map_err(failed)?;
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(size)
            .map_err(|_| out_of_memory(size))?;
        bytes.resize(size, 0);
        let (head, body) = bytes.split_at_mut(HEAD_BYTES);
        postcard::to_slice(self, body).map_err(failed)?;
        head.copy_from_slice(
            [
                *MAGIC,
                VERSION.to_le_bytes(),
                crc32fast::hash(body).to_le_bytes(),
            ]
            .as_flattened(),
        );
        Ok(bytes)
    }

    pub fn decode(bytes: &'a [u8]) -> Result<Self, Fault> {
        let split = bytes
            .split_at_checked(HEAD_BYTES)
            .filter(|_| bytes.starts_with(MAGIC));
        let (head, body) =
            split.ok_or_else(|| damaged("it does not start as a saved state does"))?;
        let word = |index: usize| u32::from_le_bytes(head.as_chunks().0[index]);
        if word(1) != VERSION {
            let message = format!(
                "the state has format version {}, but this release reads only version {VERSION}",
                word(1)
            );
            return Err(Fault::new(Code::InvalidData, message));
        }
        if word(2) != crc32fast::hash(body) {
            return Err(damaged(
                "its checksum is wrong, so it has been cut or altered",
            ));
        }
        // Before anything is made for them.
        let (nodes, _) = postcard::take_from_bytes::<usize>(body).map_err(damaged)?;
        if nodes > MAX_NODES {
            return Err(damaged(format_args!(
                "it lists {nodes} nodes, past the limit of {MAX_NODES}"
            )));
        }
        match postcard::take_from_bytes(body).map_err(damaged)? {
            (saved, []) => Ok(saved),
            _ => Err(damaged("it goes on after its end")),
        }
    }
}
