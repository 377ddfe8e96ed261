//! Reads of any size.
//!
//! The engine returns garbage, with no error, once a frame's reads overflow its staging pool.
//! So only part of the pool is ever in use, and a read that does not fit comes in pieces, from
//! a copy made at its place in the command stream.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::{Cause, Fault, Lane, TextureKind, TextureShape, Transfer};
use godot::classes::ProjectSettings;
use godot::prelude::*;
use parking_lot::Mutex;

use super::gpu::{Allocation, BufferKind, Gpu, checked};
use super::receipts::Receipts;
use super::runtime;
use super::textures::{self, Corner, Texture};

const COPY_LABEL: &str = "Compute Nodes read";
/// The engine's `texture_download_region_size_px`, unless a project changes it.
const SQUARE: u32 = 64;

pub struct Downloads {
    /// Half the pool; the engine and scripts read through it too.
    budget: usize,
    in_flight: Arc<AtomicUsize>,
    backlog: VecDeque<Waiting>,
    pub receipts: Receipts,
}

struct Waiting {
    part: Part,
    /// The copy that the part is read from, if it is the last to need it.
    copy: Option<Allocation>,
    assembly: Arc<Assembly>,
}

/// What one request reads.
enum Part {
    Bytes(Rid, Range<usize>),
    /// A texture's layer, and what that takes of the pool.
    Layer(Rid, u32, usize),
}

impl Part {
    /// What it takes of the pool, which aligns each request, and leaves the ends of its blocks unused.
    fn cost(&self) -> usize {
        match self {
            Self::Bytes(_, range) => range.len() + 32,
            Self::Layer(.., size) => size + size / 2 + 4096,
        }
    }
}

/// What a box of texels takes of the pool. The engine reads each slice in squares. Direct3D 12 pads
/// a square's rows to 256 bytes, and any driver may align its start.
fn staged_bytes([width, height, depth]: [u32; 3], texel_bytes: usize) -> usize {
    let square = |columns: u32, rows: u32| {
        let row = (columns as usize * texel_bytes).next_multiple_of(256);
        (row * rows as usize).max(SQUARE as usize * 256)
    };
    let squares = width.div_ceil(SQUARE) as usize * height.div_ceil(SQUARE) as usize;
    squares * depth as usize * square(width.min(SQUARE), height.min(SQUARE))
}

/// Takes a read's bytes when they have all arrived.
type Delivery = Box<dyn FnOnce(Result<Vec<u8>, Fault>) + Send>;

fn delivery_to(into: Transfer) -> Delivery {
    Box::new(move |bytes| into.fill(bytes))
}

/// Collects a read's pieces, which arrive in order.
struct Assembly {
    bytes: Mutex<Vec<u8>>,
    size: usize,
    delivery: Mutex<Option<Delivery>>,
}

impl Assembly {
    /// It puts `more` bytes after these.
    fn new(mut bytes: Vec<u8>, more: usize, delivery: Delivery) -> Result<Arc<Self>, Fault> {
        bytes
            .try_reserve_exact(more)
            .map_err(|_| Fault::from(Cause::NoMemory(more)))?;
        Ok(Arc::new(Self {
            size: bytes.len() + more,
            bytes: Mutex::new(bytes),
            delivery: Mutex::new(Some(delivery)),
        }))
    }

    /// Says whether it was the last piece.
    fn add(&self, piece: &[u8]) -> bool {
        let mut bytes = self.bytes.lock();
        bytes.extend_from_slice(piece);
        bytes.len() == self.size
    }

    /// Takes a piece's receipt.
    fn on_checked(&self, check: Result<(), Fault>, is_last: bool) {
        if is_last || check.is_err() {
            let bytes = std::mem::take(&mut *self.bytes.lock());
            self.deliver(check.map(|()| bytes));
        }
    }

    fn deliver(&self, outcome: Result<Vec<u8>, Fault>) {
        if let Some(delivery) = self.delivery.lock().take() {
            delivery(outcome);
        }
    }
}

