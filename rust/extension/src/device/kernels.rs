//! Records dispatches, and keeps what each kernel needs on the device.

use std::collections::HashMap;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use compute_nodes_runtime::{
    Binding, Bytecode, Bytes, Compiled, Count, Dispatch, Fault, Helper, InstanceKey, Launch, Piece,
    StorageId,
};
use compute_nodes_shader::PortKind;
use godot::prelude::*;

use super::buffers::Buffers;
use super::gpu::{Allocation, BufferKind, Gpu, Groups};
use super::programs::Pipeline;
use super::sets::SetCache;
use super::textures::Textures;
use super::uniforms::{Sources, create_sets, with_engine_textures};

/// The guard, the first group and the group count, which start the hidden block and the plan.
const PIECE_BYTES: usize = 48;
const PLAN_BYTES: usize = 64;

/// The kernels whose cached sets may hold each storage.
type Users = HashMap<StorageId, BTreeSet<InstanceKey>>;

#[derive(Default)]
pub struct Kernels {
    kernels: BTreeMap<InstanceKey, Kernel>,
    users: Users,
}

struct Kernel {
    code: Arc<Bytecode>,
    pipeline: Pipeline,
    /// The ports that may need a buffer of the kernel's own.
    blocks: Vec<Block>,
    /// What a rewritten shader reads its sizes from, and what was last written there.
    hidden: Option<Allocation>,
    piece: Option<Piece>,
    port_bytes: Arc<[u32]>,
    /// Where the count kernel leaves the size of a live or indirect dispatch.
    plan: Option<Allocation>,
    plan_sets: SetCache,
    sets: SetCache,
    used: BTreeSet<StorageId>,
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

impl Kernels {
    #[inline]
    pub fn dispatch(
        &mut self,
        gpu: &mut Gpu,
        buffers: &Buffers,
        textures: &mut Textures,
        dispatch: &Dispatch,
        piece: &Piece,
    ) -> Result<(), Fault> {
        let launch = &dispatch.launch;
        let id = launch.instance.key;
        let kernel = match self.kernels.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Kernel::new(launch.compiled()?)),
        };
        let mut note_user = |used: &mut BTreeSet<StorageId>, storage| {
            used.insert(storage);
            self.users.entry(storage).or_default().insert(id);
        };
        kernel.fill_blocks(gpu, buffers, dispatch)?;
        kernel.fill_hidden(gpu, launch, piece)?;
        let groups = match piece.count {
            Count::Fixed => Groups::Direct(piece.groups),
            Count::Live(source) | Count::Indirect(source, _) => {
                note_user(&mut kernel.used, source);
                kernel.plan_on_device(gpu, (source, buffers[source].rid), launch, piece)?
            }
        };
        let Kernel {
            code,
            pipeline,
            blocks,
            hidden,
            sets,
            used,
            ..
        } = kernel;
        let looked_up;
        let mut bindings = &dispatch.bindings[..];
        if bindings
            .iter()
            .any(|binding| matches!(binding, Binding::EngineTexture(..)))
        {
            looked_up = with_engine_textures(bindings);
            bindings = &looked_up;
        }
        let sets = sets.get(gpu, bindings, |gpu, sets| {
            bindings
                .iter()
                .filter_map(Binding::storage)
                .for_each(|storage| note_user(used, storage));
            let own = |port| {
                let block = blocks.iter().find(|block| block.port == port);
                block
                    .and_then(|block| block.buffer)
                    .map_or(Rid::Invalid, |buffer| buffer.rid)
            };
            let hidden = code
                .rewritten()
                .ok()
                .zip(*hidden)
                .map(|(code, buffer)| (code.set, code.binding, buffer.rid));
            let mut sources = Sources {
                buffers,
                textures,
                own: &own,
                hidden,
            };
            create_sets(gpu, &mut sources, &code.signature, bindings, pipeline, sets)
        })?;
        if !gpu.wants_labels {
            return gpu.dispatch(pipeline, sets, &dispatch.push_constants, groups);
        }
        gpu.rd
            .draw_command_begin_label(&*launch.label, Color::WHITE);
        let recorded = gpu.dispatch(pipeline, sets, &dispatch.push_constants, groups);
        gpu.rd.draw_command_end_label();
        recorded
    }

    pub fn forget_storage(&mut self, gpu: &mut Gpu, storage: StorageId) {
        for instance in self.users.remove(&storage).unwrap_or_default() {
            if let Some(kernel) = self.kernels.get_mut(&instance) {
                kernel.used.remove(&storage);
                kernel.sets.forget(gpu, storage);
                kernel.plan_sets.forget(gpu, storage);
            }
        }
    }

    pub fn release(&mut self, gpu: &mut Gpu, instance: InstanceKey) {
        let Some(mut kernel) = self.kernels.remove(&instance) else {
            return;
        };
        for storage in kernel.used {
            self.users.entry(storage).or_default().remove(&instance);
        }
        kernel.sets.free_all(gpu);
        kernel.plan_sets.free_all(gpu);
        let blocks = kernel.blocks.iter().map(|block| block.buffer);
        blocks
            .chain([kernel.hidden, kernel.plan])
            .flatten()
            .for_each(|buffer| gpu.free(buffer));
    }

    pub fn free_all(&mut self, gpu: &mut Gpu) {
        while let Some(instance) = self.kernels.keys().next().copied() {
            self.release(gpu, instance);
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

impl Kernel {
    fn new(compiled: &Compiled) -> Self {
        let (code, pipeline) = (compiled.code.clone(), Pipeline::of(&compiled.executable));
        let ports = code
            .interface()
            .ports
            .iter()
            .zip(&code.signature.ports)
            .enumerate();
        let blocks = ports.filter_map(|(index, (port, info))| {
            let is_uniform = matches!(port.kind, PortKind::UniformBuffer(_));
            let block = Block {
                port: index,
                is_uniform,
                buffer: None,
                filled_from: None,
            };
            (is_uniform || info.parameter_block.is_some()).then_some(block)
        });
        Self {
            blocks: blocks.collect(),
            code,
            pipeline,
            hidden: None,
            piece: None,
            port_bytes: Arc::default(),
            plan: None,
            plan_sets: SetCache::default(),
            sets: SetCache::default(),
            used: BTreeSet::new(),
        }
    }

    #[inline]
    fn fill_blocks(
        &mut self,
        gpu: &mut Gpu,
        buffers: &Buffers,
        dispatch: &Dispatch,
    ) -> Result<(), Fault> {
        for block in &mut self.blocks {
            let info = &self.code.signature.ports[block.port];
            let kind = if block.is_uniform {
                BufferKind::Uniform
            } else {
                BufferKind::Storage
            };
            let size = info.layout.as_ref().map_or(0, |layout| layout.least_size());
            let label = &dispatch.launch.label;
            match (
                dispatch.bindings[info.slot],
                &info.parameter_block,
                &dispatch.blocks,
            ) {
                (Binding::Parameters, Some(range), Some(all)) => {
                    let bytes = &all[range.clone()];
                    let last = block.filled_from.as_ref();
                    if !last
                        .is_some_and(|last| Arc::ptr_eq(last, all) || last[range.clone()] == *bytes)
                    {
                        let buffer = lazily(&mut block.buffer, gpu, kind, size, label)?;
                        gpu.update(buffer, 0, bytes)?;
                        block.filled_from = Some(all.clone());
                    }
                }
                (Binding::Storage(storage), ..) if block.is_uniform => {
                    let buffer = lazily(&mut block.buffer, gpu, kind, size, label)?;
                    block.filled_from = None;
                    gpu.copy((buffers[storage].rid, 0), (buffer, 0), size)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    #[inline]
    fn fill_hidden(&mut self, gpu: &mut Gpu, launch: &Launch, piece: &Piece) -> Result<(), Fault> {
        let knows_piece = piece.count != Count::Fixed || self.piece.as_ref() == Some(piece);
        if knows_piece && self.port_bytes == launch.port_bytes && self.hidden.is_some() {
            return Ok(());
        }
        let Ok(rewritten) = self.code.rewritten() else {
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
            .flat_map(|[x, y, z]| [x, y, z, 0]);
        let lengths = rewritten
            .lengths
            .iter()
            .map(|&port| self.code.length(port, launch.port_bytes[port]));
        let words: smallvec::SmallVec<[u32; 16]> = vectors.chain(lengths).collect();
        gpu.update(buffer, 0, bytemuck::cast_slice(&words))?;
        self.piece = Some(*piece);
        self.port_bytes.clone_from(&launch.port_bytes);
        Ok(())
    }

    /// Has the count kernel work out this piece from a count that only the device knows.
    fn plan_on_device(
        &mut self,
        gpu: &mut Gpu,
        source: (StorageId, Rid),
        launch: &Launch,
        piece: &Piece,
    ) -> Result<Groups, Fault> {
        let plan = lazily(
            &mut self.plan,
            gpu,
            BufferKind::Indirect,
            PLAN_BYTES,
            &launch.label,
        )?;
        let sets = self
            .plan_sets
            .get(gpu, &[Binding::Storage(source.0)], |gpu, sets| {
                sets.push((0, gpu.create_helper_set(Helper::Count, [source.1, plan])?));
                Ok(false)
            })?;
        let (index, local_size) = match piece.count {
            Count::Indirect(_, offset) => (offset / 4, 0),
            _ => (0, self.code.interface().local_size[0]),
        };
        let ([x, y, z], [width, height, depth]) = (piece.first, piece.groups);
        let is_guarded = u32::from(piece.guard[0] != u32::MAX);
        let arguments = [
            x,
            y,
            z,
            index,
            width,
            height,
            depth,
            local_size,
            launch.geometry.capacity,
            is_guarded,
        ];
        gpu.run_helper(Helper::Count, sets[0].1, &arguments, 1)?;
        if let Some(hidden) = self.hidden {
            self.piece = None;
            gpu.copy((plan, 0), (hidden.rid, 0), PIECE_BYTES)?;
        }
        Ok(Groups::Indirect(plan, PIECE_BYTES as u32))
    }
}
