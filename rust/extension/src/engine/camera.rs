//! The current cameras of a viewport, as `camera.glslinc` takes them.

use compute_nodes_graph::NodeId;
use compute_nodes_runtime::Fault;
use compute_nodes_runtime::data::Value;
use glam::{Mat4, Vec3, Vec4};
use godot::classes::Viewport;
use godot::init::is_main_thread;
use godot::prelude::*;

use super::error::ObjectError;
use super::scene_tree;
use crate::registry;

#[derive(Clone, Copy)]
struct View {
    position: Vector3,
    /// Takes a point relative to `position` to clip space.
    to_clip: Projection,
}

impl View {
    /// Stands in for a missing camera. Every point maps to the middle of the screen, so nothing is culled.
    const NONE: Self = Self {
        position: Vector3::ZERO,
        to_clip: Projection::new([
            Vector4::ZERO,
            Vector4::ZERO,
            Vector4::ZERO,
            Vector4::new(0.0, 0.0, 0.0, 1.0),
        ]),
    };

    fn spatial(viewport: &Viewport) -> Option<Self> {
        let camera = viewport.get_camera_3d()?;
        let Transform3D { basis, origin } = camera.get_camera_transform();
        let turn = Transform3D::new(basis.transposed(), Vector3::ZERO);
        Some(Self {
            position: origin,
            to_clip: camera.get_camera_projection() * Projection::from(turn),
        })
    }

    fn planar(viewport: &Viewport) -> Option<Self> {
        // The engine tells a camera of its move only after the frame's pipelines have run.
        viewport.get_camera_2d()?.force_update_transform();
        let (canvas, half) = (
            viewport.get_canvas_transform(),
            viewport.get_visible_rect().size / 2.0,
        );
        let middle = (canvas.determinant() != 0.0).then(|| canvas.affine_inverse() * half)?;
        let mut to_clip = Self::NONE.to_clip;
        for (column, axis) in to_clip.cols.iter_mut().zip([canvas.a, canvas.b]) {
            (column.x, column.y) = (axis.x / half.x, -axis.y / half.y);
        }
        Some(Self {
            position: Vector3::new(middle.x, middle.y, 0.0),
            to_clip,
        })
    }

    fn to_value(self) -> Value {
        let columns = self.to_clip.cols.map(|column| column.to_array());
        let matrix = Mat4::from_cols_array_2d(&columns);
        let planes = (0..6).map(|side| {
            let plane = matrix.row(3) + matrix.row(side / 2) * [1.0, -1.0][side % 2];
            // A 2D view has no near and no far side.
            let plane = match plane.truncate() {
                Vec3::ZERO => Vec4::W * f32::MAX,
                normal => plane / normal.length(),
            };
            vector(&plane.to_array())
        });
        let to_clip = Value::matrix(4, 4, |column, row| columns[column][row].into());
        Value::Record(vec![
            ("position".into(), vector(&self.position.to_array())),
            ("to_clip".into(), to_clip),
            ("planes".into(), Value::List(planes.collect())),
        ])
    }
}

fn vector(components: &[f32]) -> Value {
    Value::vector(components.iter().map(|it| f64::from(*it)), false)
}

/// A stage that is outside the tree has the main viewport. Only the main thread may look at one.
pub fn cameras_of(stage: NodeId) -> Result<Value, Fault> {
    if !is_main_thread() {
        return Err(ObjectError::CameraOnThread.into());
    }
    let node = registry::node(stage).filter(|node| node.is_inside_tree());
    let own = node.and_then(|node| node.get_viewport());
    let viewport = own.or_else(|| Some(scene_tree()?.get_root()?.upcast()));
    let planar = viewport.as_deref().and_then(View::planar);
    let spatial = viewport.as_deref().and_then(View::spatial).or(planar);
    let views = [("spatial", spatial), ("planar", planar)];
    Ok(Value::Record(Vec::from_iter(views.map(|(name, view)| {
        (name.into(), view.unwrap_or(View::NONE).to_value())
    }))))
}
