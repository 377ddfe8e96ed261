//! The material of a mesh that is drawn from the device. Each mesh has a texture of its own, so it
//! gets a material of its own, which follows the one that its target has.

use std::collections::BTreeMap;
use std::sync::Arc;

use compute_nodes_graph::{NodeId, Revision, Sources};
use compute_nodes_runtime::quoted;
use godot::classes::base_material_3d::Feature;
use godot::classes::object::ConnectFlags;
use godot::classes::{
    BaseMaterial3D, Material, RenderingServer, Shader, ShaderMaterial, StandardMaterial3D,
};
use godot::prelude::*;
use godot::register::info::PropertyUsageFlags;
use parking_lot::Mutex;

use crate::registry::{self, id_of};
use crate::shared::SharedResource;
use crate::signals::Connection;

const INCLUDE: &str = include_str!("../../../../../shaders/include/mesh.gdshaderinc");
const READY: &str = include_str!("../../../../../shaders/drawing/mesh.gdshader");
const DATA: &str = "compute_mesh_data";
const PARAMETER: &str = "shader_parameter/";
/// What the ready material takes from a StandardMaterial3D: as parameters, and as render modes.
const FOLLOWED: [&str; 5] = [
    "albedo_color",
    "albedo_texture",
    "vertex_color_use_as_albedo",
    "roughness",
    "metallic",
];
const MODES: [&str; 2] = ["cull_mode", "shading_mode"];

/// The ready shader for each list of render modes, for as long as a material holds it.
static SHADERS: Mutex<BTreeMap<String, NodeId>> = Mutex::new(BTreeMap::new());

pub struct MeshMaterial {
    own: SharedResource,
    /// The material that it follows, its shader, its render modes and its features.
    source: Source,
    changes: Sources,
    _watch: Option<Connection>,
    /// That of the source's `next_pass`.
    next: Option<Box<MeshMaterial>>,
    /// The source's properties, each with that of `own` which it is copied to.
    copied: Vec<(StringName, StringName)>,
}

type Source = Option<(NodeId, Option<NodeId>, String, Vec<bool>)>;

fn shader_of(material: &Gd<Material>) -> Option<Gd<Shader>> {
    material
        .clone()
        .try_cast::<ShaderMaterial>()
        .ok()?
        .get_shader()
}

fn next_pass(material: Option<&Gd<Material>>) -> Option<Gd<Material>> {
    material?.get_next_pass()
}

fn render_modes(material: Option<&Gd<Material>>) -> String {
    let [cull, shading] =
        MODES.map(|mode| material.and_then(|material| material.get(mode).try_to::<i32>().ok()));
    let cull = match cull {
        Some(1) => "cull_front",
        Some(2) => "cull_disabled",
        _ => "cull_back",
    };
    format!(
        "{cull}{}",
        if shading == Some(0) { ", unshaded" } else { "" }
    )
}

/// Nothing announces that one of these was switched.
fn features(material: &Gd<Material>) -> Vec<bool> {
    let Ok(standard) = material.clone().try_cast::<BaseMaterial3D>() else {
        return Vec::new();
    };
    let features = Feature::values().iter();
    features
        .map(|feature| standard.get_feature(*feature))
        .collect()
}

fn source_of(material: Option<&Gd<Material>>) -> Source {
    material.map(|own| {
        (
            id_of(own),
            shader_of(own).as_ref().map(id_of),
            render_modes(material),
            features(own),
        )
    })
}

fn stored_properties(material: &Gd<Material>) -> Vec<String> {
    let is_stored = |property: &VarDictionary| {
        property.at("usage").to::<i64>() as u64 & PropertyUsageFlags::STORAGE.ord() != 0
    };
    let properties = material.get_property_list();
    properties
        .iter_shared()
        .filter(is_stored)
        .map(|property| property.at("name").to_string())
        .collect()
}

/// What a mesh gets that has no material. With no colours it looks like the default of a RenderingDevice's renderers.
pub fn ready_material(source: Option<&Gd<Material>>, has_colors: bool) -> Gd<ShaderMaterial> {
    let modes = render_modes(source);
    let known = SHADERS.lock().get(&modes).copied();
    let shader = known.and_then(registry::object).unwrap_or_else(|| {
        let mut shader = Shader::new_gd();
        shader.set_code(&format!(
            "shader_type spatial;\nrender_mode {modes};\n{INCLUDE}\n{READY}"
        ));
        SHADERS.lock().insert(modes, id_of(&shader));
        shader
    });
    let mut material = ShaderMaterial::new_gd();
    material.set_shader(&shader);
    if has_colors {
        material.set_shader_parameter("albedo_color", &Color::WHITE.to_variant());
    }
    material
}

