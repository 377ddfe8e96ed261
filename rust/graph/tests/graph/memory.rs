//! A runtime whose three lanes are plain memory and know one kernel beside the one that cuts a count.

use std::collections::HashMap;
use std::ops::{Deref, Range};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::thread::JoinHandle;

use compute_nodes_graph::Runner;
use compute_nodes_runtime::data::Data;
use compute_nodes_runtime::{
    Binding, BlockingExecutor, Bytecode, Claim, Count, Dispatch, Executable, Executor, Fault,
    Flush, FrameDriver, Job, Lane, Limits, Pattern, Piece, Place, Platform, Program, ResourceId,
    Runtime, Shader, ShouldStop, Stamp, StorageId, StorageSpec, Transfer, serve,
};
use parking_lot::{Condvar, Mutex};

use crate::tree::{Tree, bind, shader};

/// Only its interface matters: [`step`] stands in for its code.
const KERNEL: &str = "layout(local_size_x = 2) in;
struct Pair { uint a; uint b; };
layout(binding = 0, std430) readonly buffer Source { Pair source[]; };
layout(binding = 1, std430) buffer Target { Pair target[]; };
layout(push_constant) uniform Parameters { uint amount; };
void main() { target[gl_GlobalInvocationID.x].a += source[0].b + amount; }";

/// Uploading these bytes panics.
pub const POISON: &[u8] = b"poison";

pub type Pair = [u32; 2];

/// What one invocation makes of its element. The results are small, to serve as counts too.
pub fn step([a, b]: Pair, source: Option<&Pair>, amount: u32) -> Pair {
    let [c, d] = source.copied().unwrap_or_default();
    [(b + c + amount) % 13, (a * 3 + d) % 251]
}

/// Something that a test can keep from going on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Brake {
    /// A worker's dispatches.
    Lane(Lane),
    Compiler,
}

/// A place that panics once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trap {
    Compile,
    Slice,
    Dispatch,
    Sync,
}

/// What a test shares with the lanes' threads.
#[derive(Default)]
pub struct Controls {
    frame: Mutex<Option<Frame>>,
    /// The brakes that are on, and whether any thread has met one.
    brakes: Mutex<(Vec<Brake>, bool)>,
    brakes_changed: Condvar,
    /// The `amount` of each dispatch that has run.
    dispatched: Mutex<Vec<u32>>,
    pub trap: Mutex<Option<Trap>>,
    pub live_storages: AtomicUsize,
    /// Makes every allocation fail.
    pub is_full: AtomicBool,
}

impl Controls {
    fn pass_brake(&self, brake: Brake) {
        let mut brakes = self.brakes.lock();
        while brakes.0.contains(&brake) {
            brakes.1 = true;
            self.brakes_changed.notify_all();
            self.brakes_changed.wait(&mut brakes);
        }
    }

    fn pass_trap(&self, place: Trap) {
        let sprung = self.trap.lock().take_if(|trap| *trap == place);
        assert_eq!(sprung, None);
    }
}

struct Memory {
    lane: Lane,
    controls: Lanes,
    storages: HashMap<StorageId, Vec<u8>>,
    /// As on a device, downloads arrive only when the work is done.
    downloads: Vec<(Transfer, Vec<u8>)>,
}

impl Memory {
    fn new(lane: Lane, controls: Lanes) -> Self {
        Self {
            lane,
            controls,
            storages: HashMap::new(),
            downloads: Vec::new(),
        }
    }

    fn rows(&self, Place { storage, region }: Place) -> Vec<u8> {
        let row =
            |row| &self.storages[&storage][region.offset + row * region.stride..][..region.width];
        (0..region.count).flat_map(row).copied().collect()
    }

    fn pairs(&self, storage: StorageId) -> Vec<Pair> {
        self.storages[&storage]
            .chunks(8)
            .map(bytemuck::pod_read_unaligned)
            .collect()
    }
}

impl Executor for Memory {
    fn create(&mut self, storage: StorageId, spec: &StorageSpec) -> Result<(), Fault> {
        if self.controls.is_full.load(SeqCst) {
            return Err(compute_nodes_runtime::Cause::NoMemory(0).into());
        }
        // New memory on a device is not zero.
        assert!(
            self.storages
                .insert(storage, vec![0x0D; spec.size])
                .is_none()
        );
        self.controls.live_storages.fetch_add(1, SeqCst);
        Ok(())
    }

