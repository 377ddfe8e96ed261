//! Finds the cells of a flow field that the engine's objects cover.

use compute_nodes_runtime::library::FlowArea;
use compute_nodes_runtime::{Code, Fault, zeroed};
use godot::classes::image::Format;
use godot::classes::{
    BoxShape3D, Image, PhysicsServer2D, PhysicsServer3D, PhysicsShapeQueryParameters2D,
    PhysicsShapeQueryParameters3D, RectangleShape2D, Texture2D, TileMapLayer, Viewport,
};
use godot::prelude::*;

/// How many bodies one look can tell apart.
const MAX_BODIES: i32 = 256;
/// A body that only touches a cell's edge does not cover it.
const EDGE_SHARE: f32 = 0.05;
/// A 3D body is a wall if it reaches above this share of a cell over the ground plane, and below the next.
const HEIGHTS: [f32; 2] = [0.25, 1.0];

pub struct Walls {
    area: FlowArea,
    size: [usize; 2],
    /// A `uint` for each cell.
    pub words: Vec<u8>,
}

impl Walls {
    pub fn new(area: FlowArea) -> Result<Self, Fault> {
        let size = area.cells()?;
        Ok(Self {
            area,
            size,
            words: zeroed(size[0] * size[1] * 4)?,
        })
    }

    fn mark(&mut self, x: usize, y: usize) {
        self.words[(y * self.size[0] + x) * 4] = 1;
    }

    fn place(&self, x: f32, y: f32) -> Vector2 {
        Vector2::from_array(self.area.origin) + Vector2::new(x, y) * self.area.cell_size
    }

    /// The texture is stretched over the bounds.
    pub fn add_texture(&mut self, texture: &Gd<Texture2D>) -> Result<(), Fault> {
        let no_pixels = || Fault::new(Code::Unconfigured, "obstacles has no pixels");
        let source = texture
            .get_image()
            .filter(|image| !image.is_empty())
            .ok_or_else(no_pixels)?;
        let mut image = Image::new_gd();
        image.copy_from(&source);
        image.decompress();
        image.convert(Format::R8);
        let (texels, width, height) = (
            image.get_data(),
            image.get_width() as usize,
            image.get_height() as usize,
        );
        let texels = texels
            .as_slice()
            .get(..width * height)
            .ok_or_else(no_pixels)?;
        let FlowArea {
            size, cell_size, ..
        } = self.area;
        let texel = |cell: usize, axis: usize, side: usize| {
            (((cell as f32 + 0.5) * cell_size / size[axis] * side as f32) as usize).min(side - 1)
        };
        for y in 0..self.size[1] {
            let row = &texels[texel(y, 1, height) * width..][..width];
            (0..self.size[0])
                .filter(|x| row[texel(*x, 0, width)] > 127)
                .for_each(|x| self.mark(x, y));
        }
        Ok(())
    }

    /// Marks each cell whose middle lies in a tile with collision, or that holds such a tile's middle.
    pub fn add_tiles(&mut self, layer: &Gd<TileMapLayer>) {
        let Some(tiles) = layer.get_tile_set() else {
            return;
        };
        let to_cells = Transform2D::from_angle_scale_skew_origin(
            0.0,
            Vector2::splat(self.area.cell_size),
            0.0,
            self.place(0.0, 0.0),
        );
        let to_cells = to_cells.affine_inverse() * layer.get_global_transform();
        if to_cells.determinant() == 0.0 {
            return;
        }
        let (to_layer, tile_size) = (
            to_cells.affine_inverse(),
            tiles.get_tile_size().to_vector2(),
        );
        let is_square = tiles.get_tile_shape() == godot::classes::tile_set::TileShape::SQUARE;
        let collides = |tile: &Vector2i| {
            let data = layer.get_cell_tile_data(*tile);
            data.is_some_and(|data| {
                (0..tiles.get_physics_layers_count())
                    .any(|index| data.get_collision_polygons_count(index) > 0)
            })
        };
        for tile in layer.get_used_cells().iter_shared().filter(collides) {
            let middle = layer.map_to_local(tile);
            let shape = Rect2::new(middle - tile_size / 2.0, tile_size);
            let (covered, own) = (to_cells * shape, (to_cells * middle).floor());
            let span = |axis: usize| {
                covered.position.to_array()[axis] as usize
                    ..(covered.end().to_array()[axis].ceil() as usize).min(self.size[axis])
            };
            let (columns, rows) = (span(0), span(1));
            for (x, y) in rows.flat_map(|y| columns.clone().map(move |x| (x, y))) {
                let cell = Vector2::new(x as f32, y as f32);
                let local = to_layer * (cell + Vector2::splat(0.5));
                if cell == own
                    || if is_square {
                        shape.contains_point(local)
                    } else {
                        layer.local_to_map(local) == tile
                    }
                {
                    self.mark(x, y);
                }
            }
        }
    }

