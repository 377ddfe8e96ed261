//! Saves modules, and counts or drops commands.

use std::ffi::c_void;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::path::Path;
use std::{env, slice};

use ash::vk;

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

replace! {
    fn vkCreateShaderModule[real](
        device: vk::Device,
        code: *const vk::ShaderModuleCreateInfo,
        allocator: *const vk::AllocationCallbacks,
        module: *mut vk::ShaderModule,
    ) -> vk::Result {
        save(slice::from_raw_parts((*code).p_code, (*code).code_size / 4));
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
