//! Buffers or heights as the triangles of a mesh: read back and checked, or laid out in a texture to be drawn.

use std::fmt::Debug;
use std::sync::Arc;

use parking_lot::Mutex;

use super::column::{Column, Number, Role};
use super::height_field::{HeightField, HeightInputs};
use super::recipe::{Live, words};
use super::{Algorithm, Recipe, THREADS};
use crate::data::{Readout, Region, TexelFormat};
use crate::library::error::LibraryError;
use crate::{
    Continuation, Fault, Handle, Input, Lane, MainStep, ReadPlan, Reshape, ResourceId, Sampling,
    Shapes, State, TextureKind, TextureShape, check_room, kernels,
};

/// That of `mesh.glsl` and `mesh.gdshaderinc`.
const TEXTURE_WIDTH: u32 = 2048;
const STATUS_WORDS: usize = 5;
const MAX_GROUPS: u32 = 1024;
/// The texture holds indices as floats, which are exact up to here.
pub(crate) const MAX_ON_DEVICE: u32 = (1 << 24) - 1;
/// About what a vertex or an index takes on its way to the engine.
const HOST_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MeshBuffers {
    pub vertices: ResourceId,
    pub normals: Option<ResourceId>,
    pub colors: Option<ResourceId>,
    pub uvs: Option<ResourceId>,
    pub indices: Option<ResourceId>,
}

#[derive(Clone, Copy, Debug)]
pub enum MeshSource {
    Buffers(MeshBuffers),
    Heights(HeightInputs),
}

/// What a run has read back.
pub enum MeshData {
    Triangles(Triangles),
    Heights(HeightField),
}

/// Whole triangles of finite vertices. An attribute that was not given is empty.
pub struct Triangles {
    pub positions: Vec<[f32; 3]>,
    pub normals: Vec<[f32; 3]>,
    pub colors: Vec<[f32; 4]>,
    pub uvs: Vec<[f32; 2]>,
    pub indices: Vec<u32>,
}

/// Gets a run's mesh, on a helper thread.
pub type MeshTaker = Box<dyn FnOnce(MeshData) -> Result<Option<MainStep>, Fault> + Send>;

pub trait MeshReceiver: Debug + Send + Sync {
    /// Notes a run as it is queued, with the runtime's state locked. One that `is_drawn` from the
    /// device needs no taker.
    fn begin(&self, is_drawn: bool) -> Option<MeshTaker>;
}

/// What the main device draws a mesh from.
#[derive(Debug)]
pub struct DeviceMesh {
    pub texture: Handle,
    /// Its first word is the number of vertices to draw.
    pub status: Handle,
    /// The indices and the counts that were last found to be sound.
    checked: Mutex<Vec<Version>>,
}

/// A buffer with its count, and its number of writes if its contents matter.
type Version = (ResourceId, usize, u64);

#[derive(Debug)]
pub struct Mesh {
    pub source: MeshSource,
    /// Whether the indices are known to be sound, as an isosurface's are.
    pub is_sound: bool,
    /// It is used if the stage runs on the main device.
    pub on_device: Option<Arc<DeviceMesh>>,
    pub receiver: Arc<dyn MeshReceiver>,
}

/// An input that has been checked.
#[derive(Clone, Copy)]
pub(super) struct Attribute {
    pub column: Column,
    pub components: u32,
    pub live: Live,
    /// Its whole elements, and the counter that cuts them short.
    pub rows: (Region, Option<ResourceId>),
}

/// The vertices, normals, colours, texture coordinates and indices.
pub(super) type Attributes = [Option<Attribute>; 5];

/// The field that is taken of a struct, what it must hold, and the test for that.
type Wanted = (&'static str, &'static str, fn(Number) -> bool);
pub(super) const COLOR: Wanted = ("color", "vec3 or vec4", is_vector);

fn is_vector(number: Number) -> bool {
    number.scalar.is_float() && number.components >= 3
}

impl DeviceMesh {
    pub fn new(state: &mut State) -> Self {
        Self {
            texture: state.new_texture("mesh", [1; 2]),
            status: state.new_typed_buffer("mesh status", Arc::new(words()), STATUS_WORDS),
            checked: Mutex::default(),
        }
    }
}

/// `counted` is the buffer whose live count applies.
pub(super) fn attribute(
    recipe: &mut Recipe,
    (role, counted): (Role, Role),
    (field, wanted, accepts): Wanted,
) -> Result<Attribute, Fault> {
    let shape = recipe.shape_of(role)?;
    let has_fields = shape.layout().is_some_and(|layout| {
        matches!(&layout.element, compute_nodes_shader::Type::Struct(fields) if fields.members.len() > 1)
    });
    let (column, number) = recipe.numbers(role, has_fields.then_some(field), wanted, accepts)?;
    recipe.check_covers(role, counted)?;
    let live = recipe.live(counted.1)?;
    let rows = shape.layout().map_or(
        Region {
            count: 0,
            ..Region::range(0, 0)
        },
        |layout| layout.elements(0, live.capacity as usize),
    );
    Ok(Attribute {
        column,
        components: number.components,
        live,
        rows: (rows, recipe.preview.counter_of(counted.1)),
    })
}

