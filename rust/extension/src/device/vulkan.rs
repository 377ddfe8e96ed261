//! Asks Vulkan for a device's features, which the engine does not tell.
//!
//! The engine gives out its handles on the render thread alone, so this opens an instance of its own.

use std::ffi::CStr;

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
                device.of_extensions(),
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
        let bytes: vk::PhysicalDevice8BitStorageFeatures = self.features();
        let shorts: vk::PhysicalDevice16BitStorageFeatures = self.features();
        let longs: vk::PhysicalDeviceShaderAtomicInt64Features = self.features();
        let sums: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT = self.features();
        let extremes: vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT = self.features();
        let pointers: vk::PhysicalDeviceVariablePointersFeatures = self.features();
        let addresses: vk::PhysicalDeviceBufferDeviceAddressFeatures = self.features();
        let model: vk::PhysicalDeviceVulkanMemoryModelFeatures = self.features();
        let indexing: vk::PhysicalDeviceDescriptorIndexingFeatures = self.features();
        let table = [
            (C::Float64, core.shader_float64),
            (C::Int64, core.shader_int64),
            (C::Int16, core.shader_int16),
            (C::ImageGatherExtended, core.shader_image_gather_extended),
            (C::ImageCubeArray, core.image_cube_array),
            (C::SampledCubeArray, core.image_cube_array),
            (C::MinLod, core.shader_resource_min_lod),
            (C::SparseResidency, core.shader_resource_residency),
            (C::StorageImageMultisample, core.shader_storage_image_multisample),
            (C::ImageMSArray, core.shader_storage_image_multisample),
            (C::StorageImageReadWithoutFormat, core.shader_storage_image_read_without_format),
            (C::StorageImageWriteWithoutFormat, core.shader_storage_image_write_without_format),
            (C::SampledImageArrayDynamicIndexing, core.shader_sampled_image_array_dynamic_indexing),
            (C::StorageImageArrayDynamicIndexing, core.shader_storage_image_array_dynamic_indexing),
            (C::Float16, small.shader_float16),
            (C::Int8, small.shader_int8),
            (C::StorageBuffer8BitAccess, bytes.storage_buffer8_bit_access),
            (C::UniformAndStorageBuffer8BitAccess, bytes.uniform_and_storage_buffer8_bit_access),
            (C::StoragePushConstant8, bytes.storage_push_constant8),
            (C::StorageBuffer16BitAccess, shorts.storage_buffer16_bit_access),
            (C::UniformAndStorageBuffer16BitAccess, shorts.uniform_and_storage_buffer16_bit_access),
            (C::StoragePushConstant16, shorts.storage_push_constant16),
            (C::Int64Atomics, longs.shader_buffer_int64_atomics),
            // Those that the rewrite could not emulate. The engine enables none, but drivers run them.
            (C::AtomicFloat32AddEXT, sums.shader_image_float32_atomic_add & sums.shader_buffer_float32_atomic_add),
            (C::AtomicFloat32MinMaxEXT, extremes.shader_image_float32_atomic_min_max & extremes.shader_buffer_float32_atomic_min_max),
            (C::AtomicFloat64AddEXT, sums.shader_buffer_float64_atomic_add),
            (C::AtomicFloat64MinMaxEXT, extremes.shader_buffer_float64_atomic_min_max),
            (C::AtomicFloat16AddEXT, extremes.shader_buffer_float16_atomic_add),
            (C::AtomicFloat16MinMaxEXT, extremes.shader_buffer_float16_atomic_min_max),
            (C::VariablePointers, pointers.variable_pointers),
            (C::VariablePointersStorageBuffer, pointers.variable_pointers_storage_buffer),
            (C::PhysicalStorageBufferAddresses, addresses.buffer_device_address),
            (C::VulkanMemoryModel, model.vulkan_memory_model),
            (C::VulkanMemoryModelDeviceScope, model.vulkan_memory_model_device_scope),
            (C::SampledImageArrayNonUniformIndexing, indexing.shader_sampled_image_array_non_uniform_indexing),
            (C::StorageImageArrayNonUniformIndexing, indexing.shader_storage_image_array_non_uniform_indexing),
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
            (C::GroupNonUniformRotateKHR, Flag::ROTATE_KHR),
            (C::GroupNonUniformPartitionedEXT, Flag::PARTITIONED_NV),
        ];
        let has = |flag| subgroups.supported_operations.contains(flag);
        table.iter().filter(|row| has(row.1)).map(|row| row.0).collect()
    }

    #[rustfmt::skip]
    fn of_extensions(&self) -> Vec<Capability> {
        use Capability as C;
        const TABLE: &[(&CStr, &[Capability])] = &[
            (c"VK_AMD_shader_ballot", &[C::Groups]),
            (c"VK_EXT_descriptor_indexing", &[C::ShaderNonUniform, C::RuntimeDescriptorArray]),
            (c"VK_EXT_shader_image_atomic_int64", &[C::Int64ImageEXT]),
            (c"VK_EXT_shader_replicated_composites", &[C::ReplicatedCompositesEXT]),
            (c"VK_EXT_shader_subgroup_ballot", &[C::SubgroupBallotKHR]),
            (c"VK_EXT_shader_subgroup_vote", &[C::SubgroupVoteKHR]),
            (c"VK_KHR_compute_shader_derivatives", &[C::ComputeDerivativeGroupQuadsKHR, C::ComputeDerivativeGroupLinearKHR]),
            (c"VK_NV_compute_shader_derivatives", &[C::ComputeDerivativeGroupQuadsKHR, C::ComputeDerivativeGroupLinearKHR]),
            (c"VK_KHR_cooperative_matrix", &[C::CooperativeMatrixKHR]),
            (c"VK_NV_cooperative_matrix", &[C::CooperativeMatrixNV]),
            (c"VK_KHR_shader_clock", &[C::ShaderClockKHR]),
            (c"VK_KHR_shader_expect_assume", &[C::ExpectAssumeKHR]),
            (c"VK_KHR_shader_float_controls", &[C::DenormPreserve, C::DenormFlushToZero, C::SignedZeroInfNanPreserve, C::RoundingModeRTE, C::RoundingModeRTZ]),
            (c"VK_KHR_shader_float_controls2", &[C::FloatControls2]),
            (c"VK_KHR_shader_integer_dot_product", &[C::DotProduct, C::DotProductInputAll, C::DotProductInput4x8Bit, C::DotProductInput4x8BitPacked]),
            (c"VK_KHR_shader_quad_control", &[C::QuadControlKHR]),
            (c"VK_KHR_workgroup_memory_explicit_layout", &[C::WorkgroupMemoryExplicitLayoutKHR, C::WorkgroupMemoryExplicitLayout8BitAccessKHR, C::WorkgroupMemoryExplicitLayout16BitAccessKHR]),
        ];
        // SAFETY: the device is the instance's.
        let all = unsafe { self.instance.enumerate_device_extension_properties(self.device) };
        let all = all.unwrap_or_default();
        let has = |name| all.iter().any(|it| it.extension_name_as_c_str().ok() == Some(name));
        TABLE.iter().filter(|row| has(row.0)).flat_map(|row| row.1).copied().collect()
    }
}