impl Downloads {
    pub fn new(gpu: &mut Gpu) -> Self {
        let setting = "rendering/rendering_device/staging_buffer/max_size_mb";
        let megabytes = ProjectSettings::singleton().get_setting_with_override(setting);
        Self {
            budget: (megabytes.try_to::<u32>().unwrap_or(1).clamp(1, 128) as usize) << 19,
            in_flight: Arc::default(),
            backlog: VecDeque::new(),
            receipts: Receipts::new(gpu),
        }
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    fn fits(&self, cost: usize) -> bool {
        cost <= self.budget / 2 && self.in_flight.load(Relaxed) + cost <= self.budget
    }

    pub fn start(
        &mut self,
        gpu: &mut Gpu,
        buffer: Rid,
        range: Range<usize>,
        into: Transfer,
    ) -> Result<(), Fault> {
        self.start_then(gpu, buffer, range, Vec::new(), delivery_to(into))
    }

    /// Delivers `head` with the bytes of the range after it.
    pub fn start_then(
        &mut self,
        gpu: &mut Gpu,
        mut buffer: Rid,
        mut range: Range<usize>,
        head: Vec<u8>,
        delivery: Delivery,
    ) -> Result<(), Fault> {
        let size = range.len();
        let assembly = Assembly::new(head, size, delivery)?;
        let whole = Part::Bytes(buffer, range.clone());
        if self.fits(whole.cost()) {
            return self.request(gpu, whole, assembly);
        }
        // A local device finishes the read before its next command, so it needs no copy.
        let mut copy = None;
        if !gpu.is_local() {
            let allocation = gpu.allocate(BufferKind::Storage, size, COPY_LABEL)?;
            gpu.copy((buffer, range.start), (allocation.rid, 0), size)
                .inspect_err(|_| gpu.free(allocation))?;
            (buffer, range, copy) = (allocation.rid, 0..size, Some(allocation));
        }
        for start in range.clone().step_by(self.budget / 4) {
            let end = range.end.min(start + self.budget / 4);
            let (part, copy) = (
                Part::Bytes(buffer, start..end),
                copy.filter(|_| end == range.end),
            );
            self.backlog.push_back(Waiting {
                part,
                copy,
                assembly: assembly.clone(),
            });
        }
        Ok(())
    }

    /// The engine reads only whole layers, each with all its levels. So a big texture, or one with
    /// mipmaps, is cut into smaller ones.
    pub fn start_texture(
        &mut self,
        gpu: &mut Gpu,
        texture: &Texture,
        into: Transfer,
    ) -> Result<(), Fault> {
        let (shape, layers) = (texture.shape, texture.shape.layers());
        let assembly = Assembly::new(Vec::new(), shape.bytes(), delivery_to(into))?;
        let staged = staged_bytes(shape.size, shape.format.size()) / layers as usize;
        let layer = |index| Part::Layer(texture.rid, index, staged);
        if shape.levels == 1 && self.fits(layer(0).cost() * layers as usize) {
            return (0..layers)
                .try_for_each(|index| self.request(gpu, layer(index), assembly.clone()));
        }
        (0..shape.levels).try_for_each(|level| self.cut_into_strips(gpu, texture, level, &assembly))
    }

    fn cut_into_strips(
        &mut self,
        gpu: &mut Gpu,
        texture: &Texture,
        level: u32,
        assembly: &Arc<Assembly>,
    ) -> Result<(), Fault> {
        let shape = texture.shape.level(level);
        let [width, height, depth] = shape.size;
        let staged = |size| staged_bytes(size, shape.format.size());
        let how_many = |size| (self.budget / 4 / staged(size)).max(1) as u32;
        let rows = how_many([width, SQUARE, 1]) * SQUARE;
        let is_whole_slices = shape.kind == TextureKind::Volume && rows >= height;
        let slices = if is_whole_slices {
            how_many([width, height, 1])
        } else {
            1
        };
        for z in (0..depth).step_by(slices as usize) {
            for y in (0..height).step_by(rows as usize) {
                let size = [width, rows.min(height - y), slices.min(depth - z)];
                let strip = TextureShape { size, ..shape };
                let copy = textures::allocate(gpu, &strip, COPY_LABEL)?;
                textures::copy(
                    gpu,
                    texture.corner(level, y, z),
                    Corner::first_of(copy.rid),
                    size,
                )
                .inspect_err(|_| gpu.free(copy))?;
                let part = Part::Layer(copy.rid, 0, staged(size));
                self.backlog.push_back(Waiting {
                    part,
                    copy: Some(copy),
                    assembly: assembly.clone(),
                });
            }
        }
        Ok(())
    }

    /// Requests as much of the backlog as leaves room for small reads; says whether it did any.
    pub fn advance(&mut self, gpu: &mut Gpu) -> bool {
        let before = self.backlog.len();
        while self.in_flight.load(Relaxed) <= self.budget / 4
            && let Some(Waiting {
                part,
                copy,
                assembly,
            }) = self.backlog.pop_front()
        {
            if let Err(fault) = self.request(gpu, part, assembly.clone()) {
                assembly.deliver(Err(fault));
            }
            // The engine keeps it until the read is done.
            copy.into_iter().for_each(|copy| gpu.free(copy));
        }
        self.backlog.len() < before
    }

    fn request(&mut self, gpu: &mut Gpu, part: Part, assembly: Arc<Assembly>) -> Result<(), Fault> {
        let (in_flight, cost) = (self.in_flight.clone(), part.cost());
        let (pending, lane) = (self.receipts.pending.clone(), gpu.lane);
        let is_texture = matches!(part, Part::Layer(..));
        let arrived = Callable::from_sync_fn("ComputeNodes.arrived", move |arguments| {
            in_flight.fetch_sub(cost, Relaxed);
            let is_last = assembly.add(arguments[0].to::<PackedByteArray>().as_slice());
            if !is_texture {
                let assembly = assembly.clone();
                return pending.hold(Box::new(move |check| assembly.on_checked(check, is_last)));
            }
            // A texture's callback comes after the receipt, so it reports for itself.
            assembly.on_checked(pending.last_check(), is_last);
            if lane == Lane::Frame {
                runtime().complete(lane, 0);
            }
        });
        let error = match part {
            Part::Bytes(buffer, range) => {
                let request = gpu.rd.buffer_get_data_async_ex(buffer, &arrived);
                request
                    .offset_bytes(range.start as u32)
                    .size_bytes(range.len() as u32)
                    .done()
            }
            Part::Layer(texture, layer, _) => {
                gpu.rd.texture_get_data_async(texture, layer, &arrived)
            }
        };
        checked(error, "a read")?;
        self.in_flight.fetch_add(cost, Relaxed);
        self.receipts.has_unchecked_reads = true;
        Ok(())
    }

    pub fn free_all(&mut self, gpu: &mut Gpu) {
        self.receipts.free(gpu);
        self.backlog
            .drain(..)
            .filter_map(|waiting| waiting.copy)
            .for_each(|copy| gpu.free(copy));
    }
}
