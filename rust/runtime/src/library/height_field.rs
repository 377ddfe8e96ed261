//! A grid of heights as a mesh. To be read back, only the heights travel, and the host makes the
//! triangles. To be drawn from the device, `height_field.glsl` makes the same ones.

use super::column::{Column, Number, Role};
use super::error::LibraryError;
use super::mesh::{Attribute, Attributes, COLOR, Triangles, attribute};
use super::{Recipe, linear};
use crate::data::Region;
use crate::{Fault, ResourceId, TextureKind, kernels};

const MAX_SAMPLES: u64 = 1 << 25;
/// The words of a vertex in `height_field.glsl`.
const VERTEX_WORDS: u32 = 12;

#[derive(Clone, Copy, Debug)]
pub struct HeightGrid {
    /// The samples along x and z, with the margin. With none, a texture's own.
    pub size: [u32; 2],
    pub margin: u32,
    pub step: f64,
    pub skirt: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct HeightInputs {
    pub grid: HeightGrid,
    pub heights: ResourceId,
    pub colors: Option<ResourceId>,
}

/// A finite height for each sample of the grid, and a colour for each or for none.
pub struct HeightField {
    pub grid: HeightGrid,
    heights: Vec<f32>,
    colors: Vec<[f32; 4]>,
}

impl HeightGrid {
    /// Refuses a setting that is wrong whatever the others are.
    pub fn check(&self) -> Result<(), Fault> {
        let [width, depth] = self.size;
        Err(match () {
            _ if self.samples() > MAX_SAMPLES => {
                LibraryError::TooManySamples([width, depth, 1], MAX_SAMPLES).into()
            }
            _ if !(1e-6..=1e9).contains(&self.step) => {
                Fault::must_be("step", "from 1e-6 to 1e9", self.step)
            }
            _ if !(0.0..=1e9).contains(&self.skirt) => {
                Fault::must_be("skirt", "from 0 to 1e9", self.skirt)
            }
            _ => return Ok(()),
        })
    }

    fn samples(&self) -> u64 {
        u64::from(self.size[0]) * u64::from(self.size[1])
    }

    /// The samples within the margin.
    pub fn inner(&self) -> [u32; 2] {
        self.size
            .map(|side| side.saturating_sub(self.margin.saturating_mul(2)))
    }

    /// The mesh's length along x and along z.
    pub fn extent(&self) -> [f32; 2] {
        self.inner()
            .map(|side| (f64::from(side.saturating_sub(1)) * self.step) as f32)
    }

    /// The skirt has as many vertices as quads.
    fn skirt_quads(&self) -> u32 {
        let [width, depth] = self.inner();
        u32::from(self.skirt > 0.0) * 2 * (width + depth - 2)
    }

    /// The mesh's vertices and indices.
    fn counts(&self) -> [u32; 2] {
        let ([width, depth], skirt) = (self.inner(), self.skirt_quads());
        [
            width * depth + skirt,
            ((width - 1) * (depth - 1) + skirt) * 6,
        ]
    }