impl MeshMaterial {
    /// Adds what it cannot follow of `source` to `warnings`.
    pub fn new(
        source: Option<&Gd<Material>>,
        has_colors: bool,
        data: Rid,
        warnings: &mut Vec<String>,
    ) -> Self {
        let properties = source.map(stored_properties).unwrap_or_default();
        let data_parameter = format!("{PARAMETER}{DATA}");
        let parameters = properties
            .iter()
            .filter(|name| name.starts_with(PARAMETER) && **name != data_parameter);
        let fetches = source.filter(|_| properties.contains(&data_parameter));
        let (mut own, copied, warning): (Gd<Material>, Vec<_>, _) = match (fetches, source) {
            (Some(source), _) => (
                source.duplicate_resource(),
                parameters
                    .map(|name| (name.clone(), name.clone()))
                    .collect(),
                None,
            ),
            (_, Some(source)) if source.is_class("BaseMaterial3D") => {
                let plain = StandardMaterial3D::new_gd();
                let is_taken = |name: &str| {
                    FOLLOWED.contains(&name)
                        || MODES.contains(&name)
                        || name == "next_pass"
                        || name.starts_with("resource_")
                        || name.starts_with("metadata/")
                };
                let lost: Vec<_> = properties
                    .iter()
                    .filter(|name| !is_taken(name) && source.get(*name) != plain.get(*name))
                    .collect();
                let warning = (!lost.is_empty()).then(|| {
                    format!("MODE_ON_DEVICE leaves out the material's {}; use a shader that includes mesh.gdshaderinc", quoted(lost))
                });
                let copied = FOLLOWED.map(|name| (name.into(), format!("{PARAMETER}{name}")));
                (
                    ready_material(Some(source), has_colors).upcast(),
                    copied.into(),
                    warning,
                )
            }
            _ => {
                let warning = "MODE_ON_DEVICE draws with a plain material, as the target's shader does not include mesh.gdshaderinc";
                (
                    ready_material(None, has_colors).upcast(),
                    Vec::new(),
                    source.map(|_| warning.into()),
                )
            }
        };
        RenderingServer::singleton().material_set_param(own.get_rid(), DATA, &data.to_variant());
        warnings.extend(warning);
        let next = next_pass(source)
            .map(|next| Box::new(Self::new(Some(&next), has_colors, data, warnings)));
        own.set_next_pass(next.as_ref().map(|next| next.own.to::<Material>()).as_ref());
        let (revision, mut changes) = (Arc::<Revision>::default(), Sources::default());
        changes.add(&revision);
        // A standard material announces other settings, such as transparency, through its list of properties.
        let watched = match source.and_then(shader_of) {
            Some(shader) => Some((shader.upcast(), "changed")),
            None => source.map(|source| (source.clone().upcast(), "property_list_changed")),
        };
        Self {
            own: SharedResource::new(own),
            source: source_of(source),
            changes,
            _watch: watched.map(|(object, signal)| {
                Connection::new(object, signal, ConnectFlags::default(), move || {
                    revision.touch()
                })
            }),
            next,
            copied: copied
                .iter()
                .map(|(from, to): &(String, String)| (from.into(), to.into()))
                .collect(),
        }
    }

    pub fn is_for(&self, source: Option<&Gd<Material>>) -> bool {
        let is_next_the_same = match (&self.next, next_pass(source)) {
            (Some(own), Some(next)) => own.is_for(Some(&next)),
            (own, next) => own.is_none() && next.is_none(),
        };
        self.source == source_of(source) && self.changes.are_unchanged() && is_next_the_same
    }

    pub fn rid(&self) -> Rid {
        self.own.get_rid()
    }

    /// A material has no signal for a changed parameter.
    pub fn follow(&self, source: &Gd<Material>) {
        let mut own = self.own.to::<Material>();
        for (from, to) in &self.copied {
            let value = source.get(from);
            if own.get(to) != value {
                own.set(to, &value);
            }
        }
        if let Some((own, next)) = self.next.as_ref().zip(source.get_next_pass()) {
            own.follow(&next);
        }
    }
}
