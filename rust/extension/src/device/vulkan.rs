//! Asks Vulkan which of the features that the engine enables a device has. The engine does not tell.
//!
//! The engine gives out its handles on the render thread alone, so this opens an instance of its own.

use ash::{Entry, Instance, vk};
use compute_nodes_shader::Capability;

/// The SPIR-V capabilities of the device with this name.
pub fn capabilities(device_name: &str) -> Option<Vec<Capability>> {
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
    let settings = vk::InstanceCreateInfo::default().application_info(&application);
    // SAFETY: the engine has loaded this library already. The instance outlives each use of it.
    unsafe {
        let library = Entry::load().ok()?;
        let instance = library.create_instance(&settings, None).ok()?;
        let is_meant = |device: &vk::PhysicalDevice| {
            let properties = instance.get_physical_device_properties(*device);
            let name = properties.device_name_as_c_str().unwrap_or_default();
            name.to_string_lossy() == device_name && properties.api_version >= vk::API_VERSION_1_1
        };
        let devices = instance.enumerate_physical_devices().unwrap_or_default();
        let found = devices.into_iter().find(is_meant).map(|device| {
            let instance = &instance;
            let device = Adapter { instance, device };
            [
                device.of_features(),
                device.of_subgroups(),
                device.of_version(),
            ]
            .concat()
        });
        instance.destroy_instance(None);
        found
    }
}

struct Adapter<'a> {
    instance: &'a Instance,
    device: vk::PhysicalDevice,
}

impl Adapter<'_> {
    /// A driver that does not know the structure leaves it all false.
    fn features<T: vk::ExtendsPhysicalDeviceFeatures2 + Default>(&self) -> T {
        let mut features = T::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut features);
        // SAFETY: the device is the instance's, and has Vulkan 1.1.
        unsafe { (self.instance).get_physical_device_features2(self.device, &mut all) };
        features
    }

    #[rustfmt::skip]
    fn of_features(&self) -> Vec<Capability> {
        use Capability as C;
        // SAFETY: the device is the instance's.
        let core = unsafe { self.instance.get_physical_device_features(self.device) };
        let small: vk::PhysicalDeviceShaderFloat16Int8Features = self.features();
        let shorts: vk::PhysicalDevice16BitStorageFeatures = self.features();
        let addresses: vk::PhysicalDeviceBufferDeviceAddressFeatures = self.features();
        let model: vk::PhysicalDeviceVulkanMemoryModelFeatures = self.features();
        let table = [
            (C::Float64, core.shader_float64),
            (C::Int64, core.shader_int64),
            (C::Int16, core.shader_int16),
            (C::ImageGatherExtended, core.shader_image_gather_extended),
            (C::ImageCubeArray, core.image_cube_array),
            (C::SampledCubeArray, core.image_cube_array),
            (C::MinLod, core.shader_resource_min_lod),
            (C::StorageImageReadWithoutFormat, core.shader_storage_image_read_without_format),
            (C::StorageImageWriteWithoutFormat, core.shader_storage_image_write_without_format),
            (C::SampledImageArrayDynamicIndexing, core.shader_sampled_image_array_dynamic_indexing),
            (C::StorageImageArrayDynamicIndexing, core.shader_storage_image_array_dynamic_indexing),
            (C::Float16, small.shader_float16),
            (C::Int8, small.shader_int8),
            (C::StorageBuffer16BitAccess, shorts.storage_buffer16_bit_access),
            (C::UniformAndStorageBuffer16BitAccess, shorts.uniform_and_storage_buffer16_bit_access),
            (C::StoragePushConstant16, shorts.storage_push_constant16),
            (C::PhysicalStorageBufferAddresses, addresses.buffer_device_address),
            (C::VulkanMemoryModel, model.vulkan_memory_model),
            (C::VulkanMemoryModelDeviceScope, model.vulkan_memory_model_device_scope),
            ];
        table.iter().filter(|row| row.1 == vk::TRUE).map(|row| row.0).collect()
    }

    #[rustfmt::skip]
    fn of_subgroups(&self) -> Vec<Capability> {
        use {Capability as C, vk::SubgroupFeatureFlags as Flag};
        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
        // SAFETY: the device is the instance's, and has Vulkan 1.1.
        unsafe { self.instance.get_physical_device_properties2(self.device, &mut all) };
        let table = [
            (C::GroupNonUniform, Flag::BASIC),
            (C::GroupNonUniformVote, Flag::VOTE),
            (C::GroupNonUniformArithmetic, Flag::ARITHMETIC),
            (C::GroupNonUniformBallot, Flag::BALLOT),
            (C::GroupNonUniformShuffle, Flag::SHUFFLE),
            (C::GroupNonUniformShuffleRelative, Flag::SHUFFLE_RELATIVE),
            (C::GroupNonUniformClustered, Flag::CLUSTERED),
            (C::GroupNonUniformQuad, Flag::QUAD),
            ];
        let has = |flag| subgroups.supported_operations.contains(flag);
        table.iter().filter(|row| has(row.1)).map(|row| row.0).collect()
    }

    /// What Vulkan 1.2 has with no feature to enable.
    fn of_version(&self) -> Vec<Capability> {
        // SAFETY: the device is the instance's.
        let properties = unsafe { self.instance.get_physical_device_properties(self.device) };
        Vec::from_iter(
            (properties.api_version >= vk::API_VERSION_1_2).then_some(Capability::ShaderNonUniform),
        )
    }
}
