//! A runtime whose three lanes are plain memory and know one kernel.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use compute_nodes_runtime::{
    Binding, BlockingExecutor, Code, Count, Dispatch, Driver, Executor, Fault, Lane, Limits, Piece,
    Place, Platform, ProgramId, Runtime, Stamp, StorageId, StorageSpec, Transfer, serve,
};

/// Only its interface matters: [`step`] stands in for its code.
pub const KERNEL: &str = "#version 450
layout(local_size_x = 2) in;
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

#[derive(Default)]
pub struct Memory {
    storages: HashMap<StorageId, Vec<u8>>,
    /// As on a device, downloads arrive only when the work is done.
    downloads: Vec<(Transfer, Vec<u8>)>,
    live_storages: Arc<AtomicUsize>,
    is_full: Arc<AtomicBool>,
}

impl Memory {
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
        if self.is_full.load(SeqCst) {
            return Err(Fault::new(Code::OutOfMemory, "full"));
        }
        // New memory on a device is not zero.
        assert!(
            self.storages
                .insert(storage, vec![0x0D; spec.size])
                .is_none()
        );
        self.live_storages.fetch_add(1, SeqCst);
        Ok(())
    }

    fn release(&mut self, storage: StorageId) {
        self.storages.remove(&storage).unwrap();
        self.live_storages.fetch_sub(1, SeqCst);
    }

    fn release_program(&mut self, _: ProgramId) {}

    fn clear(&mut self, storage: StorageId) -> Result<(), Fault> {
        self.storages.get_mut(&storage).unwrap().fill(0);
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

    fn dispatch(&mut self, dispatch: &Dispatch, piece: &Piece) -> Result<(), Fault> {
        let [Binding::Storage(source), Binding::Storage(target)] = dispatch.bindings[..] else {
            panic!("the kernel has two buffers");
        };
        let size = match piece.count {
            Count::Live(counter) => self.pairs(counter)[0][0].min(dispatch.launch.capacity),
            _ => piece.guard[0],
        };
        let amount = bytemuck::pod_read_unaligned(&dispatch.push_constants[..4]);
        let (source, mut pairs) = (self.pairs(source), self.pairs(target));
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
    fn sync(&mut self) {
        self.downloads
            .drain(..)
            .for_each(|(into, bytes)| into.fill(Ok(bytes)));
    }

    fn can_slice(&self, _: &Dispatch) -> bool {
        true
    }
}

struct Frame {
    runtime: Arc<Runtime>,
    driver: Driver<Memory>,
    recorded: u64,
}

#[derive(Clone, Default)]
pub struct Machine {
    frame: Arc<Mutex<Option<Frame>>>,
    live_storages: Arc<AtomicUsize>,
    /// Makes every allocation fail.
    pub is_full: Arc<AtomicBool>,
}

impl Machine {
    pub fn start(&self) -> Arc<Runtime> {
        let limits = Limits {
            // Small, so that dispatches are split.
            max_groups: [3; 3],
            max_local_size: [64; 3],
            max_invocations: 64,
            max_shared_bytes: 0,
            max_uniform_bytes: 0,
            max_sets: 4,
            max_texture_size: 0,
            max_texture_size_3d: 0,
            max_texture_layers: 0,
            storage_formats: 0,
        };
        let runtime = Runtime::new(Lane::ALL.map(|_| Ok(limits)), Box::new(self.clone()));
        let driver = Driver::new(runtime.clone(), self.memory());
        *self.frame.lock().unwrap() = Some(Frame {
            runtime: runtime.clone(),
            driver,
            recorded: 0,
        });
        runtime
    }

    pub fn stop(&self) {
        let frame = self.frame.lock().unwrap().take();
        frame.inspect(|frame| frame.runtime.stop());
    }

    pub fn live_storages(&self) -> usize {
        self.live_storages.load(SeqCst)
    }

    fn memory(&self) -> Memory {
        Memory {
            live_storages: self.live_storages.clone(),
            is_full: self.is_full.clone(),
            ..Memory::default()
        }
    }
}

impl Platform for Machine {
    fn run_frame(&self, drain: bool) {
        let mut frame = self.frame.lock().unwrap();
        let frame = frame.as_mut().unwrap();
        frame.recorded = frame.driver.record_frame().unwrap_or(frame.recorded);
        if drain {
            frame.driver.executor.sync();
            frame.runtime.complete(Lane::Frame, frame.recorded);
        }
    }

    fn spawn_worker(&self, lane: Lane, runtime: Arc<Runtime>) -> JoinHandle<()> {
        let memory = self.memory();
        std::thread::spawn(move || drop(serve(&runtime, lane, memory)))
    }
}
