//! Mip levels. A write only marks them as stale, and they are remade when they are next sampled,
//! read or shown. So a loop of many writes remakes them once.

use std::sync::Arc;

use super::{ResourceId, Sampling, Shapes, TextureKind, TextureShape};
use crate::data::Region;
use crate::library::TextureCopy;
use crate::schedule::Host;
use crate::{
    Fault, Form, Input, Job, JobOptions, KernelCall, Lane, Place, Placement, Preview, State,
    Workspace,
};

impl TextureShape {
    /// With every level down to one texel, or with only the first.
    #[must_use]
    pub fn with_mipmaps(self, has_mipmaps: bool) -> Self {
        let halving = &self.size[..2 + usize::from(self.kind == TextureKind::Volume)];
        let longest = halving.iter().copied().max().filter(|_| has_mipmaps);
        let levels = longest.unwrap_or(1).max(1).ilog2() + 1;
        Self { levels, ..self }
    }

    /// Where a level's texels start.
    pub fn level_offset(&self, level: u32) -> usize {
        (0..level).map(|level| self.level_bytes(level)).sum()
    }

    /// One level, as a texture of its own.
    pub fn level(&self, level: u32) -> Self {
        let size = self.level_size(level);
        Self {
            size,
            levels: 1,
            ..*self
        }
    }
}

impl State {
    pub fn has_mipmaps(&mut self, id: ResourceId) -> bool {
        self.texture_mut(id).has_mipmaps
    }

    /// Keeps the first level's contents.
    pub fn set_mipmaps(&mut self, id: ResourceId, has_mipmaps: bool) -> Result<(), Fault> {
        let old = self.texture_shape(id);
        let shape = old.with_mipmaps(has_mipmaps);
        self.shape(id)?.check_texture(&shape, &self.devices)?;
        self.admit(1)?;
        self.texture_mut(id).has_mipmaps = has_mipmaps;
        self.reshaped(id);
        if shape == old {
            return Ok(());
        }
        self.texture_mut(id).shape = shape;
        let (spec, region) = (
            self.spec(id, shape.bytes()),
            Region::range(0, shape.level_bytes(0)),
        );
        let mut copied = Ok(());
        for age in 0..=self.history(id) {
            let new = self.new_storage(spec.clone());
            let old = std::mem::replace(&mut self.resources[id].ages[age], new);
            if let filled @ Host::Filled(_) = self.storages[old].host_now() {
                self.replace_contents(new, filled);
            } else {
                let [from, to] = [old, new].map(|storage| Place { storage, region });
                copied = copied.and(self.copy(from, to));
                self.outdate_mipmaps(new);
            }
            self.release_storage(old, true);
        }
        self.changed(id);
        copied
    }

    #[inline]
    pub(crate) fn outdate_mipmaps(&mut self, storage: crate::StorageId) {
        let storage = &mut self.storages[storage];
        storage.has_stale_mipmaps = storage.spec.texture.is_some_and(|shape| shape.levels > 1);
    }

    /// Queues the remaking of stale levels: where the texels are, or else on the lane that wants them.
    #[inline]
    pub fn refresh_mipmaps(&mut self, id: ResourceId, age: usize, wanted_on: Lane) {
        if self.storages[self.resources[id].ages[age]].has_stale_mipmaps {
            self.remake_mipmaps(id, age, wanted_on);
        }
    }

    #[cold]
    fn remake_mipmaps(&mut self, id: ResourceId, age: usize, wanted_on: Lane) {
        let (storage, shape) = (self.resources[id].ages[age], self.texture_shape(id));
        let can_store = |lane: &Lane| {
            let limits = self.devices.limits(*lane);
            limits.is_ok_and(|limits| limits.storage_formats & shape.format.bit() != 0)
        };
        let lane =
            Some(self.storages[storage].lane_in_use().unwrap_or(wanted_on)).filter(can_store);
        let copies = (1..shape.levels).map(|level| TextureCopy {
            from: (Input::Texture(id, age, Sampling::default()), level - 1),
            to: Input::Level(id, age, level),
            kind: shape.kind,
            format: shape.format,
            size: shape.level_size(level),
            halves: true,
        });
        let workspace = self.texture_mut(id).workspace.clone();
        // First, as the job's end may come back here.
        self.storages[storage].has_stale_mipmaps = false;
        let label = self.resources[id].label.clone();
        if let Err(fault) = self.submit_brief(
            &workspace,
            (&label, lane.unwrap_or(Lane::Cpu)),
            false,
            |preview, place| copies.map(|copy| copy.call(preview, place)).collect(),
        ) {
            self.storages[storage].has_stale_mipmaps = true;
            self.warnings
                .push(format!("{label}: its mipmaps were not remade: {fault}"));
        }
    }

    /// Gives `to` the shape of `from` in its own format, and every level of it, on the main device.
    pub fn convert_texture(
        &mut self,
        from: ResourceId,
        to: ResourceId,
        format: crate::data::TexelFormat,
    ) -> Result<(), Fault> {
        let shape = TextureShape {
            format,
            ..self.texture_shape(from)
        };
        if self.texture_shape(to) != shape {
            self.renew_texture(to, shape);
        }
        let copies = (0..shape.levels).map(|level| TextureCopy {
            from: (Input::Texture(from, 0, Sampling::default()), level),
            to: Input::Level(to, 0, level),
            kind: shape.kind,
            format,
            size: shape.level_size(level),
            halves: false,
        });
        let (workspace, label) = (
            self.texture_mut(to).workspace.clone(),
            self.resources[to].label.clone(),
        );
        self.scheduler.forget_lineage(self.newest(to));
        self.submit_brief(
            &workspace,
            (&label, Lane::Frame),
            false,
            |preview, place| copies.map(|copy| copy.call(preview, place)).collect(),
        )
        .map(drop)
    }

    /// Whether a texture's mipmaps, or its copy of another, wait for their program.
    pub fn awaits_own_program(&self, id: ResourceId) -> bool {
        matches!(&self.resources[id].form, Form::Texture(texture) if texture.workspace.is_compiling())
    }

    /// Submits built-in kernels that stand for a transfer: they go ahead of other dispatches, and no
    /// cancel takes them away. What `is_immediate` belongs to the frame that is being drawn, and gives
    /// no job while its program is pending.
    pub fn submit_brief(
        &mut self,
        workspace: &Workspace,
        (label, lane): (&Arc<str>, Lane),
        is_immediate: bool,
        make: impl FnOnce(&Preview, (&Arc<str>, Placement)) -> Result<Vec<KernelCall>, Fault>,
    ) -> Result<Option<Arc<Job>>, Fault> {
        let runtime = self.runtime.upgrade().expect("it holds this state");
        let (preview, mut calls) = (Preview::new(self, &self.devices), Vec::new());
        for mut call in make(&preview, (label, lane.into()))? {
            workspace.link(&runtime, &mut call)?;
            if is_immediate && call.program().is_some_and(|program| program.is_pending()) {
                return Ok(None);
            }
            call.slots.iter_mut().for_each(|slot| slot.loads = false);
            calls.push(crate::Operation::Call(Box::new(call)));
        }
        let mut encoder = self.begin(JobOptions {
            priority: None,
            commands: calls.len() as u64,
            is_immediate,
        })?;
        encoder.make_brief();
        let encoded = encoder.encode(&calls);
        Ok(Some(encoder.finish(encoded)))
    }
}
