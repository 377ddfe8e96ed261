//! The surface on which a field of samples crosses a level, as vertices, normals and indices.

use std::sync::Arc;

use super::column::{Column, Number, Role};
use super::cubes::{CASES, MOST_TRIANGLES_IN_A_CELL};
use super::recipe::words;
use super::{Algorithm, Lattice, Offer, Recipe};
use crate::data::Layout;
use crate::library::error::LibraryError;
use crate::{Fault, Handle, Reshape, ResourceId, State, TextureKind, kernels, volume};

/// It fills no port. A mesh stage finds it by this.
pub const SURFACE_OFFER: Offer = Offer {
    name: "surface",
    blocks: &[],
    class: "ComputeIsosurface",
    lists_agents: false,
};

/// Eight things are counted for each sample at most, in 32 bits.
const MAX_SAMPLES: u64 = 1 << 28;
const MAX_TRIANGLES: u32 = 100_000_000;
/// These are those of `isosurface.glsl`.
pub const RUNS_IN_A_GROUP: u32 = 16;
pub const SAMPLES_IN_A_RUN: u32 = 32;
const STEPS: [u32; 5] = [0, 1, 2, 3, 4];

const OUTPUTS: [(&str, Number); 3] = [
    ("vertices", Number::VEC3),
    ("normals", Number::VEC3),
    ("indices", Number::INT),
];

#[derive(Clone, Copy, Debug)]
pub struct SurfaceSettings {
    /// With a size of zero, a texture's own counts.
    pub lattice: Lattice,
    pub level: f32,
    pub margin: u32,
    pub max_triangles: u32,
}

#[derive(Debug)]
pub struct Isosurface {
    pub settings: SurfaceSettings,
    pub field: ResourceId,
    /// The vertices, the normals and the indices.
    pub outputs: [ResourceId; 3],
}

impl SurfaceSettings {
    /// Refuses a setting that is wrong whatever the others are.
    pub fn check(&self) -> Result<(), Fault> {
        let Lattice { size, step, .. } = self.lattice;
        let fault = match () {
            _ if volume(size) > MAX_SAMPLES => {
                LibraryError::TooManySamples(size, MAX_SAMPLES).into()
            }
            _ if step <= 0.0 => Fault::must_be("step", "above 0", step),
            _ if !self.level.is_finite() => Fault::must_be("level", "finite", self.level),
            _ if !(1..=MAX_TRIANGLES).contains(&self.max_triangles) => Fault::must_be(
                "max_triangles",
                format_args!("from 1 to {MAX_TRIANGLES}"),
                self.max_triangles,
            ),
            _ => return self.lattice.check(),
        };
        Err(fault)
    }

    /// The samples within the margin.
    fn inner(&self) -> Result<[u32; 3], Fault> {
        let (size, margin) = (self.lattice.size, self.margin);
        let inner = size.map(|side| side.saturating_sub(margin.saturating_mul(2)));
        match inner.iter().all(|side| *side >= 2) {
            true => Ok(inner),
            false if volume(size) == 0 => Err(Fault::unset("size")),
            false => Err(LibraryError::WideMargin { margin, size }.into()),
        }
    }
}

impl Isosurface {
    /// Empty outputs for a stage that is given none, each with its counter.
    pub fn new_outputs(state: &mut State) -> [[Handle; 2]; 3] {
        OUTPUTS.map(|(name, number)| {
            let counter = state.new_typed_buffer(name, Arc::new(words()), 1);
            let buffer = state.new_typed_buffer(name, Arc::new(Layout::array(number.ty())), 0);
            let counted = state.set_counter(buffer.id(), Some(counter.id()));
            counted.expect("a new buffer takes any counter");
            [buffer, counter]
        })
    }

    /// The field as floats in a buffer, and the settings with its size.
    fn samples(&self, recipe: &mut Recipe) -> Result<(Column, SurfaceSettings), Fault> {
        let (role, mut settings) = (Role("field", self.field), self.settings);
        let (shape, size) = (recipe.shape_of(role)?, settings.lattice.size);
        let mismatch = |holds: String| {
            Fault::from(LibraryError::FieldSize {
                size,
                samples: volume(size),
                field: shape.label.to_string(),
                holds: holds.to_string(),
            })
        };
        let Some(texture) = shape.texture() else {
            settings.inner()?;
            if shape.count() as u64 != volume(size) {
                return Err(mismatch(format!("has {} elements", shape.count())));
            }
            let (column, _) =
                recipe.numbers(role, None, "floats", |number| number == Number::FLOAT)?;
            return Ok((column, settings));
        };
        let samples = recipe.red_channel(role, (texture, TextureKind::Volume))?;
        if volume(size) > 0 && size != texture.size {
            return Err(mismatch(format!("is {texture}")));
        }
        settings.lattice.size = texture.size;
        settings.check()?;
        Ok((samples, settings))
    }

