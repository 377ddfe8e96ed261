//! The least that Vulkan lets a device offer to compute shaders.

use ash::vk;

fn lower(limits: &mut vk::PhysicalDeviceLimits) {
    if !crate::is_set("TEST_DRIVER_MINIMUM") {
        return;
    }
    limits.max_compute_work_group_invocations = 128;
    limits.max_compute_work_group_size = [128, 128, 64];
    limits.max_compute_work_group_count = [65535; 3];
    limits.max_compute_shared_memory_size = 16384;
    limits.max_bound_descriptor_sets = 4;
    limits.max_uniform_buffer_range = 16384;
    // Not Vulkan's: with this a read of one-byte texels takes as much staging as on Direct3D 12.
    limits.optimal_buffer_copy_offset_alignment = 16384;
}

/// Vulkan promises only the basic operations, but the engine's own shaders take others for granted.
unsafe fn lower_subgroups(all: *mut vk::PhysicalDeviceProperties2) {
    let mut next = (*all).p_next.cast::<vk::BaseOutStructure>();
    while !next.is_null() && crate::is_set("TEST_DRIVER_MINIMUM") {
        if (*next).s_type == vk::StructureType::PHYSICAL_DEVICE_SUBGROUP_PROPERTIES {
            let subgroups = next.cast::<vk::PhysicalDeviceSubgroupProperties>();
            (*subgroups).supported_operations &= !vk::SubgroupFeatureFlags::SHUFFLE;
        }
        next = (*next).p_next;
    }
}

replace! {
    fn vkGetPhysicalDeviceProperties[real](device: vk::PhysicalDevice, all: *mut vk::PhysicalDeviceProperties) {
        real(device, all);
        lower(&mut (*all).limits);
    }

    fn vkGetPhysicalDeviceProperties2[real](device: vk::PhysicalDevice, all: *mut vk::PhysicalDeviceProperties2) {
        real(device, all);
        lower(&mut (*all).properties.limits);
        lower_subgroups(all);
    }

    fn vkGetPhysicalDeviceProperties2KHR[real](device: vk::PhysicalDevice, all: *mut vk::PhysicalDeviceProperties2) {
        real(device, all);
        lower(&mut (*all).properties.limits);
        lower_subgroups(all);
    }
}
