//! Reads of any size.
//!
//! The engine returns garbage, with no error, once a frame's reads overflow its staging pool.
//! So only part of the pool is ever in use, and a read that does not fit comes in pieces, from
//! a snapshot taken at its place in the command stream.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::data::Region;
use compute_nodes_runtime::{Cause, Fault, Lane, TexelBlock, TextureShape, Transfer};
use godot::classes::ProjectSettings;
use godot::prelude::*;
use parking_lot::Mutex;

use super::gpu::{Allocation, Gpu, checked};
use super::receipts::Receipts;
use super::runtime;
use super::snapshots::{COPY_LABEL, SnapshotId, Snapshots};
use super::textures::{self, Corner, Texture};

/// What a frame takes of the reads that come in pieces. Each byte is copied twice on the render thread.
const FRAME_SHARE: usize = 4 << 20;
/// The engine's `texture_download_region_size_px`, unless a project changes it.
const SQUARE: u32 = 64;
const REQUEST_PADDING: usize = 32;

pub struct Downloads {
    /// Half the pool; the engine and scripts read through it too.
    budget: usize,
    in_flight: Arc<AtomicUsize>,
    backlog: VecDeque<(Waiting, Arc<Assembly>)>,
    /// The bytes of the backlog that a frame has taken, and that frame.
    taken: (usize, u64),
    pub snapshots: Snapshots,
    pub receipts: Receipts,
}

enum Waiting {
    /// A snapshot, and how many of its bytes are still wanted.
    Bytes(SnapshotId, usize),
    /// A copy of a part of a texture, and what it takes of the pool.
    Strip(Allocation, usize),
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
            Self::Bytes(_, range) => range.len() + REQUEST_PADDING,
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

pub fn delivery_to(into: Transfer) -> Delivery {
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
            taken: (0, 0),
            snapshots: Snapshots::default(),
            receipts: Receipts::new(gpu),
        }
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    fn fits(&self, cost: usize) -> bool {
        cost <= self.budget / 2 && self.in_flight.load(Relaxed) + cost <= self.budget
    }

    fn piece_size(&self) -> usize {
        FRAME_SHARE.min(self.budget / 4)
    }

    pub fn start(
        &mut self,
        gpu: &mut Gpu,
        buffer: Rid,
        range: Range<usize>,
        delivery: Delivery,
    ) -> Result<(), Fault> {
        let size = range.len();
        let assembly = Assembly::new(Vec::new(), size, delivery)?;
        let whole = Part::Bytes(buffer, range.clone());
        if self.fits(whole.cost()) {
            return self.request(gpu, whole, assembly);
        }
        let snapshot = self.snapshots.take(gpu, buffer, range);
        self.backlog
            .push_back((Waiting::Bytes(snapshot, size), assembly));
        Ok(())
    }

    /// Delivers `head` with `size` bytes of a snapshot after it, and releases the snapshot.
    pub fn finish(
        &mut self,
        gpu: &mut Gpu,
        head: Vec<u8>,
        (snapshot, size): (SnapshotId, usize),
        delivery: Delivery,
    ) -> Result<(), Fault> {
        let assembly = Assembly::new(head, size, delivery)
            .inspect_err(|_| self.snapshots.release(gpu, snapshot))?;
        if self.fits(size + REQUEST_PADDING) {
            return self.request_bytes(gpu, (snapshot, size), size, assembly);
        }
        self.backlog
            .push_back((Waiting::Bytes(snapshot, size), assembly));
        Ok(())
    }

