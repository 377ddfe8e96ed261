//! Puts a saved state back: a reset, and then what the state holds. The state comes from a player's
//! disk, so all of it is checked, and all memory is taken, before anything changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use compute_nodes_runtime::{
    Fault, Populations, Preview, Reshape, ResourceId, Shapes, State, quoted,
};

use super::format::{self, Entry, Saved, damaged};
use super::{Part, parts};
use crate::saved::contents::{Loader, Restored};
use crate::saved::error::StateError;
use crate::{Clock, Host, NodeId, Stage};

/// How many of the nodes or fields that are gone a message names.
const MOST_NAMED: usize = 8;

/// The resources that a state has filled, each with the capacity that it was saved with.
#[derive(Clone, Default)]
pub struct Loaded(Arc<BTreeMap<ResourceId, usize>>);

/// The pipelines that a load or a reset has started again. One that had run before the save has what was loaded.
pub type Restarted = Vec<(NodeId, Option<Loaded>)>;

impl Loaded {
    pub(crate) fn holds(&self, id: ResourceId) -> bool {
        self.0.contains_key(&id)
    }

    /// Whether what was loaded still means the same after this.
    pub(crate) fn survives(&self, id: ResourceId, fit: &Reshape) -> bool {
        match fit {
            Reshape::Count(count) => self.0.get(&id) == Some(count),
            fit => matches!(fit, Reshape::Counter(_)),
        }
    }
}

impl Stage {
    pub fn load_state(self: &Arc<Self>, host: &dyn Host, bytes: &[u8]) -> Result<Restarted, Fault> {
        let Saved { nodes, shrunk } = Saved::decode(bytes)?;
        let shrunk = BTreeSet::from_iter(shrunk);
        let mut entries: HashMap<_, _> = nodes
            .into_iter()
            .zip(0..)
            .map(|((path, entry), index)| (path, (entry, shrunk.contains(&index))))
            .collect();
        self.wire_if_changed(host);
        let runtime = host.runtime();
        let mut loader = Loader {
            preview: Preview::new(runtime, runtime.devices()),
        };
        let (parts, mut contents, mut stages, mut gone_fields) = (
            parts(host, self.node),
            Vec::new(),
            HashMap::new(),
            Vec::new(),
        );
        // A follower takes the capacity that its leader is given.
        let mut in_order = Vec::from_iter(&parts);
        in_order.sort_by_cached_key(
            |(.., part)| matches!(part, Part::Resource(id) if runtime.followed_by(*id).is_some()),
        );
        for (path, node, part) in in_order {
            let at_node = |fault: Fault| fault.at(path);
            match (part, entries.remove(path)) {
                (_, None) => {}
                (Part::Resource(id), Some((entry, is_shrunk))) => {
                    let new = loader.resource(*id, entry, is_shrunk).map_err(at_node)?;
                    gone_fields.extend(
                        new.gone_fields
                            .iter()
                            .map(|field| format!("{path}: {field}")),
                    );
                    contents.push(new);
                }
                (Part::Stage(_), Some((Entry::Stage { has_run, clock }, _))) => {
                    stages.insert(
                        *node,
                        (
                            has_run,
                            clock.map(checked_clock).transpose().map_err(at_node)?,
                        ),
                    );
                }
                (Part::Stage(_), Some(_)) => {
                    return Err(at_node(StateError::OtherClass.into()));
                }
            }
        }
        entries.retain(|_, (entry, _)| !matches!(entry, Entry::Stage { .. }));
        let gone_nodes = quoted(
            BTreeSet::from_iter(entries.keys())
                .into_iter()
                .take(MOST_NAMED),
        );
        if contents.is_empty() && !entries.is_empty() {
            return Err(StateError::OtherScene(gone_nodes).into());
        }
        drop(loader);

        let mut restarted = reset(host, &parts)?;
        let loaded = overlay(host, contents)?;
        for (_, node, part) in &parts {
            let (Part::Stage(stage), Some((has_run, clock))) = (part, stages.get(node)) else {
                continue;
            };
            *stage.restored.lock() = has_run.then(|| loaded.clone());
            if let Some((pipeline, clock)) = stage.pipeline().zip(*clock) {
                *pipeline.clock.lock() = clock;
            }
        }
        for (node, kept) in &mut restarted {
            *kept = stages
                .get(node)
                .and_then(|(_, clock)| *clock)
                .filter(|clock| clock.frame > 0)
                .map(|_| loaded.clone());
        }
        if !entries.is_empty() {
            host.warn(&format!(
                "{}: the state also holds {gone_nodes}, but no node has that path",
                self.label(host)
            ));
        }
        if !gone_fields.is_empty() {
            host.warn(&format!(
                "{}: the state also holds {}, but the shaders have no such field",
                self.label(host),
                quoted(gone_fields.iter().take(MOST_NAMED))
            ));
        }
        Ok(restarted)
    }