    /// Marks each cell that a static body of the viewport's 2D or 3D world reaches into.
    pub fn add_bodies(&mut self, viewport: &Gd<Viewport>, mask: u32) {
        let cell_size = self.area.cell_size;
        if let Some(mut space) = viewport
            .find_world_2d()
            .and_then(|world| world.get_direct_space_state())
        {
            let (mut shape, mut query) = (
                RectangleShape2D::new_gd(),
                PhysicsShapeQueryParameters2D::new_gd(),
            );
            query.set_shape(&shape);
            query.set_collision_mask(mask);
            self.add_where([0, 0], self.size, &mut |area| {
                shape.set_size(area.size);
                query.set_transform(Transform2D::from_angle_origin(0.0, area.center()));
                let hits = space
                    .intersect_shape_ex(&query)
                    .max_results(MAX_BODIES)
                    .done();
                let mode = |hit: VarDictionary| {
                    PhysicsServer2D::singleton().body_get_mode(hit.at("rid").to())
                };
                hits.iter_shared()
                    .any(|hit| mode(hit) == godot::classes::physics_server_2d::BodyMode::STATIC)
            });
        }
        if let Some(mut space) = viewport
            .find_world_3d()
            .and_then(|world| world.get_direct_space_state())
        {
            let (mut shape, mut query) = (
                BoxShape3D::new_gd(),
                PhysicsShapeQueryParameters3D::new_gd(),
            );
            let [low, high] = HEIGHTS.map(|share| share * cell_size);
            shape.set_margin(0.0);
            query.set_shape(&shape);
            query.set_collision_mask(mask);
            self.add_where([0, 0], self.size, &mut |area| {
                shape.set_size(Vector3::new(area.size.x, high - low, area.size.y));
                let middle = Vector3::new(area.center().x, (low + high) / 2.0, area.center().y);
                query.set_transform(Transform3D::IDENTITY.translated(middle));
                let hits = space
                    .intersect_shape_ex(&query)
                    .max_results(MAX_BODIES)
                    .done();
                let mode = |hit: VarDictionary| {
                    PhysicsServer3D::singleton().body_get_mode(hit.at("rid").to())
                };
                hits.iter_shared()
                    .any(|hit| mode(hit) == godot::classes::physics_server_3d::BodyMode::STATIC)
            });
        }
    }

    /// Halves a block of cells for as long as it touches a body, so open ground takes few looks.
    fn add_where(
        &mut self,
        first: [usize; 2],
        size: [usize; 2],
        touches: &mut impl FnMut(Rect2) -> bool,
    ) {
        let extent = Vector2::from_array(size.map(|side| side as f32)) * self.area.cell_size;
        let area = Rect2::new(self.place(first[0] as f32, first[1] as f32), extent);
        if !touches(area.grow(-EDGE_SHARE * self.area.cell_size)) {
            return;
        }
        if size == [1, 1] {
            return self.mark(first[0], first[1]);
        }
        let axis = usize::from(size[1] > size[0]);
        let (mut second, mut halves) = (first, [size; 2]);
        halves[0][axis] /= 2;
        halves[1][axis] -= halves[0][axis];
        second[axis] += halves[0][axis];
        self.add_where(first, halves[0], touches);
        self.add_where(second, halves[1], touches);
    }
}
