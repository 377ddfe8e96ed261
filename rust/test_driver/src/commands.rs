//! Saves modules, and counts, drops, delays or objects to commands.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, slice};

use ash::vk;

/// The validation layer clears buffers too. Its own cannot be copied from.
static ENGINE_BUFFERS: Mutex<BTreeSet<vk::Buffer>> = Mutex::new(BTreeSet::new());

fn count(letter: u8) {
    if let Some(path) = env::var_os("TEST_DRIVER_COUNT") {
        let file = File::options().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(&[letter]))
            .expect("the count can be written");
    }
}

fn drops(commands: &str) -> bool {
    env::var("TEST_DRIVER_DROP").is_ok_and(|dropped| dropped == commands)
}

fn save(module: &[u32]) {
    // The add-on names no generator.
    if let Some(folder) = env::var_os("TEST_DRIVER_MODULES").filter(|_| module[2] == 0) {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(module);
        let path = Path::new(&folder).join(format!("{hash:016x}.spv"));
        let bytes: Vec<_> = module.iter().flat_map(|word| word.to_le_bytes()).collect();
        fs::write(path, bytes).expect("the module can be saved");
    }
}

/// The add-on's module without its `OpControlBarrier`s.
fn without_barriers(module: &[u32]) -> Vec<u32> {
    const CONTROL_BARRIER: u32 = 224;
    let (mut kept, mut rest) = (module[..5].to_vec(), &module[5..]);
    while let Some(first) = rest.first() {
        let (instruction, after) = rest.split_at((first >> 16) as usize);
        if first & 0xffff != CONTROL_BARRIER || module[2] != 0 {
            kept.extend(instruction);
        }
        rest = after;
    }
    kept
}

/// The add-on gives this name to the threads that have devices of their own.
fn is_local_device() -> bool {
    fs::read_to_string("/proc/thread-self/comm").is_ok_and(|name| name.trim() == "Compute Nodes")
}

replace! {
    fn vkCreateBuffer[real](
        device: vk::Device,
        settings: *const vk::BufferCreateInfo,
        allocator: *const vk::AllocationCallbacks,
        buffer: *mut vk::Buffer,
    ) -> vk::Result {
        let (result, mut known) = (real(device, settings, allocator, buffer), ENGINE_BUFFERS.lock().unwrap());
        match (*settings).usage.contains(vk::BufferUsageFlags::TRANSFER_SRC) {
            true => known.insert(*buffer),
            false => known.remove(&*buffer),
        };
        result
    }

    fn vkCmdFillBuffer[real](list: vk::CommandBuffer, buffer: vk::Buffer, offset: u64, size: u64, word: u32) {
        if !offset.is_multiple_of(16) && ENGINE_BUFFERS.lock().unwrap().contains(&buffer) {
            println!("ERROR: Direct3D 12 would crash on this clear of a buffer from byte {offset}.");
        }
        real(list, buffer, offset, size, word);
    }

    fn vkCmdClearColorImage[real](
        list: vk::CommandBuffer,
        image: vk::Image,
        layout: vk::ImageLayout,
        color: *const [f32; 4],
        count: u32,
        ranges: *const c_void,
    ) {
        // The engine's own are black, or white for the textures that it draws to.
        if (*color).iter().any(|channel| ![0.0, 1.0].contains(channel)) {
            println!("ERROR: Direct3D 12 would not clear a storage image to {:?}.", *color);
        }
        real(list, image, layout, color, count, ranges);
    }

    fn vkQueueSubmit[real](queue: vk::Queue, parts: u32, all: *const c_void, fence: vk::Fence) -> vk::Result {
        if is_local_device() {
            count(b's');
            let wait = env::var("TEST_DRIVER_WAIT_MS").ok().and_then(|wait| wait.parse().ok());
            std::thread::sleep(Duration::from_millis(wait.unwrap_or(0)));
        }
        real(queue, parts, all, fence)
    }

    fn vkGetQueryPoolResults[real](
        device: vk::Device,
        pool: vk::QueryPool,
        first: u32,
        queries: u32,
        size: usize,
        results: *mut u8,
        stride: u64,
        flags: u32,
    ) -> vk::Result {
        let result = real(device, pool, first, queries, size, results, stride, flags);
        if drops("timestamps") {
            results.write_bytes(0, size);
        }
        result
    }
    fn vkCreateShaderModule[real](
        device: vk::Device,
        code: *const vk::ShaderModuleCreateInfo,
        allocator: *const vk::AllocationCallbacks,
        module: *mut vk::ShaderModule,
    ) -> vk::Result {
        let words = slice::from_raw_parts((*code).p_code, (*code).code_size / 4);
        save(words);
        if drops("barriers") {
            return real(device, &(*code).code(&without_barriers(words)), allocator, module);
        }
        real(device, code, allocator, module)
    }

    fn vkCmdDispatch[real](list: vk::CommandBuffer, x: u32, y: u32, z: u32) {
        count(b'd');
        if !drops("dispatches") {
            real(list, x, y, z);
        }
    }

    fn vkCmdDispatchIndirect[real](list: vk::CommandBuffer, groups: vk::Buffer, offset: u64) {
        count(b'd');
        if !drops("dispatches") {
            real(list, groups, offset);
        }
    }

    fn vkCmdCopyBuffer[real](list: vk::CommandBuffer, from: vk::Buffer, to: vk::Buffer, parts: u32, all: *const c_void) {
        if !drops("copies") {
            real(list, from, to, parts, all);
        }
    }

    fn vkCmdPipelineBarrier[real](
        list: vk::CommandBuffer,
        from: u32,
        to: u32,
        flags: u32,
        memory_count: u32,
        memory: *const c_void,
        buffer_count: u32,
        buffers: *const c_void,
        image_count: u32,
        images: *const c_void,
    ) {
        count(b'b');
        real(list, from, to, flags, memory_count, memory, buffer_count, buffers, image_count, images);
    }
}