    pub fn reset_state(&self, host: &dyn Host) -> Result<Restarted, Fault> {
        reset(host, &parts(host, self.node))
    }
}

fn reset(host: &dyn Host, parts: &[(String, NodeId, Part)]) -> Result<Restarted, Fault> {
    let (mut restarted, mut resources) = (Vec::new(), Vec::new());
    for (_, node, part) in parts {
        match part {
            Part::Resource(id) => {
                host.runtime().change(|state| state.reset(*id))?;
                resources.push(*node);
            }
            Part::Stage(stage) => {
                stage.last_runs.lock().clear();
                *stage.restored.lock() = None;
                if let Some(pipeline) = stage.pipeline() {
                    *pipeline.clock.lock() = Clock::default();
                    restarted.push((*node, None));
                }
            }
        }
    }
    // Afterwards, since one buffer's data sets the count in another.
    resources.into_iter().for_each(|node| host.restart(node));
    Ok(restarted)
}

/// Writes the saved contents over resources that have just been reset.
fn overlay(host: &dyn Host, mut contents: Vec<Restored>) -> Result<Loaded, Fault> {
    let runtime = host.runtime();
    for new in &mut contents {
        let now = runtime.shape(new.id)?;
        if new.is_counted && runtime.counter_of(new.id).is_none() {
            let leader = runtime.shape(runtime.leader_of(new.id))?;
            host.add_counter(runtime.leader_of(new.id), leader.scene_count())?;
        }
        if let Reshape::Retype(layout, count) = &new.fit
            && now.layout() == Some(layout)
        {
            new.fit = Reshape::Count(*count);
            new.keep_initial_data(&now);
        }
    }
    runtime.change(|state| write_contents(state, contents))
}

fn write_contents(state: &mut State, mut contents: Vec<Restored>) -> Result<Loaded, Fault> {
    let mut loaded = BTreeMap::new();
    for Restored { id, fit, .. } in &contents {
        if !matches!(fit, Reshape::Texture(shape) if *shape == state.texture_shape(*id)) {
            state.fit_until_reset(*id, fit)?;
        }
    }
    // A buffer that leads a counter sets it last, and a counter that was saved as a node later still.
    contents.sort_by_cached_key(|new| state.leads(new.id));
    for Restored {
        id,
        live,
        is_counted,
        ..
    } in &contents
    {
        if *is_counted || state.leads(*id) {
            state.set_live_count(*id, *live)?;
        }
        loaded.extend(
            state
                .counter_of(*id)
                .into_iter()
                .chain(state.tally_of(*id))
                .map(|id| (id, 1)),
        );
    }
    for new in contents {
        state.restore(
            new.id,
            &Vec::from_iter(new.ages.into_iter().map(Arc::new)),
            new.lacks_mipmaps,
        )?;
        loaded.insert(new.id, new.capacity);
    }
    Ok(Loaded(Arc::new(loaded)))
}

fn checked_clock(saved: format::Clock) -> Result<Clock, Fault> {
    let format::Clock {
        frame,
        time,
        delta,
        is_time_set,
    } = saved;
    let is_sane = frame <= i32::MAX as u32 && time.is_finite() && delta.is_finite();
    let clock = Clock {
        frame,
        time,
        delta,
        is_time_set,
        ..Clock::default()
    };
    is_sane
        .then_some(clock)
        .ok_or_else(|| damaged("its clock is out of range"))
}