impl MeshBuffers {
    fn attributes(&self, recipe: &mut Recipe) -> Result<Attributes, Fault> {
        let MeshBuffers {
            vertices,
            normals,
            colors,
            uvs,
            indices,
        } = *self;
        let is_pair: fn(Number) -> bool =
            |number| number.scalar.is_float() && number.components == 2;
        let is_index: fn(Number) -> bool =
            |number| !number.scalar.is_float() && number.components == 1;
        let inputs: [(_, _, Wanted); 5] = [
            (
                "vertices",
                Some(vertices),
                ("position", "vec3 or vec4", is_vector),
            ),
            ("normals", normals, ("normal", "vec3 or vec4", is_vector)),
            ("colors", colors, COLOR),
            ("uvs", uvs, ("uv", "vec2", is_pair)),
            ("indices", indices, ("index", "ints or uints", is_index)),
        ];
        let mut attributes = Attributes::default();
        for (slot, (name, buffer, kind)) in attributes.iter_mut().zip(inputs) {
            let Some(role) = buffer.map(|buffer| Role(name, buffer)) else {
                continue;
            };
            let counted = if name == "indices" {
                role
            } else {
                Role("vertices", vertices)
            };
            *slot = Some(attribute(recipe, (role, counted), kind)?);
        }
        Ok(attributes)
    }
}

impl Algorithm for Mesh {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let on_device = self
            .on_device
            .clone()
            .filter(|_| recipe.place.1.lane == Lane::Frame);
        let (attributes, heights) = match self.source {
            MeshSource::Buffers(buffers) => (buffers.attributes(recipe)?, None),
            MeshSource::Heights(inputs) => {
                let (grid, samples) = inputs.checked(recipe)?;
                let made = on_device
                    .as_ref()
                    .map(|_| recipe.triangulate(grid, samples));
                (made.transpose()?.unwrap_or_default(), Some((grid, samples)))
            }
        };
        if let Some(mesh) = &on_device {
            lay_out(recipe, mesh, &attributes)?;
        }
        let (receiver, label, is_sound) =
            (self.receiver.clone(), recipe.place.0.clone(), self.is_sound);
        recipe.add_continuation(Arc::new(move |state| {
            let Continuation { reads, work } = match (receiver.begin(on_device.is_some()), heights)
            {
                (Some(take), None) => read_back(attributes, |read| take(triangles(read)?)),
                (Some(take), Some((grid, samples))) => {
                    read_back(samples, move |[heights, colors]| {
                        let heights = vectors::<1>(&heights).into_flattened();
                        take(MeshData::Heights(HeightField::new(
                            grid,
                            heights,
                            vectors(&colors),
                        )?))
                    })
                }
                (None, _) => {
                    check_on_device(state, on_device.clone().filter(|_| !is_sound)?, attributes)?
                }
            };
            let label = label.clone();
            let work = Box::new(move |read| work(read).map_err(|fault| fault.at(label)));
            Some(Continuation { reads, work })
        }));
        Ok(())
    }
}

fn lay_out(recipe: &mut Recipe, mesh: &DeviceMesh, attributes: &Attributes) -> Result<(), Fault> {
    let [Some(vertices), _, colors, _, indices] = *attributes else {
        unreachable!("a mesh has vertices")
    };
    let (vertices, indices) = (vertices.live, indices.unwrap_or(vertices).live);
    let most = vertices.capacity.max(indices.capacity / 3);
    if most > MAX_ON_DEVICE {
        return Err(LibraryError::TooLargeForDevice(most).into());
    }
    let texels = 1 + indices.capacity / 3 + vertices.capacity * (2 + u32::from(colors.is_some()));
    let shape = TextureShape {
        kind: TextureKind::Flat,
        size: [TEXTURE_WIDTH, texels.div_ceil(TEXTURE_WIDTH), 1],
        format: TexelFormat::RGBA32F,
        levels: 1,
    };
    let (texture, status) = (mesh.texture.id(), mesh.status.id());
    if recipe.shape(texture)?.texture() != Some(shape) {
        recipe
            .fit(texture, Reshape::Texture(shape))
            .map_err(|fault| fault.at("MODE_ON_DEVICE"))?;
    }
    recipe.overwrite(texture);
    recipe.overwrite(status);
    let absent = Column {
        stride: 0,
        ..Column::words(recipe.all(0)?.counter)
    };
    let [positions, normals, tints, uvs, corners] =
        attributes.map(|attribute| attribute.map_or(absent, |attribute| attribute.column));
    let groups = most.div_ceil(THREADS).clamp(1, MAX_GROUPS);
    let body = kernels::Mesh {
        vertex_counter: vertices.counter.into(),
        index_counter: indices.counter.into(),
        vertices: positions.port(),
        normals: normals.port(),
        colors: tints.port(),
        uvs: uvs.port(),
        indices: corners.port(),
        status: status.into(),
        data: Input::Texture(texture, 0, Sampling::default()),
        is_header: false,
        from_vertices: positions.place(),
        from_normals: normals.place(),
        from_colors: tints.place(),
        from_uvs: uvs.place(),
        from_indices: corners.place(),
        capacity: [vertices.capacity, indices.capacity],
        invocations: groups * THREADS,
        has_alpha: colors.is_some_and(|colors| colors.components == 4).into(),
    };
    recipe.work_in_place();
    recipe.add(
        [1; 3],
        kernels::Mesh {
            is_header: true,
            ..body
        },
    )?;
    recipe.add([groups, 1, 1], body)
}