    fn release(&mut self, storage: StorageId) {
        self.storages.remove(&storage).unwrap();
        self.controls.live_storages.fetch_sub(1, SeqCst);
    }

    fn clear(
        &mut self,
        storage: StorageId,
        range: Range<usize>,
        pattern: Pattern,
    ) -> Result<(), Fault> {
        pattern.fill(&mut self.storages.get_mut(&storage).unwrap()[range]);
        Ok(())
    }

    fn upload(&mut self, Place { storage, region }: Place, rows: &[u8]) -> Result<(), Fault> {
        assert_eq!(rows.len(), region.size());
        assert_ne!(rows, POISON);
        let bytes = self.storages.get_mut(&storage).unwrap();
        for (index, row) in rows.chunks(region.width).enumerate() {
            bytes[region.offset + index * region.stride..][..region.width].copy_from_slice(row);
        }
        Ok(())
    }

    fn download(&mut self, from: Place, into: Transfer) -> Result<(), Fault> {
        self.downloads.push((into, self.rows(from)));
        Ok(())
    }

    fn copy(&mut self, from: Place, to: Place) -> Result<(), Fault> {
        assert_ne!(from.storage, to.storage);
        self.upload(to, &self.rows(from))
    }

    fn dispatch(&mut self, dispatch: &Dispatch, piece: &Piece, _: ShouldStop) -> Result<(), Fault> {
        self.controls.pass_brake(Brake::Lane(self.lane));
        self.controls.pass_trap(Trap::Dispatch);
        let [Binding::Storage(source), Binding::Storage(target), ..] = dispatch.bindings[..] else {
            panic!("the kernel starts with two buffers");
        };
        if self.storages[&target].len() == 4 {
            // Only a tally has one word. This is `overflow.glsl`, whose capacity comes first.
            let capacity: u32 = bytemuck::pod_read_unaligned(&dispatch.push_constants[..4]);
            let count = self.pairs(source)[0][0].min(capacity);
            self.storages.get_mut(&source).unwrap()[..4].copy_from_slice(&count.to_le_bytes());
            return Ok(());
        }
        let size = match piece.count {
            Count::Live(counter) => {
                self.pairs(counter)[0][0].min(dispatch.launch.geometry.capacity)
            }
            _ => piece.guard[0],
        };
        let amount = bytemuck::pod_read_unaligned(&dispatch.push_constants[..4]);
        self.controls.dispatched.lock().push(amount);
        let (mut source, mut pairs) = (self.pairs(source), self.pairs(target));
        source.truncate(dispatch.launch.port_bytes[0] as usize / 8);
        for index in piece.first[0] * 2..size.min((piece.first[0] + piece.groups[0]) * 2) {
            let index = index as usize;
            pairs[index] = step(pairs[index], source.get(index), amount);
        }
        self.storages
            .insert(target, bytemuck::cast_slice(&pairs).to_vec());
        Ok(())
    }

    fn timestamp(&mut self, stamp: Stamp) {
        stamp.set(None);
    }
}

impl BlockingExecutor for Memory {
    fn slice_seconds(&mut self) -> f64 {
        0.01
    }

    fn sync(&mut self) {
        self.controls.pass_trap(Trap::Sync);
        self.downloads
            .drain(..)
            .for_each(|(into, bytes)| into.fill(Ok(bytes)));
    }

    fn can_slice(&self, _: &Dispatch) -> bool {
        self.controls.pass_trap(Trap::Slice);
        true
    }
}

struct Frame {
    runtime: Arc<Runtime>,
    driver: FrameDriver<Memory>,
    recorded: u64,
}

#[derive(Clone, Default)]
pub struct Lanes(Arc<Controls>);

impl Deref for Lanes {
    type Target = Controls;

    fn deref(&self) -> &Controls {
        &self.0
    }
}

impl Platform for Lanes {
    fn run_frame(&self, flush: Flush) {
        let mut frame = self.frame.lock();
        let Some(frame) = frame.as_mut() else { return };
        frame.recorded = frame.driver.record(flush, 0).unwrap_or(frame.recorded);
        if flush == Flush::Drain {
            frame.driver.executor().sync();
            frame.runtime.complete(Lane::Frame, frame.recorded);
        }
    }