    /// The vertices that the skirt hangs from, clockwise from the origin as seen from above.
    fn edge(&self) -> Vec<u32> {
        let [width, depth] = self.inner();
        let (half_way, last) = (width + depth - 2, width * depth - 1);
        let vertex = |turn: u32| {
            let along = turn % half_way;
            let x = along.min(width - 1);
            let index = x + (along - x) * width;
            if turn < half_way { index } else { last - index }
        };
        (0..self.skirt_quads()).map(vertex).collect()
    }
}

impl HeightInputs {
    /// The grid with its size, and the heights and the colours.
    pub(super) fn checked(
        &self,
        recipe: &mut Recipe,
    ) -> Result<(HeightGrid, [Option<Attribute>; 2]), Fault> {
        let (role, mut grid) = (Role("heights", self.heights), self.grid);
        let shape = recipe.shape_of(role)?;
        if let Some(texture) = shape.texture().filter(|_| grid.size == [0; 2]) {
            grid.size = [texture.size[0], texture.size[1]];
        }
        grid.check()?;
        let (size, margin, count) = (grid.size, grid.margin, grid.samples() as usize);
        if size == [0; 2] {
            return Err(Fault::unset("grid_size"));
        }
        if grid.inner().iter().any(|side| *side < 2) {
            return Err(LibraryError::SmallGrid { margin, size }.into());
        }
        let of_each_sample = |recipe: &mut Recipe, role: Role, kind| {
            let shape = recipe.shape_of(role)?;
            let holds = match shape.texture() {
                Some(texture) if texture.size[..2] == size => {
                    return Ok(Attribute {
                        column: recipe.red_channel(role, (texture, TextureKind::Flat))?,
                        components: 1,
                        live: recipe.all(count as u32)?,
                        rows: (
                            Region {
                                count,
                                ..Region::range(0, 4)
                            },
                            None,
                        ),
                    });
                }
                Some(texture) => format!("is {texture}"),
                None if shape.count() == count => {
                    let mut input = attribute(recipe, (role, role), kind)?;
                    // A grid has every sample, whatever a counter says.
                    input.rows.1 = None;
                    return Ok(input);
                }
                None => format!("has {} elements", shape.count()),
            };
            let input = format!("{} ({})", role.0, shape.label);
            Err(Fault::from(LibraryError::GridSize {
                size,
                count,
                input,
                holds,
            }))
        };
        let is_float: fn(Number) -> bool = |number| number == Number::FLOAT;
        let heights = of_each_sample(recipe, role, ("height", "floats", is_float))?;
        let colors = self
            .colors
            .map(|colors| of_each_sample(recipe, Role("colors", colors), COLOR));
        Ok((grid, [Some(heights), colors.transpose()?]))
    }
}

impl Recipe<'_, '_> {
    /// Makes a height field's vertices and indices on the stage's lane.
    pub(super) fn triangulate(
        &mut self,
        grid: HeightGrid,
        [heights, colors]: [Option<Attribute>; 2],
    ) -> Result<Attributes, Fault> {
        let heights = heights.expect("a height field has heights").column;
        let tints = colors.map_or(heights, |colors| colors.column);
        let [vertex_count, index_count] = grid.counts();
        let vertices = self.scratch("vertices", vertex_count, VERTEX_WORDS)?;
        let indices = self.scratch("indices", index_count, 1)?;
        self.add(
            linear(vertex_count),
            kernels::HeightField {
                heights: heights.port(),
                colors: tints.port(),
                vertices: vertices.port(),
                indices: indices.port(),
                from_heights: heights.place(),
                from_colors: tints.place(),
                size: grid.size,
                margin: grid.margin,
                vertex_count,
                color_components: colors.map_or(0, |colors| colors.components),
                spacing: grid.step as f32,
                skirt: grid.skirt,
            },
        )?;
        let [all_vertices, all_indices] = [self.all(vertex_count)?, self.all(index_count)?];
        let made = |column, components, live| Attribute {
            column,
            components,
            live,
            rows: (Region::range(0, 0), None),
        };
        let member =
            |first, components| made(Column { first, ..vertices }, components, all_vertices);
        Ok([
            Some(member(0, 3)),
            Some(member(3, 3)),
            colors.map(|colors| member(8, colors.components)),
            Some(member(6, 2)),
            Some(made(indices, 1, all_indices)),
        ])
    }
}

impl HeightField {
    pub(super) fn new(
        grid: HeightGrid,
        heights: Vec<f32>,
        colors: Vec<[f32; 4]>,
    ) -> Result<Self, Fault> {
        match heights.iter().position(|height| !height.is_finite()) {
            Some(index) => Err(LibraryError::BadHeight {
                at: [index as u32 % grid.size[0], index as u32 / grid.size[0]],
                height: heights[index],
            }
            .into()),
            None => Ok(Self {
                grid,
                heights,
                colors,
            }),
        }
    }

