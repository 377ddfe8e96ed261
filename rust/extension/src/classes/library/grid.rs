use std::sync::Arc;

use compute_nodes_graph::Links;
use compute_nodes_runtime::library::{
    Agents, Algorithm, GRID_OFFER, Grid, GridSettings, Offer, Probe,
};
use compute_nodes_runtime::{Fault, Handle, ResourceId, Workspace};
use godot::prelude::*;

use super::class::{Link, Recipe, library_class};
use super::query::{Searched, to_box, to_most, to_point, to_radius};
use crate::classes::{ComputeBuffer, ComputeJob};
use crate::device::runtime;

library_class!(
    /// Sorts agents into cells, so that the kernels after it can find their neighbours quickly.
    ///
    /// A shader that includes `grid.glslinc` takes the last grid before it in the pipeline, or the one
    /// that is bound to its port `grid`. With `GRID(2, foes);` it also takes the one named Foes.
    /// ```text
    /// #include "res://addons/compute_nodes/include/grid.glslinc"
    /// ...
    /// uint me = grid_agent(gl_GlobalInvocationID.x);
    /// GRID_FOR_NEIGHBORS(boids_previous[me].position, n) {
    ///     heading += boids_previous[n.index].velocity;
    /// }
    /// ```
    /// The loop visits every agent nearer than [member radius], the one at that very position included.
    /// `n.index` is its index and `n.offset` the `vec3` that leads to it.
    /// Taking agents in the order of `grid_agent()` is optional, and much faster.
    ///
    /// [b]Note:[/b] The include takes set 3. The grid holds the positions as they were when it last ran,
    /// and an agent whose position is NaN or infinite is nobody's neighbour.
    pub struct ComputeGrid {
        /// Vectors, or structs with a position. Only live agents are found.
        #[export]
        agents: Option<Gd<ComputeBuffer>> as Link,
        /// The member that holds the position, or empty for plain vectors. A `vec2` makes
        /// a 2D grid, and a `vec3` or `vec4` a 3D one.
        #[export]
        position_field: GString as String,
        /// Agents nearer than this are neighbours. It must be above zero.
        #[export(range = (0.001, 256.0, 0.001, or_greater, or_less))]
        radius: f32 = 1.0,
        /// Where most agents are. Without [member wrap] this only affects speed: those outside are
        /// found too. A 2D grid ignores z.
        #[export]
        bounds: Aabb,
        /// Joins the opposite sides of [member bounds], on each axis on which it has a size.
        #[export]
        wrap: bool,
        /// An `int` or `uint` member. Unless this is empty, the grid and its queries hold only the
        /// agents that have [member filter_value] there.
        #[export]
        filter_field: GString as String,
        /// See [member filter_field].
        #[export]
        filter_value: i64,
        /// Moves the agents into cell order on each run, with their older copies and their followers, so
        /// that neighbours lie together in memory. The order is the same on every backend.
        #[export]
        reorder: bool,
    }

    private {
        ports: Arc<[Handle; 2]> = Arc::new(runtime().change(|state| Grid::new_ports(state))),
        queries: Arc<Workspace> = Arc::default(),
    }

    impl ComputeGrid {
        /// Finds the live agents nearer than [param radius] to a [Vector2] or a [Vector3], as they are now. The job
        /// gives `{indices, distances, agents, total}`, nearest first. `total` counts all that matched.
        #[func]
        fn query_radius(&self, center: Variant, radius: f64, #[opt(default = 1024)] max_results: i64) -> Gd<ComputeJob> {
            self.query(|| Ok((to_point("center", &center)?, Probe::Radius(to_radius(radius)?), to_most("max_results", max_results)?)))
        }

        /// As [method query_radius], for the agents in an [AABB] or in 2D a [Rect2], its border included.
        /// Distances are measured from its centre.
        #[func]
        fn query_box(&self, area: Variant, #[opt(default = 1024)] max_results: i64) -> Gd<ComputeJob> {
            self.query(|| {
                let (center, probe) = to_box(&area)?;
                Ok((center, probe, to_most("max_results", max_results)?))
            })
        }

        /// As [method query_radius], for the [param count] nearest agents however far away they are.
        #[func]
        fn query_nearest(&self, point: Variant, #[opt(default = 1)] count: i64) -> Gd<ComputeJob> {
            self.query(|| Ok((to_point("point", &point)?, Probe::Nearest, to_most("count", count)?)))
        }

        /// As [method query_radius], for the agents nearer than [param radius] to the line between two points.
        /// Distances are measured along it, from its start to where it comes nearest to each.
        #[func]
        fn query_ray(&self, from: Variant, to: Variant, radius: f64, #[opt(default = 1)] max_results: i64) -> Gd<ComputeJob> {
            self.query(|| {
                let (start, probe) = (to_point("from", &from)?, Probe::Ray(to_point("to", &to)?, to_radius(radius)?));
                Ok((start, probe, to_most("max_results", max_results)?))
            })
        }
    }
);

impl ComputeGrid {
    fn query(
        &self,
        asked: impl FnOnce() -> Result<([f32; 3], Probe, usize), Fault>,
    ) -> Gd<ComputeJob> {
        let settings = self.settings.get();
        let searched = Searched {
            stage: &self.stage,
            workspace: &settings.queries,
            agents: settings.agents.0,
            held: &|buffer| settings.held(buffer),
            settings: settings.grid(),
        };
        ComputeJob::reading(searched.query(asked()))
    }
}

impl Settings {
    fn held(&self, buffer: ResourceId) -> Agents {
        Agents {
            buffer,
            position_field: self.position_field.clone(),
            filter_field: self.filter_field.clone(),
            filter_value: self.filter_value,
        }
    }

    fn grid(&self) -> GridSettings {
        GridSettings {
            radius: self.radius,
            origin: self.bounds.position.to_array(),
            size: self.bounds.size.to_array(),
            wrap: self.wrap,
        }
    }
}

impl Recipe for Settings {
    fn fields(&self) -> (&'static [&'static str], Link) {
        (&["position_field", "filter_field"], self.agents)
    }

    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        Ok(Box::new(Grid {
            agents: self.held(links.buffer("agents", self.agents.0)?),
            reorder: self.reorder,
            settings: self.grid(),
            ports: self.ports.each_ref().map(Handle::id),
        }))
    }

    fn check(&self) -> Result<(), Fault> {
        self.grid().check()
    }

    fn offer(&self) -> Option<(&'static Offer, Vec<ResourceId>)> {
        Some((&GRID_OFFER, self.ports.iter().map(Handle::id).collect()))
    }
}
