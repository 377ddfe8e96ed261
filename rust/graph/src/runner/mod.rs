//! Keeps a stage's description and plan, and commits them. Only this changes resources for a run.

mod effect;
mod runnable;
mod warm_up;

use std::sync::Arc;

use compute_nodes_runtime::{
    Cause, Encoder, Fault, Job, JobOptions, Part, Placement, ReadPlan, Reading, ResourceId,
    Runtime, State,
};
use parking_lot::{Mutex, MutexGuard};

use crate::{Clock, Description, Host, Size, Stage};
use runnable::{Runnable, prepared_plan};

/// Preparing resources changes their shapes, and so calls for a new plan, at most twice. The other
/// attempts are for changes that other threads make meanwhile.
const MAX_ATTEMPTS: usize = 5;

/// How a stage is asked to run.
#[derive(Clone, Copy)]
pub enum Request<'a> {
    /// Makes what the pipeline's last run made and a loaded state does not hold. The clock stays.
    Remake(&'a crate::Loaded),
    /// As a stage, which may be disabled or unchanged. A pipeline's clock goes this many seconds on.
    Run(f64),
    /// A kernel's `dispatch()`: unconditional, and with its own size unless one is given.
    Dispatch(Option<Size>),
    /// For a frame of this many seconds, drawn this share of a step after the last one. The clock
    /// stays as it is.
    Between { delta: f64, step_fraction: f64 },
}

pub struct Runner {
    pub stage: Arc<Stage>,
    phase: crate::Phase,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    description: Option<Arc<Description>>,
    plan: Option<Box<Runnable>>,
}

impl Runner {
    pub fn new(stage: Arc<Stage>) -> Self {
        Self::of_phase(stage, crate::Phase::All)
    }

    pub fn of_phase(stage: Arc<Stage>, phase: crate::Phase) -> Self {
        Self {
            stage,
            phase,
            cache: Mutex::default(),
        }
    }

    /// Lets go of the description and the plan, and outdates those that hold this stage.
    pub fn forget(&self) {
        self.stage.touch();
        let cache = std::mem::take(&mut *self.cache.lock());
        drop(cache);
    }

    /// The kept description, unless it is outdated. Checking that may run a script's getter, so the
    /// cache is unlocked first.
    fn current_description(&self) -> Option<Arc<Description>> {
        let kept = self.cache.lock().description.clone();
        kept.filter(|kept| kept.sources.are_unchanged())
    }

    /// What `only_when_changed` would compare, if the plan is still good.
    pub fn fingerprint(&self, runtime: &Arc<Runtime>) -> Option<u64> {
        self.current_description()?.update().ok()?;
        let mut cache = self.cache.lock();
        let plan = cache.plan.as_mut()?;
        plan.is_current(&runtime.look())
            .then(|| plan.root.fingerprint())
    }

    /// Whether a run would meet any stage that is no pipeline.
    pub fn has_work(&self, host: &dyn Host) -> bool {
        let description = self.current_description().unwrap_or_else(|| {
            let new = Arc::new(Description::new(host, &self.stage, false, self.phase));
            let cache = Cache {
                description: Some(new.clone()),
                plan: None,
            };
            let old = std::mem::replace(&mut *self.cache.lock(), cache);
            drop(old);
            new
        });
        let mut has_work = false;
        description
            .root
            .visit(&mut |stage| has_work |= stage.stage.pipeline().is_none());
        has_work
    }

    /// Whether the last run found all its programs ready.
    pub fn was_compiled(&self) -> bool {
        self.cache
            .lock()
            .plan
            .as_ref()
            .is_none_or(|plan| plan.is_compiled)
    }

    /// Where the last run was asked to go, and whether all of it went to the main device.
    pub(crate) fn placement(&self) -> Option<(Placement, bool)> {
        let cache = self.cache.lock();
        let is_on_main_device = cache
            .plan
            .as_ref()
            .is_some_and(|plan| plan.is_on_main_device);
        Some((
            cache.description.as_ref()?.root.placement,
            is_on_main_device,
        ))
    }

    pub fn submit(&self, host: &dyn Host, request: Request) -> Result<Arc<Job>, Fault> {
        self.submit_reading(host, request, &[]).map(|(job, _)| job)
    }