    /// The rows of what there is one of for each sample, without the margin.
    fn within_margin<'a, T>(&self, samples: &'a [T]) -> impl Iterator<Item = &'a [T]> + use<'a, T> {
        let ([width, depth], margin) = (self.grid.inner(), self.grid.margin as usize);
        let rows = samples.chunks_exact(self.grid.size[0] as usize);
        let inner = rows.skip(margin).take(depth as usize);
        inner.map(move |row| &row[margin..][..width as usize])
    }

    /// The heights of the mesh's vertices, without the skirt.
    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.within_margin(&self.heights)
    }

    /// Each normal's y is 1. It depends only on the four samples around it, so chunks agree on it.
    fn add_normals(&self, normals: &mut Vec<[f32; 3]>) {
        let [columns, rows] = self.grid.size.map(|side| side as usize);
        let margin = self.grid.margin as usize;
        let row = |z: usize| &self.heights[z * columns..][..columns];
        let around = |at: usize, count: usize| {
            let (low, high) = (at.saturating_sub(1), (at + 1).min(count - 1));
            (
                low,
                high,
                ((high - low) as f64 * self.grid.step).recip() as f32,
            )
        };
        let across = Vec::from_iter((margin..columns - margin).map(|x| (x, around(x, columns))));
        for z in margin..rows - margin {
            let (low, high, per_z) = around(z, rows);
            let [before, own, after] = [low, z, high].map(row);
            normals.extend(across.iter().map(|&(x, (left, right, per_x))| {
                [
                    (own[left] - own[right]) * per_x,
                    1.0,
                    (before[x] - after[x]) * per_z,
                ]
            }));
        }
    }

    /// The cells are cut along the diagonal that both physics engines use for a height map.
    fn indices(&self, edge: &[u32]) -> Vec<u32> {
        let [width, depth] = self.grid.inner();
        let quad = |[a, b, c, d]: [u32; 4]| [a, b, c, b, d, c];
        let mut quads = Vec::with_capacity(self.grid.counts()[1] as usize / 6);
        for start in (0..depth - 1).map(|z| z * width) {
            let cells = start..start + width - 1;
            quads.extend(cells.map(|at| quad([at, at + 1, at + width, at + width + 1])));
        }
        quads.extend((0..edge.len()).map(|turn| {
            let next = (turn + 1) % edge.len();
            let below = |turn| width * depth + turn as u32;
            quad([edge[turn], below(turn), edge[next], below(next)])
        }));
        quads.into_flattened()
    }

    pub fn triangles(&self) -> Triangles {
        let (grid, edge) = (self.grid, self.grid.edge());
        let count = grid.counts()[0] as usize;
        let mut mesh = Triangles {
            positions: Vec::with_capacity(count),
            normals: Vec::with_capacity(count),
            colors: self
                .within_margin(&self.colors)
                .flatten()
                .copied()
                .collect(),
            uvs: Vec::with_capacity(count),
            indices: self.indices(&edge),
        };
        let [along_x, along_z] = grid.inner().map(|side| {
            let place = |at| {
                (
                    (f64::from(at) * grid.step) as f32,
                    at as f32 / (side - 1) as f32,
                )
            };
            Vec::from_iter((0..side).map(place))
        });
        for (heights, (z, v)) in self.rows().zip(along_z) {
            let row = along_x.iter().zip(heights);
            mesh.positions.extend(row.map(|((x, _), y)| [*x, *y, z]));
            mesh.uvs.extend(along_x.iter().map(|(_, u)| [*u, v]));
        }
        self.add_normals(&mut mesh.normals);
        for above in edge.into_iter().map(|index| index as usize) {
            let [x, y, z] = mesh.positions[above];
            mesh.positions.push([x, y - grid.skirt, z]);
            mesh.normals.push(mesh.normals[above]);
            mesh.uvs.push(mesh.uvs[above]);
            mesh.colors.extend(mesh.colors.get(above).copied());
        }
        mesh
    }
}
