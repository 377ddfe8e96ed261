//! ComputeGrid's queries: their arguments, and their results.

use std::sync::Arc;

use compute_nodes_graph::{NodeId, Resource, lane_for_data, run_algorithm};
use compute_nodes_runtime::library::{Agents, GridSettings, Matches, Probe, Query};
use compute_nodes_runtime::{Fault, Job, Part, ResourceId, Workspace};
use godot::prelude::*;

use crate::classes::error::CallError;
use crate::classes::job::Decoder;
use crate::classes::stage_node::StageNode;
use crate::classes::wire_parent_of;
use crate::convert::{describe, readout_to_variant, within};
use crate::device::runtime;
use crate::engine::Tree;
use crate::registry;

pub(crate) const MAX_COORDINATE: f32 = 1e18;

pub fn to_point(name: &str, point: &Variant) -> Result<[f32; 3], Fault> {
    let flat = || {
        point
            .try_to::<Vector2>()
            .map(|flat| Vector3::new(flat.x, flat.y, 0.0))
    };
    let found = point
        .try_to::<Vector3>()
        .or_else(|_| flat())
        .map(|point| point.to_array());
    let found =
        found.map_err(|_| Fault::must_be(name, "a Vector2 or a Vector3", describe(point)))?;
    match found.iter().all(|side| side.abs() <= MAX_COORDINATE) {
        true => Ok(found),
        false => Err(CallError::FarPoint {
            name: name.into(),
            point: point.to_string(),
        }
        .into()),
    }
}

/// The box's centre, and the box. Its size may be negative, as a drag of the mouse leaves it.
pub fn to_box(given: &Variant) -> Result<([f32; 3], Probe), Fault> {
    let flat = given.try_to::<Rect2>().map(|it| it.abs());
    let corners = match (&flat, given.try_to::<Aabb>().map(|it| it.abs())) {
        (Ok(flat), _) => [flat.position, flat.end()].map(|corner| corner.to_variant()),
        (_, Ok(solid)) => [solid.position, solid.end()].map(|corner| corner.to_variant()),
        _ => {
            return Err(Fault::must_be(
                "area",
                "an AABB or a Rect2",
                describe(given),
            ));
        }
    };
    let (low, high) = (
        to_point("area", &corners[0])?,
        to_point("area", &corners[1])?,
    );
    let probe = Probe::Box {
        corners: [low, high],
        is_flat: flat.is_ok(),
    };
    Ok(([0, 1, 2].map(|axis| low[axis].midpoint(high[axis])), probe))
}

pub fn to_radius(radius: f64) -> Result<f32, Fault> {
    within("radius", radius, 0.0..=f64::INFINITY).map(|radius| (radius as f32).min(f32::MAX))
}

pub fn to_most(name: &str, count: i64) -> Result<usize, Fault> {
    within(name, count, 0..=i32::MAX.into()).map(|count| count as usize)
}

/// What a query takes from its grid.
pub struct Searched<'a> {
    pub stage: &'a StageNode,
    pub workspace: &'a Arc<Workspace>,
    pub agents: Option<NodeId>,
    pub held: &'a dyn Fn(ResourceId) -> Agents,
    pub settings: GridSettings,
}

impl Searched<'_> {
    /// `asked` is where the query starts, what it looks for, and the most agents that it gives.
    pub fn query(
        self,
        asked: Result<([f32; 3], Probe, usize), Fault>,
    ) -> Result<(Arc<Job>, Decoder), Fault> {
        let (start, probe, most) = asked.map_err(|fault| self.stage.at(fault))?;
        self.stage.check_thread()?;
        let Some((node, Resource::Buffer(agents))) = self
            .agents
            .and_then(|node| Some((node, registry::find_resource(node)?)))
        else {
            return Err(self.stage.at(Fault::unset("agents")));
        };
        wire_parent_of(node);
        let result = runtime().change(|state| state.new_buffer("what was found"));
        let layout = runtime().look().buffer(agents).layout.clone();
        let query = Query {
            agents: (self.held)(agents),
            settings: self.settings,
            start,
            probe,
            most,
            result: result.id(),
        };
        let (job, mut readings) = run_algorithm(
            &Tree,
            (
                self.stage.label(&Tree),
                Some(lane_for_data(runtime(), agents)),
            ),
            self.workspace,
            query,
            &[(result.id(), Part::BYTES)],
        )?;
        let decode = move || {
            let matches = Matches::of(readings.remove(0).finish()?, layout.as_deref());
            let found = vdict! {
                "indices" => &readout_to_variant(&matches.indices)?,
                "distances" => &readout_to_variant(&matches.distances)?,
                "agents" => &readout_to_variant(&matches.agents)?,
                "total" => matches.total,
            };
            Ok(found.to_variant())
        };
        Ok((job, Box::new(decode)))
    }
}
