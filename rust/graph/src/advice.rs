//! Advice on what runs here, but may run badly or not at all elsewhere. It is a caution if it will
//! go wrong on one of the project's targets, and a note otherwise.

use compute_nodes_runtime::volume;
use compute_nodes_shader::{Interface, PortKind};

use crate::{KernelSettings, Report, Severity, SizeMode, Tiling};

/// The kinds of advice that a project wants, and the machines that it is made for.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Preferences {
    pub idle_lanes: bool,
    pub portability: bool,
    /// Whether to say so when work falls back to the CPU, and that is what it will do.
    pub cpu_fallback: bool,
    pub targets_phones: bool,
    pub targets_macos: bool,
}

pub(crate) const CPU_FALLBACK: &str = "This renderer has no compute shaders, so the work falls back to the CPU, which is slower. Use Forward+ or Mobile, or set Backend to CPU";

/// The most common number of invocations that a GPU runs in step.
const LANES: u64 = 32;

/// What is measured, how much of it there is, how much Vulkan guarantees, and how much every
/// desktop GPU has.
pub type Demand = (&'static str, u64, u64, u64);

impl Report {
    fn advise(&mut self, will_go_wrong: bool, advice: String) {
        self.add(
            if will_go_wrong {
                Severity::Caution
            } else {
                Severity::Note
            },
            advice,
        );
    }

    pub fn advise_on_limits(&mut self, wanted: Preferences, demands: &[Demand]) {
        for &(what, used, guaranteed, desktop) in demands.iter().filter(|_| wanted.portability) {
            if used > desktop {
                self.advise(true, format!("It needs {used} {what}, but many GPUs have only {desktop}, and will refuse it"));
            } else if used > guaranteed {
                self.advise(wanted.targets_phones, format!("It needs {used} {what}, but Vulkan guarantees only {guaranteed}. Some phones will refuse it"));
            }
        }
    }

    pub(crate) fn advise_on_shader(
        &mut self,
        wanted: Preferences,
        interface: &Interface,
        settings: &KernelSettings,
    ) {
        let invocations = volume(interface.local_size);
        let lanes = invocations.next_multiple_of(LANES);
        let is_one_group = self.tiling.is_some_and(|tiling| tiling.groups == [1; 3]);
        if (lanes - invocations) * 8 >= lanes && !is_one_group && wanted.idle_lanes {
            let idle = (lanes - invocations) * 100 / lanes;
            self.advise(false, format!(
                "A workgroup of {invocations} leaves {idle}% of a GPU's lanes idle, as they run {LANES} or 64 at a time. Use a local_size of 64, or 8 × 8"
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
            self.advise(self.tiling.as_ref().is_some_and(Tiling::has_surplus), format!(
                "The shader uses {feature}, so invocations past the size run too. Have it check its own index before each access, then turn Bounds Guard off"
            ));
        }
        if interface.uses_doubles && wanted.portability {
            self.advise(
                wanted.targets_phones || wanted.targets_macos,
                "The shader uses doubles, which Metal (macOS and iOS) and most phones lack".into(),
            );
        }
        let sets = interface.ports.iter().map(|port| u64::from(port.set) + 1);
        let uniform_bytes = interface.ports.iter().filter_map(|port| match &port.kind {
            PortKind::UniformBuffer(block) => Some(block.fixed.size().into()),
            _ => None,
        });
        let [sets, uniform_bytes] = [sets.max(), uniform_bytes.max()].map(|most| most.unwrap_or(0));
        self.advise_on_limits(
            wanted,
            &[
                ("invocations in a workgroup", invocations, 128, 1024),
                (
                    "invocations along z",
                    interface.local_size[2].into(),
                    64,
                    64,
                ),
                (
                    "bytes of shared memory",
                    interface.shared_bytes,
                    16_384,
                    32_768,
                ),
                ("descriptor sets", sets, 4, 8),
                ("bytes in a uniform block", uniform_bytes, 16_384, 65_536),
            ],
        );
    }
}
