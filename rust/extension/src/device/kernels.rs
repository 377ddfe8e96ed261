//! Records dispatches, and keeps what each kernel needs on the device.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use compute_nodes_runtime::{
    Binding, Bytecode, Compiled, Count, Dispatch, Fault, InstanceKey, Piece, StorageId,
};
use godot::prelude::*;
use smallvec::{SmallVec, smallvec};

use super::buffers::Buffers;
use super::foreign::RawSizes;
use super::gpu::{Gpu, Groups};
use super::own_buffers::OwnBuffers;
use super::plans::{Plans, Source};
use super::programs::Pipeline;
use super::sets::SetCache;
use super::snapshots::Snapshots;
use super::textures::Textures;
use super::uniforms::{Sources, create_sets, with_engine_textures};

/// The engine puts a barrier before each command that depends on another. Filling a buffer that the
/// last dispatch reads would cost one; with three copies in turn, they are filled
/// beside the two dispatches before.
const TURNS: usize = 3;

/// The kernels whose cached sets may hold each storage.
type Users = HashMap<StorageId, BTreeSet<InstanceKey>>;

#[derive(Default)]
pub struct Kernels {
    kernels: BTreeMap<InstanceKey, Kernel>,
    users: Users,
    pub plans: Plans,
    batch: u64,
}

struct Kernel {
    code: Arc<Bytecode>,
    pipeline: Pipeline,
    turns: SmallVec<[Turn; 1]>,
    turn: usize,
    last_batch: Option<u64>,
    used: BTreeSet<StorageId>,
    raw_sizes: RawSizes,
}

/// A copy of a kernel's own buffers, and the sets that hold them.
struct Turn {
    own: OwnBuffers,
    sets: SetCache,
}

impl Kernels {
    /// Says that what follows is unlikely to be submitted together with what came before.
    pub fn begin_batch(&mut self) {
        self.batch += 1;
    }

    #[inline]
    pub fn dispatch(
        &mut self,
        gpu: &mut Gpu,
        (buffers, snapshots): (&Buffers, &Snapshots),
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
        let is_same_batch = kernel.last_batch.replace(self.batch) == Some(self.batch);
        let measured = kernel.raw_sizes.port_bytes(gpu, &kernel.code, dispatch);
        let port_bytes = measured.as_ref().unwrap_or(&launch.port_bytes);
        let is_served =
            (kernel.turns[kernel.turn].own).serve(&kernel.code, dispatch, port_bytes, piece);
        if !is_served {
            kernel.take_turn(is_same_batch);
        }
        let Kernel {
            code,
            pipeline,
            used,
            ..
        } = kernel;
        let Turn { own, sets } = &mut kernel.turns[kernel.turn];
        if !is_served {
            own.fill_blocks(gpu, code, buffers, dispatch)?;
            own.fill_hidden(gpu, code, launch, port_bytes, piece)?;
        }
        let groups = match piece.count {
            Count::Fixed => Groups::Direct(piece.groups),
            Count::Live(storage) | Count::Indirect(storage, _) => {
                let buffer = buffers[storage].rid;
                let source = Source {
                    storage,
                    buffer,
                    is_shared: !snapshots.is_guarded(buffer),
                };
                own.follow_count(gpu, (&mut self.plans, source), launch, piece)?
            }
        };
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
            let mut sources = Sources {
                buffers,
                textures,
                own: &|port| own.at_port(port),
                hidden: own.hidden(code),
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
        self.plans.release(gpu, storage);
        for instance in self.users.remove(&storage).unwrap_or_default() {
            if let Some(kernel) = self.kernels.get_mut(&instance) {
                kernel.used.remove(&storage);
                for turn in &mut kernel.turns {
                    turn.sets.forget(gpu, storage);
                }
            }
        }
    }

    pub fn release(&mut self, gpu: &mut Gpu, instance: InstanceKey) {
        let Some(kernel) = self.kernels.remove(&instance) else {
            return;
        };
        for storage in kernel.used {
            self.users.entry(storage).or_default().remove(&instance);
        }
        for mut turn in kernel.turns {
            turn.sets.free_all(gpu);
            turn.own.free(gpu);
        }
    }

    pub fn free_all(&mut self, gpu: &mut Gpu) {
        self.plans.free_all(gpu);
        while let Some(instance) = self.kernels.keys().next().copied() {
            self.release(gpu, instance);
        }
    }
}

impl Kernel {
    fn new(compiled: &Compiled) -> Self {
        Self {
            code: compiled.code.clone(),
            pipeline: Pipeline::of(&compiled.executable),
            turns: smallvec![Turn::new(&compiled.code)],
            turn: 0,
            last_batch: None,
            used: BTreeSet::new(),
            raw_sizes: RawSizes::default(),
        }
    }

    /// Moves on to buffers that the batch's last dispatches of this kernel do not read.
    fn take_turn(&mut self, is_same_batch: bool) {
        self.turn = if is_same_batch {
            (self.turn + 1) % TURNS
        } else {
            0
        };
        if self.turn == self.turns.len() {
            self.turns.push(Turn::new(&self.code));
        }
    }
}

impl Turn {
    fn new(code: &Bytecode) -> Self {
        Self {
            own: OwnBuffers::new(code),
            sets: SetCache::default(),
        }
    }
}
