//! The ports and parameters that an effect is given with each view.

use crate::classes::error::EffectError;
use compute_nodes_graph::Stage;
use compute_nodes_runtime::data::{Numeric, TexelFormat, Value};
use compute_nodes_runtime::{Fault, PortInfo, Signature};
use compute_nodes_shader::{PortKind, Scalar};
use godot::prelude::*;

pub const COLOR: &str = "color_image";
pub const SCENE_DATA: &str = "scene_data_block";
const DEPTH: &str = "depth_texture";

#[derive(Clone, Copy, PartialEq)]
pub enum Filling {
    Color,
    Depth,
    SceneData,
    Screen,
    NormalRoughness,
    Velocity,
    Temporary,
}

impl Filling {
    /// What fills a port that nothing is bound to.
    pub fn of(port: &PortInfo) -> Option<Self> {
        match port.name.as_str() {
            _ if port.is_named(COLOR) => Some(Self::Color),
            _ if port.is_named(DEPTH) => Some(Self::Depth),
            _ if port.is_named(SCENE_DATA) => Some(Self::SceneData),
            _ if port.image().is_none() => None,
            "screen_texture" => Some(Self::Screen),
            "normal_roughness_texture" => Some(Self::NormalRoughness),
            "velocity_texture" => Some(Self::Velocity),
            name => name.starts_with("temp_").then_some(Self::Temporary),
        }
    }

    /// Whether it is the engine's alone, so that the inspector has nothing to offer for it.
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Color | Self::Depth | Self::SceneData)
    }

    /// The engine would refuse a port of another kind on every frame, in its own words.
    pub fn check(self, port: &PortInfo) -> Result<(), Fault> {
        use PortKind::{SampledTexture, StorageImage, Texture, UniformBuffer};
        let is_flat = port.texture_kind() == Some(compute_nodes_runtime::TextureKind::Flat);
        let wanted = match (self, &port.port.kind) {
            (Self::Color, StorageImage(_))
            | (Self::Color | Self::Depth, SampledTexture(_) | Texture(_))
            | (Self::SceneData, UniformBuffer(_)) => return Ok(()),
            (Self::Color, _) => "an image2D or a sampler2D",
            (Self::Depth, _) => "a sampler2D",
            (Self::SceneData, _) => "a uniform block",
            _ if !is_flat || port.port.count > 1 => "one sampler2D or image2D",
            (Self::Screen, _) if port.port.access.stores => {
                "only read, as it is a copy; store to \"color_image\""
            }
            _ => return Ok(()),
        };
        Err(EffectError::WrongPort {
            port: port.name.clone(),
            wanted,
        }
        .into())
    }
}

/// The ports that the effect fills in.
pub fn filled_ports<'a>(stage: &Stage, signature: &'a Signature) -> Vec<(&'a PortInfo, Filling)> {
    let is_bound = |port: &PortInfo| {
        stage
            .binding(|name| port.is_named(name))
            .is_some_and(|binding| binding.target.is_some())
    };
    let filled = signature
        .ports
        .iter()
        .filter_map(|port| Some((port, Filling::of(port)?)));
    filled
        .filter(|(port, filling)| filling.is_fixed() || !is_bound(port))
        .collect()
}

/// The format of a temporary texture that this port makes.
pub fn temporary_format(port: &PortInfo) -> TexelFormat {
    port.format()
        .unwrap_or(match port.image().map(|image| image.sampled) {
            Some(Scalar::Uint) => TexelFormat::plain(4, 32, Numeric::Uint),
            Some(Scalar::Int) => TexelFormat::plain(4, 32, Numeric::Int),
            _ => TexelFormat::RGBA16F,
        })
}

/// The parameters that come with a view, by index. One of another type, such as a view matrix
/// named `view`, is the user's.
pub fn view_parameters(
    signature: &Signature,
    size: Vector2i,
    view: u32,
) -> impl Iterator<Item = (usize, Value)> {
    let size = Value::vector([size.x.into(), size.y.into()], true);
    let values = [("raster_size", size), ("view", Value::Int(view.into()))];
    values.into_iter().filter_map(|(name, value)| {
        let index = signature.parameter(name).ok()?;
        signature.parameters[index].check(&value).ok()?;
        Some((index, value))
    })
}
