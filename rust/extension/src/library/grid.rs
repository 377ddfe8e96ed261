use std::sync::Arc;

use compute_nodes_runtime::library::{Algorithm, GRID_PORTS, Grid, GridSettings};
use compute_nodes_runtime::{Fault, Handle};
use godot::prelude::*;

use super::GridPorts;
use super::stage::{Library, Link, Settings, library_node};
use crate::classes::ComputeBuffer;
use crate::context::runtime;
use crate::stage::{Scope, Stage, StageNode, stage_class};

stage_class!(
    /// Sorts agents into cells, so that the kernels after it can find their neighbours quickly.
    ///
    /// A shader that includes `grid.glslinc` is bound to the last grid before it in the
    /// pipeline. The agents themselves are never reordered.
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
        #[var(get, set)]
        agents: PhantomVar<Option<Gd<ComputeBuffer>>>,
        /// The member that holds the position, or empty for plain vectors. A `vec2` makes
        /// a 2D grid, and a `vec3` or `vec4` a 3D one.
        #[export]
        #[var(get, set)]
        position_field: PhantomVar<GString>,
        /// Agents nearer than this are neighbours. It must be above zero.
        #[export(range = (0.001, 256.0, 0.001, or_greater, or_less))]
        #[var(get, set)]
        radius: PhantomVar<f32>,
        /// Where most agents are. Without [member wrap] this only affects speed: those outside are
        /// found too. A 2D grid ignores z.
        #[export]
        #[var(get, set)]
        bounds: PhantomVar<Aabb>,
        /// Joins the opposite sides of [member bounds], on each axis on which it has a size.
        #[export]
        #[var(get, set)]
        wrap: PhantomVar<bool>,
        stage: StageNode<Library<Properties>>,
        base: Base<Node>,
    }

    impl ComputeGrid {
        #[func]
        fn get_agents(&self) -> Option<Gd<ComputeBuffer>> {
            self.stage.settings().agents.node()
        }

        #[func]
        fn set_agents(&self, agents: Option<Gd<ComputeBuffer>>) {
            self.stage.change(|settings| settings.agents = Link::to(agents));
        }

        #[func]
        fn get_position_field(&self) -> GString {
            self.stage.settings().position_field.as_str().into()
        }

        #[func]
        fn set_position_field(&self, position_field: GString) {
            self.stage.change(|settings| settings.position_field = position_field.to_string());
        }

        #[func]
        fn get_radius(&self) -> f32 {
            self.stage.settings().grid.radius
        }

        #[func]
        fn set_radius(&self, radius: f32) {
            self.stage.try_change(|settings| settings.grid.radius = radius, |settings| settings.grid.check());
        }

        #[func]
        fn get_bounds(&self) -> Aabb {
            let GridSettings { origin, size, .. } = self.stage.settings().grid;
            Aabb::new(Vector3::from_array(origin), Vector3::from_array(size))
        }

        #[func]
        fn set_bounds(&self, bounds: Aabb) {
            let (origin, size) = (bounds.position.to_array(), bounds.size.to_array());
            self.stage.try_change(
                |settings| settings.grid = GridSettings { origin, size, ..settings.grid },
                |settings| settings.grid.check(),
            );
        }

        #[func]
        fn get_wrap(&self) -> bool {
            self.stage.settings().grid.wrap
        }

        #[func]
        fn set_wrap(&self, wrap: bool) {
            self.stage.change(|settings| settings.grid.wrap = wrap);
        }
    }
);
library_node!(ComputeGrid: agents, position_field, radius, bounds, wrap);

#[derive(Clone)]
struct Properties {
    agents: Link,
    position_field: String,
    grid: GridSettings,
    ports: Arc<[Handle; 2]>,
}

impl Default for Properties {
    fn default() -> Self {
        Self {
            agents: Link::default(),
            position_field: String::new(),
            grid: GridSettings {
                radius: 1.0,
                origin: [0.0; 3],
                size: [0.0; 3],
                wrap: false,
            },
            ports: Arc::new(GRID_PORTS.map(|name| runtime().lock().new_buffer(name))),
        }
    }
}

impl Settings for Properties {
    fn resolve(&self, scope: &mut Scope) -> Result<Box<dyn Algorithm>, Fault> {
        Ok(Box::new(Grid {
            agents: self.agents.buffer("agents", scope)?,
            position_field: self.position_field.clone(),
            settings: self.grid,
            ports: self.ports.each_ref().map(Handle::id),
        }))
    }
}

impl GridPorts {
    /// What the stage offers the kernels after it, if it is a grid.
    pub fn of(stage: &dyn Stage) -> Option<Self> {
        let grid = Gd::<ComputeGrid>::try_from_instance_id(stage.base().node).ok()?;
        let buffers = grid
            .bind()
            .stage
            .settings()
            .ports
            .each_ref()
            .map(Handle::id);
        Some(Self {
            buffers,
            revision: stage.base().revision.clone(),
        })
    }
}
