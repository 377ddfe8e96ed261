//! What a project wants advice on, and which machines it is made for.

use compute_nodes_graph::Preferences;
use godot::classes::{ConfigFile, FileAccess, Os, ProjectSettings};
use godot::prelude::*;

use crate::device::runtime;

const SETTINGS: [&str; 3] = [
    "compute_nodes/warnings/idle_lanes",
    "compute_nodes/warnings/portability",
    "compute_nodes/warnings/cpu_fallback",
];
const PRESETS: &str = "res://export_presets.cfg";

pub fn add_project_settings() {
    let mut settings = ProjectSettings::singleton();
    for name in SETTINGS {
        if !settings.has_setting(name) {
            settings.set_setting(name, &true.to_variant());
        }
        settings.set_initial_value(name, &true.to_variant());
        settings.set_as_basic(name, true);
    }
}

/// Those of the export presets, and the one that this runs on.
fn platforms() -> Vec<String> {
    let mut presets = ConfigFile::new_gd();
    if FileAccess::file_exists(PRESETS) {
        presets.load(PRESETS);
    }
    let sections = presets.get_sections().to_vec().into_iter();
    let named = sections.filter(|section| presets.has_section_key(section, "platform"));
    let platforms = named.map(|section| presets.get_value(&section, "platform").to_string());
    platforms
        .chain([Os::singleton().get_name().to_string()])
        .collect()
}

pub fn preferences() -> Preferences {
    let setting = |name: &str| ProjectSettings::singleton().get_setting(name);
    let [idle_lanes, portability, cpu_fallback] =
        SETTINGS.map(|name| setting(name).try_to().unwrap_or(true));
    let renderer = setting("rendering/renderer/rendering_method").to_string();
    let platforms = platforms();
    let targets = |platform: &str| platforms.iter().any(|own| own == platform);
    Preferences {
        idle_lanes,
        portability,
        cpu_fallback: cpu_fallback && (renderer == "gl_compatibility" || !runtime().has_device()),
        targets_phones: renderer == "mobile" || targets("Android") || targets("iOS"),
        targets_macos: targets("macOS"),
    }
}