    /// Runs the stage, and reads these parts of resources afterwards in the same job.
    #[inline]
    pub fn submit_reading(
        &self,
        host: &dyn Host,
        request: Request,
        reads: &[(ResourceId, Part)],
    ) -> Result<(Arc<Job>, Vec<Reading>), Fault> {
        let (size, delta) = match request {
            Request::Dispatch(size) => (size, None),
            Request::Remake(_) => (None, Some(0.0)),
            Request::Run(delta) | Request::Between { delta, .. } => (None, Some(delta)),
        };
        let own_clock = self
            .stage
            .pipeline()
            .zip(delta)
            .map(|(pipeline, delta)| match request {
                Request::Between { step_fraction, .. } => {
                    let last = *pipeline.clock.lock();
                    let time = last.time + last.delta * step_fraction;
                    (
                        pipeline,
                        Clock {
                            delta,
                            time,
                            step_fraction,
                            ..last
                        },
                    )
                }
                Request::Remake(_) => {
                    let last = *pipeline.clock.lock();
                    (
                        pipeline,
                        Clock {
                            frame: last.frame.saturating_sub(1),
                            ..last
                        },
                    )
                }
                _ => (pipeline, pipeline.next_clock(delta)),
            });
        let submitted = if delta.is_some() && !self.stage.options().enabled {
            let begun = host.runtime().change(|state| {
                state
                    .begin(self.options(0))
                    .map(|encoder| encoder.finish(Ok(())))
            });
            (
                begun.map_err(|fault| fault.at(self.stage.label(host)))?,
                Vec::new(),
            )
        } else {
            self.with_plan(host, size, |plan, description, state| {
                let at_stage = |fault: Fault| fault.at(&description.root.label);
                let clock = own_clock.map_or_else(|| description.clock(), |(_, clock)| clock);
                let mut encoder = state.begin(self.options(plan.commands)).map_err(at_stage)?;
                let encoded = match request {
                    Request::Dispatch(_) => plan.root.encode(&mut encoder, clock),
                    Request::Remake(loaded) => plan.root.remake(&mut encoder, clock, loaded),
                    _ => plan.root.run(&mut encoder, clock),
                };
                let readings =
                    encoded.and_then(|()| read_all(&mut encoder, reads).map_err(at_stage));
                let job = encoder.finish(readings.as_ref().map(drop).map_err(Fault::clone));
                Ok((job, readings?))
            })?
        };
        if let (Some((pipeline, clock)), Request::Run(_)) = (own_clock, request) {
            *pipeline.clock.lock() = Clock {
                frame: (clock.frame + 1) & i32::MAX as u32,
                ..clock
            };
        }
        Ok(submitted)
    }

    /// Dispatches a kernel as part of a job that nobody can see or cancel, so that a run of such
    /// calls can share one. Gives the job if it is a new one.
    #[inline]
    pub fn queue_dispatch(
        &self,
        host: &dyn Host,
        size: Option<Size>,
    ) -> Result<Option<Arc<Job>>, Fault> {
        let mut is_new = false;
        let (job, ()) = self.with_plan(host, size, |plan, description, state| {
            let options = self.options(plan.commands);
            // A checked dispatch can fail by itself, and must not take its neighbours with it.
            let can_share =
                plan.commands == 1 && plan.root.kernel_call().is_some_and(|call| !call.can_fail());
            let open = plan
                .open
                .take()
                .filter(|open| can_share && state.can_resume(open, options));
            is_new = open.is_none();
            let encoder = match open {
                Some(open) => state.resume(open, plan.root.placement, options),
                None => state.begin(options),
            };
            let mut encoder = encoder.map_err(|fault| fault.at(&description.root.label))?;
            if let Err(fault) = plan.root.encode(&mut encoder, description.clock()) {
                // The job's earlier dispatches are sound, and this one has queued nothing.
                encoder.finish(Ok(()));
                return Err(fault);
            }
            Ok((plan.open.insert(encoder.suspend()).job().clone(), ()))
        })?;
        Ok(is_new.then_some(job))
    }

    #[inline]
    fn options(&self, commands: u64) -> JobOptions {
        JobOptions {
            priority: Some(self.stage.priority()),
            commands,
            is_immediate: false,
        }
    }

