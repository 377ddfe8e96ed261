//! Warnings about what runs here, but may run badly or not at all elsewhere.

use compute_nodes_runtime::{Lane, Part, Resource, TextureKind, volume};
use compute_nodes_shader::{Interface, PortKind};
use godot::classes::ProjectSettings;
use godot::prelude::*;

use super::survey::{Dispatch, sentence};
use crate::context::runtime;
use crate::stage::Stage;
use crate::stage::kernel::{Settings, SizeMode};

const IDLE_LANES: &str = "compute_nodes/warnings/idle_lanes";
const PORTABILITY: &str = "compute_nodes/warnings/portability";
const CPU_FALLBACK: &str = "compute_nodes/warnings/cpu_fallback";

/// The most common number of invocations that a GPU runs in step.
const LANES: u64 = 32;

pub fn add_project_settings() {
    let mut settings = ProjectSettings::singleton();
    for name in [IDLE_LANES, PORTABILITY, CPU_FALLBACK] {
        if !settings.has_setting(name) {
            settings.set_setting(name, &true.to_variant());
        }
        settings.set_initial_value(name, &true.to_variant());
        settings.set_as_basic(name, true);
    }
}

fn is_wanted(setting: &str) -> bool {
    let value = ProjectSettings::singleton().get_setting(setting);
    value.try_to().unwrap_or(true)
}

/// Each limit is what is measured, how much of it there is, and how much every device has.
fn past_guarantees(limits: impl IntoIterator<Item = (&'static str, u64, u64)>) -> Vec<String> {
    let past = limits.into_iter().filter(|(_, used, least)| used > least);
    past.filter(|_| is_wanted(PORTABILITY))
        .map(|(what, used, least)| {
            format!("It needs {used} {what}, but Vulkan guarantees only {least}. Some devices, mostly phones, will refuse it.")
        })
        .collect()
}

pub fn about_shader(
    interface: &Interface,
    settings: &Settings,
    dispatch: Option<&Dispatch>,
) -> Vec<String> {
    let mut warnings = Vec::new();
    let invocations = volume(interface.local_size);
    let lanes = invocations.next_multiple_of(LANES);
    let is_one_group = dispatch.is_some_and(|dispatch| dispatch.resolved.groups == [1; 3]);
    if (lanes - invocations) * 8 >= lanes && !is_one_group && is_wanted(IDLE_LANES) {
        let idle = (lanes - invocations) * 100 / lanes;
        warnings.push(format!(
            "A workgroup of {invocations} leaves {idle}% of a GPU's lanes idle, as they run {LANES} or 64 at a time. Use a local_size of 64, or 8 × 8."
        ));
    }
    let is_in_groups = matches!(settings.size_mode, SizeMode::Groups | SizeMode::Indirect);
    let cooperation = [
        (interface.uses_barriers, "barriers"),
        (interface.uses_subgroups, "subgroup operations"),
    ];
    if let Some((_, feature)) = cooperation.iter().find(|(is_used, _)| *is_used)
        && settings.bounds_guard
        && !is_in_groups
    {
        warnings.push(format!(
            "The shader uses {feature}, so invocations past the size run too. Have it check its own index before each access, then turn Bounds Guard off."
        ));
    }
    if interface.uses_doubles && is_wanted(PORTABILITY) {
        warnings.push(
            "The shader uses doubles, which Metal (macOS and iOS) and most phones lack.".into(),
        );
    }
    let sets = interface.ports.iter().map(|port| u64::from(port.set) + 1);
    let uniform_bytes = interface.ports.iter().filter_map(|port| match &port.kind {
        PortKind::UniformBuffer(block) => Some(block.fixed.size().into()),
        _ => None,
    });
    warnings.extend(past_guarantees([
        ("invocations in a workgroup", invocations, 128),
        ("invocations along z", interface.local_size[2].into(), 64),
        ("bytes of shared memory", interface.shared_bytes, 16_384),
        ("descriptor sets", sets.max().unwrap_or(0), 4),
        (
            "bytes in a uniform block",
            uniform_bytes.max().unwrap_or(0),
            16_384,
        ),
    ]));
    warnings
}

/// For a stage that no pipeline runs.
pub fn about_renderer(stage: &dyn Stage) -> Option<String> {
    let method = ProjectSettings::singleton().get_setting("rendering/renderer/rendering_method");
    let has_no_device =
        method.to_string() == "gl_compatibility" || crate::device::limits().is_err();
    let wants_gpu = stage.base().options().lane != Some(Lane::Cpu);
    (has_no_device && wants_gpu && is_wanted(CPU_FALLBACK)).then(|| {
        "This renderer has no compute shaders, so the work falls back to the CPU, which is slower. Use Forward+ or Mobile, or set Backend to CPU.".into()
    })
}

pub fn about_resource(node: &Gd<Node>, resource: &Resource) -> Vec<String> {
    match *resource {
        Resource::Buffer(id) => {
            let field = node.get("auto_read_field").to_string();
            let [first, count] = ["auto_read_first", "auto_read_count"].map(|p| node.get(p).to());
            let part = match field.as_str() {
                _ if !node.get("auto_read").booleanize() => Part::ALL,
                "" => Part::Elements { first, count },
                name => Part::Field { name, first, count },
            };
            let state = runtime().lock();
            // An empty buffer, or one of no type, is waiting for a script.
            let is_ready = state.layout(id).is_some() && state.count(id) > 0;
            let fault = state.plan_read(id, part).err().filter(|_| is_ready);
            let bytes = state.byte_size(id) as u64;
            drop(state);
            let mut warnings = past_guarantees([("bytes in one buffer", bytes, 1 << 27)]);
            warnings.extend(fault.map(|fault| sentence(&fault.message)));
            warnings
        }
        Resource::Texture(id) => {
            let shape = runtime().lock().texture_shape(id);
            let [width, height, depth] = shape.size.map(u64::from);
            let least = if shape.kind == TextureKind::Volume {
                256
            } else {
                4096
            };
            let mut warnings = past_guarantees([
                ("texels along a side", width.max(height), least),
                ("layers or slices", depth, 256),
            ]);
            let fault = crate::drawing::check_displayable(&shape).err();
            let fault = fault.filter(|_| node.get("view").booleanize());
            warnings.extend(fault.map(|fault| sentence(&fault.message)));
            warnings
        }
        _ => Vec::new(),
    }
}
