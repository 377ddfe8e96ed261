//! The small buffers that a kernel needs beside its user's: its parameters and its sizes.

use std::sync::Arc;

use compute_nodes_runtime::{
    Binding, Bytecode, Bytes, Count, Dispatch, Fault, Launch, MOST_IDLE_GROUPS, Piece, StorageId,
    volume,
};
use compute_nodes_shader::PortKind;
use godot::prelude::*;

use super::buffers::Buffers;
use super::gpu::{Allocation, BufferKind, Gpu, Groups};
use super::plans::{PIECE_BYTES, Plans, Source};

/// Where the hidden block takes a live count.
const ALIVE_OFFSET: usize = 12;

#[derive(Default)]
pub struct OwnBuffers {
    /// The ports that may need one.
    blocks: Vec<Block>,
    /// What a rewritten shader reads its sizes from, and what was last written there.
    hidden: Option<Allocation>,
    piece: Option<Piece>,
    port_bytes: Arc<[u32]>,
}

/// Holds a port's parameters, or a copy of the storage at a uniform port, since the engine does
/// not take a storage buffer there.
struct Block {
    port: usize,
    is_uniform: bool,
    buffer: Option<Allocation>,
    /// The parameter blocks that the buffer was last filled from.
    filled_from: Option<Bytes>,
}

enum Filling<'a> {
    Parameters(&'a [u8]),
    Copy(StorageId),
}

impl Block {
    /// What the buffer lacks for a dispatch.
    #[inline]
    fn lacks<'a>(&self, code: &Bytecode, dispatch: &'a Dispatch) -> Option<Filling<'a>> {
        let info = &code.signature.ports[self.port];
        match (
            dispatch.bindings[info.slot],
            &info.parameter_block,
            &dispatch.blocks,
        ) {
            (Binding::Parameters, Some(range), Some(all)) => {
                let bytes = &all[range.clone()];
                let is_same =
                    |last: &Bytes| Arc::ptr_eq(last, all) || last[range.clone()] == *bytes;
                (!self.filled_from.as_ref().is_some_and(is_same))
                    .then_some(Filling::Parameters(bytes))
            }
            (Binding::Storage(storage), ..) if self.is_uniform => Some(Filling::Copy(storage)),
            _ => None,
        }
    }
}

/// The buffer in `slot`, made on first use.
fn lazily(
    slot: &mut Option<Allocation>,
    gpu: &mut Gpu,
    kind: BufferKind,
    size: usize,
    label: &str,
) -> Result<Rid, Fault> {
    match slot {
        Some(buffer) => Ok(buffer.rid),
        None => Ok(slot.insert(gpu.allocate(kind, size, label)?).rid),
    }
}

impl OwnBuffers {
    pub fn new(code: &Bytecode) -> Self {
        let ports = code.signature.ports.iter().enumerate();
        let blocks = ports.filter_map(|(port, info)| {
            let is_uniform = matches!(info.port.kind, PortKind::UniformBuffer(_));
            let block = Block {
                port,
                is_uniform,
                buffer: None,
                filled_from: None,
            };
            (is_uniform || info.parameter_block.is_some()).then_some(block)
        });
        Self {
            blocks: blocks.collect(),
            ..Self::default()
        }
    }

    pub fn at_port(&self, port: usize) -> Rid {
        let block = self.blocks.iter().find(|block| block.port == port);
        block
            .and_then(|block| block.buffer)
            .map_or(Rid::Invalid, |buffer| buffer.rid)
    }

    /// The hidden block's set, binding and buffer.
    pub fn hidden(&self, code: &Bytecode) -> Option<(u32, u32, Rid)> {
        let rewritten = code.rewritten().ok()?;
        Some((rewritten.set, rewritten.binding, self.hidden?.rid))
    }

    /// Whether they hold what the piece needs already.
    #[inline]
    pub fn serve(
        &self,
        code: &Bytecode,
        dispatch: &Dispatch,
        port_bytes: &Arc<[u32]>,
        piece: &Piece,
    ) -> bool {
        piece.count == Count::Fixed
            && (self.has_sizes(port_bytes, piece) || code.rewritten().is_err())
            && self
                .blocks
                .iter()
                .all(|block| block.lacks(code, dispatch).is_none())
    }