    /// Calls `commit` with the state locked, and with a plan that holds for it.
    #[inline]
    fn with_plan<R>(
        &self,
        host: &dyn Host,
        size: Option<Size>,
        mut commit: impl FnMut(&mut Runnable, &Description, &mut State) -> Result<(Arc<Job>, R), Fault>,
    ) -> Result<(Arc<Job>, R), Fault> {
        let runtime = host.runtime();
        let mut is_updated = false;
        for attempt in 0..=MAX_ATTEMPTS {
            let mut cache = self.cache.lock();
            let holds = match &cache.description {
                // Some descriptions are good for one run only.
                _ if attempt > 0 => true,
                // A probe may call a script, which may use this stage.
                Some(known) if known.sources.has_probes() => {
                    let known = known.clone();
                    MutexGuard::unlocked(&mut cache, move || known.sources.are_unchanged())
                }
                known => known.as_ref().is_some_and(|it| it.sources.are_unchanged()),
            };
            let Cache {
                description,
                plan: slot,
            } = &mut *cache;
            let description = description.as_ref().filter(|_| holds);
            if let Some(description) = description
                .filter(|description| !description.updates.is_empty() && !is_updated)
                .cloned()
            {
                // With no lock held, since an update calls the engine.
                drop(cache);
                is_updated = description.update().map(|()| true)?;
                continue;
            }
            let is_ready = description
                .and(slot.as_mut())
                .map(|plan| plan.ready(runtime, size));
            let mut stale = description.filter(|_| is_ready.is_none()).cloned();
            // The cache moves in, so that it is unlocked before the submission calls the engine, and so
            // a script that uses this stage.
            let (commit, stale_slot) = (&mut commit, &mut stale);
            let committed = is_ready.and_then(move |is_ready| {
                runtime.change(move |state| {
                    let Cache {
                        description: Some(description),
                        plan: Some(plan),
                    } = &mut *cache
                    else {
                        return None;
                    };
                    if !plan.is_current(state) || matches!(is_ready, Ok(false)) {
                        *stale_slot = Some(description.clone());
                        return None;
                    }
                    let objects = (!plan.is_compiled).then(|| description.objects.clone());
                    Some((
                        is_ready.and_then(|_| commit(plan, description, state)),
                        objects,
                    ))
                })
            });
            if let Some((committed, objects)) = committed {
                if let (Ok((job, _)), Some(objects)) =
                    (&committed, objects.filter(|objects| !objects.is_empty()))
                {
                    host.keep_until_done(job, objects);
                }
                return committed;
            }
            self.plan_anew(host, stale, size)?;
        }
        Err(Fault::from(Cause::ChangedMeanwhile).at(self.stage.label(host)))
    }

    /// Plans with no lock held, prepares what the plan needs if it has no problem, and keeps it.
    #[cold]
    fn plan_anew(
        &self,
        host: &dyn Host,
        description: Option<Arc<Description>>,
        size: Option<Size>,
    ) -> Result<(), Fault> {
        let description = description
            .unwrap_or_else(|| Arc::new(Description::new(host, &self.stage, false, self.phase)));
        let (plan, planned) = match prepared_plan(host, &description, size) {
            Ok(plan) => (Some(plan), Ok(())),
            Err(fault) => (None, Err(fault)),
        };
        // What made a run fail may change with no signal, as a MultiMesh does.
        let description = Some(description).filter(|_| planned.is_ok());
        let old = std::mem::replace(&mut *self.cache.lock(), Cache { description, plan });
        drop(old);
        planned
    }
}

impl Description {
    fn update(&self) -> Result<(), Fault> {
        self.updates.iter().try_for_each(|update| update())
    }
    /// What a stage that runs alone is told: the clock of the pipeline around it.
    #[inline]
    fn clock(&self) -> Clock {
        let pipeline = self.enclosing.as_ref().and_then(|stage| stage.pipeline());
        pipeline
            .map(|pipeline| *pipeline.clock.lock())
            .unwrap_or_default()
    }
}

#[inline]
fn read_all(encoder: &mut Encoder, reads: &[(ResourceId, Part)]) -> Result<Vec<Reading>, Fault> {
    let read = |(resource, part): &(ResourceId, Part)| {
        Ok(encoder.read(ReadPlan::new(encoder.state(), *resource, *part)?))
    };
    reads.iter().map(read).collect()
}
