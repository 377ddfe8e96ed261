//! Warnings about what runs here, but may run badly or not at all elsewhere.

use compute_nodes_runtime::volume;
use compute_nodes_shader::{Interface, PortKind};

use crate::{Coverage, KernelSettings, SizeMode};

/// The kinds of advice that a project wants.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Preferences {
    pub idle_lanes: bool,
    pub portability: bool,
    /// Whether to say so when work falls back to the CPU, and that is what it will do.
    pub cpu_fallback: bool,
}

pub(crate) const CPU_FALLBACK: &str = "This renderer has no compute shaders, so the work falls back to the CPU, which is slower. Use Forward+ or Mobile, or set Backend to CPU.";

/// The most common number of invocations that a GPU runs in step.
const LANES: u64 = 32;

/// Each limit is what is measured, how much of it there is, and how much every device has.
pub fn past_guarantees(
    wanted: Preferences,
    limits: impl IntoIterator<Item = (&'static str, u64, u64)>,
) -> Vec<String> {
    let past = limits.into_iter().filter(|(_, used, least)| used > least);
    past.filter(|_| wanted.portability)
        .map(|(what, used, least)| {
            format!("It needs {used} {what}, but Vulkan guarantees only {least}. Some devices, mostly phones, will refuse it.")
        })
        .collect()
}

pub(crate) fn about_shader(
    wanted: Preferences,
    interface: &Interface,
    settings: &KernelSettings,
    coverage: Option<Coverage>,
) -> Vec<String> {
    let mut warnings = Vec::new();
    let invocations = volume(interface.local_size);
    let lanes = invocations.next_multiple_of(LANES);
    let is_one_group = coverage.is_some_and(|coverage| coverage.groups == [1; 3]);
    if (lanes - invocations) * 8 >= lanes && !is_one_group && wanted.idle_lanes {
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
    if interface.uses_doubles && wanted.portability {
        warnings.push(
            "The shader uses doubles, which Metal (macOS and iOS) and most phones lack.".into(),
        );
    }
    let sets = interface.ports.iter().map(|port| u64::from(port.set) + 1);
    let uniform_bytes = interface.ports.iter().filter_map(|port| match &port.kind {
        PortKind::UniformBuffer(block) => Some(block.fixed.size().into()),
        _ => None,
    });
    warnings.extend(past_guarantees(
        wanted,
        [
            ("invocations in a workgroup", invocations, 128),
            ("invocations along z", interface.local_size[2].into(), 64),
            ("bytes of shared memory", interface.shared_bytes, 16_384),
            ("descriptor sets", sets.max().unwrap_or(0), 4),
            (
                "bytes in a uniform block",
                uniform_bytes.max().unwrap_or(0),
                16_384,
            ),
        ],
    ));
    warnings
}