/// Reads what the kernel has found, unless nothing that it depends on has changed.
fn check_on_device(
    state: &State,
    mesh: Arc<DeviceMesh>,
    attributes: Attributes,
) -> Option<Continuation> {
    let [vertices, .., indices] = attributes;
    let mut versions = Vec::new();
    for (attribute, are_contents_checked) in [(vertices, false), (indices, true)] {
        let Some(Attribute {
            column,
            rows: (rows, counter),
            ..
        }) = attribute
        else {
            continue;
        };
        let writes = if are_contents_checked {
            state.write_count(column.buffer)
        } else {
            0
        };
        versions.push((column.buffer, rows.count, writes));
        versions.extend(counter.map(|counter| (counter, 0, state.write_count(counter))));
    }
    if *mesh.checked.lock() == versions {
        return None;
    }
    let status = ReadPlan::bytes(
        (mesh.status.id(), 0),
        Region::range(0, STATUS_WORDS * 4),
        None,
    );
    let check = move |read: Vec<Readout>| {
        let [_, vertex_count, index_count, has_stray, stray] =
            std::array::from_fn(|word| read[0].word(0, word));
        let stray = (has_stray != 0).then_some(stray);
        check_triangles(
            vertex_count as usize,
            indices.map(|_| index_count as usize),
            stray,
        )?;
        *mesh.checked.lock() = versions;
        Ok(None)
    };
    Some(Continuation {
        reads: vec![status],
        work: Box::new(check),
    })
}

fn check_triangles(
    vertices: usize,
    indices: Option<usize>,
    stray: Option<u32>,
) -> Result<(), Fault> {
    let error = match (indices, stray) {
        (_, Some(index)) => LibraryError::StrayIndex {
            index: index as i32,
            vertices,
        },
        (Some(count), _) if count % 3 != 0 => LibraryError::LooseIndices(count),
        (None, _) if !vertices.is_multiple_of(3) => LibraryError::LooseVertices(vertices),
        _ => return Ok(()),
    };
    Err(error.into())
}

/// An input that is set, with its rows.
type Read = Option<(Attribute, Readout)>;

/// An input's live elements. A component that they lack is 1.
fn vectors<const N: usize>(input: &Read) -> Vec<[f32; N]> {
    let Some((
        Attribute {
            column,
            components,
            rows,
            ..
        },
        read,
    )) = input
    else {
        return Vec::new();
    };
    let first = column.first as usize - rows.0.offset / 4;
    let component = |row, index: usize| match index < *components as usize {
        true => f32::from_bits(read.word(row, first + index)),
        false => 1.0,
    };
    (0..read.region.count)
        .map(|row| std::array::from_fn(|index| component(row, index)))
        .collect()
}

fn read_back<const N: usize>(
    inputs: [Option<Attribute>; N],
    take: impl FnOnce([Read; N]) -> Result<Option<MainStep>, Fault> + Send + 'static,
) -> Continuation {
    let plan =
        |input: &Attribute| ReadPlan::bytes((input.column.buffer, 0), input.rows.0, input.rows.1);
    let work = move |read: Vec<Readout>| {
        check_room(read.iter().map(|read| read.region.count).max().unwrap_or(0) * HOST_BYTES)?;
        let mut read = read.into_iter();
        take(inputs.map(|input| Some((input?, read.next()?))))
    };
    Continuation {
        reads: inputs.iter().flatten().map(plan).collect(),
        work: Box::new(work),
    }
}

fn triangles([vertices, normals, colors, uvs, indices]: [Read; 5]) -> Result<MeshData, Fault> {
    let positions: Vec<[f32; 3]> = vectors(&vertices);
    let given: Vec<u32> = vectors(&indices)
        .into_iter()
        .map(|[index]| index.to_bits())
        .collect();
    let stray = given
        .iter()
        .copied()
        .max()
        .filter(|highest| *highest as usize >= positions.len());
    check_triangles(
        positions.len(),
        indices.as_ref().map(|_| given.len()),
        stray,
    )?;
    if let Some(index) = positions
        .iter()
        .position(|position| !position.iter().all(|x| x.is_finite()))
    {
        return Err(LibraryError::NotFinite {
            index,
            position: positions[index],
        }
        .into());
    }
    Ok(MeshData::Triangles(Triangles {
        indices: if indices.is_some() {
            given
        } else {
            (0..positions.len() as u32).collect()
        },
        positions,
        normals: vectors(&normals),
        colors: vectors(&colors),
        uvs: vectors(&uvs),
    }))
}
