//! The bytes of a saved state. `docs/architecture.md` describes them. A released version must load for
//! ever, so change these types only together with `VERSION`, and keep a reader for the old ones.

use crate::saved::error::StateError;
use std::borrow::Cow;

use compute_nodes_runtime::{Code, Fault};
use serde::{Deserialize, Serialize};

const MAGIC: &[u8; 4] = b"CNST";
pub(super) const VERSION: u32 = 2;
/// The magic, the version and the checksum of the rest.
const HEAD_BYTES: usize = 12;
pub(super) const MAX_NODES: usize = 1 << 17;

#[derive(Serialize, Deserialize)]
pub struct Saved<'a> {
    /// By path from the pipeline.
    #[serde(borrow)]
    pub(super) nodes: Vec<(String, Entry<'a>)>,
    /// The buffers that held fewer elements than their scene gave them, by their place among `nodes`.
    /// Version 1 ends before this.
    pub(super) shrunk: Vec<u32>,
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

/// A member that is no struct, with a name such as `bag[0].kind`. Version 1 has an array of structs as one.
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
    StateError::Damaged(how.to_string()).into()
}

fn failed(error: postcard::Error) -> Fault {
    Fault::new(Code::CantCreate, error)
}

impl<'a> Saved<'a> {
    pub fn size(&self) -> Result<usize, Fault> {
        let measure = postcard::ser_flavors::Size::default();
        Ok(HEAD_BYTES
            + postcard::serialize_with_flavor::<_, _, usize>(self, measure).map_err(failed)?)
    }

    /// `bytes` are as many as [`Self::size`] says.
    pub fn encode(&self, bytes: &mut [u8]) -> Result<(), Fault> {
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
        Ok(())
    }

    pub(super) fn decode(bytes: &'a [u8]) -> Result<Self, Fault> {
        let split = bytes
            .split_at_checked(HEAD_BYTES)
            .filter(|_| bytes.starts_with(MAGIC));
        let (head, body) =
            split.ok_or_else(|| damaged("it does not start as a saved state does"))?;
        let word = |index: usize| u32::from_le_bytes(head.as_chunks().0[index]);
        if !(1..=VERSION).contains(&word(1)) {
            return Err(StateError::Newer(word(1)).into());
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
        let decoded = match word(1) {
            1 => postcard::take_from_bytes(body).map(|(nodes, rest)| {
                (
                    Self {
                        nodes,
                        shrunk: Vec::new(),
                    },
                    rest,
                )
            }),
            _ => postcard::take_from_bytes(body),
        };
        match decoded.map_err(damaged)? {
            (saved, []) => Ok(saved),
            _ => Err(damaged("it goes on after its end")),
        }
    }
}