    #[inline]
    fn has_sizes(&self, port_bytes: &Arc<[u32]>, piece: &Piece) -> bool {
        self.piece.as_ref() == Some(piece)
            && self.port_bytes == *port_bytes
            && self.hidden.is_some()
    }

    pub fn fill_blocks(
        &mut self,
        gpu: &mut Gpu,
        code: &Bytecode,
        buffers: &Buffers,
        dispatch: &Dispatch,
    ) -> Result<(), Fault> {
        for block in &mut self.blocks {
            let Some(filling) = block.lacks(code, dispatch) else {
                continue;
            };
            let kind = match block.is_uniform {
                true => BufferKind::Uniform,
                false => BufferKind::Storage,
            };
            let layout = &code.signature.ports[block.port].layout;
            let size = layout.as_ref().map_or(0, |layout| layout.least_size());
            let buffer = lazily(&mut block.buffer, gpu, kind, size, &dispatch.launch.label)?;
            block.filled_from = None;
            match filling {
                Filling::Parameters(bytes) => {
                    gpu.update(buffer, 0, bytes)?;
                    block.filled_from.clone_from(&dispatch.blocks);
                }
                Filling::Copy(storage) => gpu.copy((buffers[storage].rid, 0), (buffer, 0), size)?,
            }
        }
        Ok(())
    }

    pub fn fill_hidden(
        &mut self,
        gpu: &mut Gpu,
        code: &Bytecode,
        launch: &Launch,
        port_bytes: &Arc<[u32]>,
        piece: &Piece,
    ) -> Result<(), Fault> {
        let (Ok(rewritten), false) = (code.rewritten(), self.has_sizes(port_bytes, piece)) else {
            return Ok(());
        };
        let buffer = lazily(
            &mut self.hidden,
            gpu,
            BufferKind::Uniform,
            rewritten.block_size(),
            &launch.label,
        )?;
        let vectors = [piece.guard, piece.first, piece.total]
            .into_iter()
            .flat_map(|[x, y, z]| [x, y, z, u32::MAX]);
        let lengths = rewritten
            .lengths
            .iter()
            .map(|&port| code.length(port, port_bytes[port]));
        let words: smallvec::SmallVec<[u32; 16]> = vectors.chain(lengths).collect();
        gpu.update(buffer, 0, bytemuck::cast_slice(&words))?;
        self.piece = Some(*piece);
        self.port_bytes.clone_from(port_bytes);
        Ok(())
    }

    /// Cuts a piece to a count that only the device knows.
    pub fn follow_count(
        &mut self,
        gpu: &mut Gpu,
        (plans, source): (&mut Plans, Source),
        launch: &Launch,
        piece: &Piece,
    ) -> Result<Groups, Fault> {
        let code = &launch.compiled()?.code;
        let guard_suffices = matches!(piece.count, Count::Live(_))
            && piece.guard[0] != u32::MAX
            && launch.instance.program.has_guard
            && volume(piece.total) <= MOST_IDLE_GROUPS
            && !code.interface().reads_group_count
            && code.rewritten().is_ok_and(|it| it.guarded);
        if let Some(hidden) = self.hidden.filter(|_| guard_suffices) {
            gpu.copy((source.buffer, 0), (hidden.rid, ALIVE_OFFSET), 4)?;
            return Ok(Groups::Direct(piece.groups));
        }
        let plan = plans.get(gpu, source, launch, piece)?;
        if let Some(hidden) = self.hidden {
            gpu.copy((plan, 0), (hidden.rid, 0), PIECE_BYTES)?;
        }
        Ok(Groups::Indirect(plan, PIECE_BYTES as u32))
    }

    pub fn free(self, gpu: &mut Gpu) {
        let blocks = self.blocks.iter().map(|block| block.buffer);
        let all = blocks.chain([self.hidden]).flatten();
        all.for_each(|buffer| gpu.free(buffer));
    }
}