    /// Gives the outputs these capacities, and gives each with its counter.
    fn fit_outputs(
        &self,
        recipe: &mut Recipe,
        counts: [u32; 3],
    ) -> Result<Vec<(Column, ResourceId)>, Fault> {
        let (mut roles, mut fitted) = (vec![Role("field", self.field)], Vec::new());
        for (((name, number), buffer), count) in OUTPUTS.into_iter().zip(self.outputs).zip(counts) {
            let role = Role(name, buffer);
            recipe.shape_of(role)?;
            let counter = Role("an output's counter", recipe.require_counter(buffer, 0)?);
            if recipe.shape_of(counter)?.byte_size == 0 {
                recipe.fit_numbers(counter, Number::UINT, 1)?;
            }
            for other in &roles {
                recipe.check_apart(role, *other)?;
                recipe.check_not_counter(*other, role)?;
                // The vertices and the normals are as many, and so may share one.
                if name == "indices" {
                    recipe.check_not_counter(counter, *other)?;
                }
            }
            recipe.overwrite(counter.1);
            // Keeping the old mesh would take a copy and a clear, which go ahead of more urgent jobs.
            let shape = recipe.shape_of(role)?;
            let grows =
                |own: &&Arc<Layout>| own.fixed_count.is_none() && shape.count() < count as usize;
            if let Some(own) = shape
                .layout()
                .filter(grows)
                .filter(|own| own.element == number.ty())
            {
                recipe
                    .fit(buffer, Reshape::Retype(own.clone(), count as usize))
                    .map_err(|fault| fault.at(name))?;
            }
            fitted.push((recipe.fit_numbers(role, number, count)?, counter.1));
            roles.push(role);
        }
        Ok(fitted)
    }
}

impl Algorithm for Isosurface {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let (field, settings) = self.samples(recipe)?;
        let (
            inner,
            SurfaceSettings {
                lattice,
                max_triangles,
                ..
            },
        ) = (settings.inner()?, settings);
        let cells = volume(inner.map(|side| side - 1)) as u32;
        let most = [volume(inner) as u32 * 3, cells * MOST_TRIANGLES_IN_A_CELL];
        let capacity = most.map(|most| most.min(max_triangles));
        let outputs = self.fit_outputs(recipe, [capacity[0], capacity[0], capacity[1] * 3])?;
        let [vertices, normals, indices] = [0, 1, 2].map(|output| outputs[output].0);

        let runs = inner[0].div_ceil(SAMPLES_IN_A_RUN) * inner[1] * inner[2];
        let work = recipe.scratch("work", runs * 8 + 2, 1)?;
        let cases = recipe.table("cases", &CASES)?;
        let coordinates = recipe.table("coordinates", &lattice.coordinates())?;
        let add = |recipe: &mut Recipe, step, table: ResourceId, to: &[Column]| {
            let [first, second, third] =
                [0, 1, 2].map(|port| to.get(port).copied().unwrap_or(work));
            let groups = if step == STEPS[STEPS.len() - 1] {
                1
            } else {
                runs.div_ceil(RUNS_IN_A_GROUP)
            };
            recipe.add(
                [groups, 1, 1],
                kernels::Isosurface {
                    field: field.port(),
                    work: work.port(),
                    table: table.into(),
                    first: first.port(),
                    second: second.port(),
                    third: third.port(),
                    step,
                    size: lattice.size,
                    margin: settings.margin,
                    from: field.place(),
                    to_first: first.place(),
                    to_second: second.place(),
                    capacity,
                    level: settings.level,
                },
            )
        };
        let [signs, counts, place_vertices, place_triangles, totals] = STEPS;
        add(recipe, signs, cases, &[])?;
        add(recipe, counts, cases, &[])?;
        recipe.sum_up(
            Column {
                first: runs * 4,
                ..work
            },
            runs * 4 + 1,
        )?;
        // A cancel must not leave new vertices with old indices.
        recipe.work_in_place();
        add(recipe, place_vertices, coordinates, &[vertices, normals])?;
        add(recipe, place_triangles, cases, &[indices])?;
        add(
            recipe,
            totals,
            cases,
            &[0, 1, 2].map(|output| Column {
                buffer: outputs[output].1,
                ..work
            }),
        )?;
        if capacity != most {
            recipe.check_word((work.buffer, runs as usize * 8 + 1), move |needed| {
                match needed <= max_triangles {
                    true => Ok(()),
                    false => Err(LibraryError::TooManyTriangles {
                        needed,
                        max_triangles,
                    }
                    .into()),
                }
            });
        }
        Ok(())
    }
}

impl State {
    /// Gives back the room past as many elements as `counted` has alive, if the host knows that.
    pub fn trim_to_live(&mut self, id: ResourceId, counted: ResourceId) -> Option<()> {
        let live = self.known_live_count(counted)?.min(self.buffer(id).count);
        self.fit(id, &Reshape::Count(live)).ok()
    }
}