    fn spawn_worker(&self, lane: Lane, runtime: Arc<Runtime>) -> JoinHandle<()> {
        let memory = Memory::new(lane, self.clone());
        std::thread::spawn(move || drop(serve(&runtime, lane, || Ok(memory))))
    }

    fn compile(&self, _: &Program, _: &Bytecode) -> Result<Executable, Fault> {
        self.pass_brake(Brake::Compiler);
        self.pass_trap(Trap::Compile);
        Ok(Arc::new(()))
    }
}

pub struct Machine {
    pub lanes: Lanes,
    pub tree: Tree,
    kernel: Runner,
    claim: Claim,
}

static SHADER: LazyLock<Arc<Shader>> = LazyLock::new(|| shader(KERNEL));

impl Machine {
    pub fn start() -> Self {
        let limits = Limits {
            // Small, so that dispatches are split.
            max_groups: [3; 3],
            max_local_size: [64; 3],
            max_invocations: 64,
            max_shared_bytes: 0,
            max_uniform_bytes: 0,
            max_sets: 4,
            max_storage_buffers: 16,
            max_storage_images: 4,
            max_texture_size: 0,
            max_texture_size_3d: 0,
            max_texture_layers: 0,
            storage_formats: 0,
        };
        let lanes = Lanes::default();
        let runtime = Runtime::new(Lane::ALL.map(|_| Ok(limits)), Box::new(lanes.clone()));
        let driver = FrameDriver::new(runtime.clone(), Memory::new(Lane::Frame, lanes.clone()));
        *lanes.frame.lock() = Some(Frame {
            runtime: runtime.clone(),
            driver,
            recorded: 0,
        });
        let tree = Tree::new(runtime);
        let kernel = tree.add_kernel(None, "Kernel", &SHADER);
        Self {
            lanes,
            tree,
            kernel,
            claim: Claim::default(),
        }
    }

    pub fn raw_buffer(&self) -> ResourceId {
        self.tree.add_buffer(None, "Buffer", Data::Bytes(&[]))
    }

    /// Buffers of this many pairs.
    pub fn buffers_of<const N: usize>(&self, count: i64) -> [ResourceId; N] {
        std::array::from_fn(|_| {
            let (buffer, layout) = (self.raw_buffer(), &SHADER.signature.ports[1].layout);
            self.tree.runtime.change(|state| {
                state
                    .adopt(buffer, layout.as_ref().unwrap(), &self.claim)
                    .unwrap();
                state.set_count(buffer, count).unwrap();
                buffer
            })
        })
    }

    pub fn buffers<const N: usize>(&self) -> [ResourceId; N] {
        self.buffers_of(1)
    }

    pub fn try_dispatch(
        &self,
        lane: Lane,
        (source, age, target): (ResourceId, usize, ResourceId),
        amount: u32,
        priority: i32,
    ) -> Result<Arc<Job>, Fault> {
        bind(&self.kernel, "source", source, age);
        bind(&self.kernel, "target", target, 0);
        self.tree
            .set_parameter(&self.kernel, "amount", amount.into());
        self.kernel
            .stage
            .change_options(|options| options.lane = Some(lane));
        self.kernel.stage.set_priority(priority);
        self.tree.run(&self.kernel)
    }

    pub fn dispatch(
        &self,
        lane: Lane,
        (source, target): (ResourceId, ResourceId),
        amount: u32,
        priority: i32,
    ) -> Arc<Job> {
        self.try_dispatch(lane, (source, 0, target), amount, priority)
            .unwrap()
    }

    pub fn wait(&self, job: &Job) {
        self.tree.runtime.wait(job, true).unwrap();
    }

    pub fn dispatched(&self) -> Vec<u32> {
        self.lanes.dispatched.lock().clone()
    }

    pub fn hold(&self, brake: Brake) {
        self.lanes.brakes.lock().0.push(brake);
    }

    pub fn wait_until_braked(&self) {
        let mut brakes = self.lanes.brakes.lock();
        self.lanes
            .brakes_changed
            .wait_while(&mut brakes, |(_, is_met)| !*is_met);
    }

    pub fn release(&self, is_meant: impl Fn(&Brake) -> bool) {
        self.lanes.brakes.lock().0.retain(|brake| !is_meant(brake));
        self.lanes.brakes_changed.notify_all();
    }

    pub fn release_all(&self) {
        self.release(|_| true);
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.release_all();
        let frame = self.lanes.frame.lock().take();
        drop(frame);
    }
}