    /// The engine reads only whole layers, each with all its levels. So a big texture, one with
    /// mipmaps, or a part of one, is copied into smaller ones.
    pub fn start_texture(
        &mut self,
        gpu: &mut Gpu,
        texture: &Texture,
        from: Region,
        into: Transfer,
    ) -> Result<(), Fault> {
        let (shape, layers) = (texture.shape, texture.shape.layers());
        let assembly = Assembly::new(Vec::new(), from.size(), delivery_to(into))?;
        let staged = staged_bytes(shape.size, shape.format.size()) / layers as usize;
        let layer = |index| Part::Layer(texture.rid, index, staged);
        let is_plain = shape.levels == 1 && from.size() == shape.bytes();
        if is_plain && self.fits(layer(0).cost() * layers as usize) {
            return (0..layers)
                .try_for_each(|index| self.request(gpu, layer(index), assembly.clone()));
        }
        let mut blocks = shape.blocks(from).into_iter();
        blocks.try_for_each(|block| self.cut_into_strips(gpu, texture, block, &assembly))
    }

    fn cut_into_strips(
        &mut self,
        gpu: &mut Gpu,
        texture: &Texture,
        block: TexelBlock,
        assembly: &Arc<Assembly>,
    ) -> Result<(), Fault> {
        let shape = texture.shape.level(block.level);
        let ([left, top, front], [width, height, depth]) = (block.corner, block.size);
        let staged = |size| staged_bytes(size, shape.format.size());
        let how_many = |size| (self.piece_size() / staged(size)).max(1) as u32;
        let rows = how_many([width, SQUARE, 1]) * SQUARE;
        let slices = if rows >= height {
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
                    texture.corner(block.level, [left, top + y, front + z]),
                    Corner::first_of(copy.rid),
                    size,
                )
                .inspect_err(|_| gpu.free(copy))?;
                self.backlog
                    .push_back((Waiting::Strip(copy, staged(size)), assembly.clone()));
            }
        }
        Ok(())
    }

    /// Requests as much of the backlog as leaves room for small reads; says whether it did any.
    /// With a `frame`, it keeps to that frame's share.
    pub fn advance(&mut self, gpu: &mut Gpu, frame: Option<u64>) -> bool {
        if let Some(frame) = frame.filter(|frame| *frame != self.taken.1) {
            self.taken = (0, frame);
        }
        let before = self.taken.0;
        while self.in_flight.load(Relaxed) <= self.budget / 4
            && (frame.is_none() || self.taken.0 < FRAME_SHARE)
            && let Some((waiting, assembly)) = self.backlog.pop_front()
        {
            let outcome = match waiting {
                Waiting::Bytes(snapshot, wanted) => {
                    let size = wanted.min(self.piece_size());
                    self.taken.0 += size;
                    self.request_bytes(gpu, (snapshot, wanted), size, assembly.clone())
                }
                Waiting::Strip(copy, staged) => {
                    self.taken.0 += staged;
                    let outcome =
                        self.request(gpu, Part::Layer(copy.rid, 0, staged), assembly.clone());
                    // The engine keeps it until the read is done.
                    gpu.free(copy);
                    outcome
                }
            };
            if let Err(fault) = outcome {
                assembly.deliver(Err(fault));
            }
        }
        self.taken.0 > before
    }

    /// Requests `size` of the bytes that are wanted. The rest stay first in the backlog.
    fn request_bytes(
        &mut self,
        gpu: &mut Gpu,
        (snapshot, wanted): (SnapshotId, usize),
        size: usize,
        assembly: Arc<Assembly>,
    ) -> Result<(), Fault> {
        let outcome = self
            .snapshots
            .next(snapshot, size)
            .and_then(|(buffer, range)| {
                self.request(gpu, Part::Bytes(buffer, range), assembly.clone())
            });
        if outcome.is_ok() && size < wanted {
            self.backlog
                .push_front((Waiting::Bytes(snapshot, wanted - size), assembly));
        } else {
            self.snapshots.release(gpu, snapshot);
        }
        outcome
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
        self.snapshots.free_all(gpu);
        for (waiting, _) in self.backlog.drain(..) {
            if let Waiting::Strip(copy, _) = waiting {
                gpu.free(copy);
            }
        }
    }
}
