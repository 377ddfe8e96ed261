//! A ComputeBuffer's calls on its live elements: `append`, `update`, `drain` and `find`.

use std::sync::Arc;

use compute_nodes_graph::{lane_for_data, run_algorithm};
use compute_nodes_runtime::data::{Data, Value};
use compute_nodes_runtime::library::{Algorithm, Append, Find, Update};
use compute_nodes_runtime::{
    Columns, Fault, Job, Part, Reading, ResourceId, Shapes, Workspace, pack_elements,
};
use godot::prelude::*;

use super::job::Decoder;
use super::resource_node::ResourceNode;
use super::{pump, watch};
use crate::convert::{describe, readout_to_variant, to_value, with_data};
use crate::device::runtime;
use crate::engine::Tree;
use crate::log::report_failure;

/// A fault that these give has its place already.
pub struct Elements<'a> {
    pub resource: &'a ResourceNode,
    pub workspace: &'a Arc<Workspace>,
}

fn is_array(value: &Variant) -> bool {
    value.get_type().ord() >= VariantType::ARRAY.ord()
}

impl Elements<'_> {
    fn at(&self, call: &'static str) -> impl Fn(Fault) -> Fault {
        move |fault| fault.at(call).at(self.resource.label())
    }

    /// Runs the algorithm where the buffer is held.
    fn run(
        &self,
        algorithm: impl Algorithm + Clone + 'static,
        reads: &[(ResourceId, Part)],
    ) -> Result<(Arc<Job>, Vec<Reading>), Fault> {
        let lane = lane_for_data(runtime(), self.resource.id());
        run_algorithm(
            &Tree,
            (self.resource.label(), Some(lane)),
            self.workspace,
            algorithm,
            reads,
        )
    }

    fn pack(&self, data: &Variant) -> Result<Vec<u8>, Fault> {
        let id = self.resource.id();
        let of_data = |data: Data| {
            if matches!(&data, Data::Value(Value::List(items)) if items.is_empty()) {
                return Ok(Vec::new());
            }
            let layout = runtime().change(|state| state.layout_for(id, Some(&data)))?;
            pack_elements(&layout, &data)
        };
        match data.try_to::<AnyDictionary>() {
            Ok(fields)
                if !fields.is_empty()
                    && fields.iter_shared().all(|(_, values)| is_array(&values)) =>
            {
                let mut columns =
                    Columns::new(runtime().change(|state| state.layout_for(id, None))?);
                for (name, values) in fields.iter_shared() {
                    with_data(&values, |values| columns.add(&name.to_string(), &values))?;
                }
                Ok(columns.into_bytes())
            }
            _ if is_array(data) => with_data(data, of_data),
            _ => of_data(Data::Value(Value::List(vec![to_value(data)]))),
        }
    }

    pub fn append(&self, data: &Variant) -> Result<(), Fault> {
        self.resource.wire();
        let (id, at) = (self.resource.id(), self.at("append"));
        let elements = self.pack(data).map_err(&at)?;
        let appended = runtime().change(|state| match state.checked_counter(id) {
            _ if elements.is_empty() => Ok(true),
            Ok(None) => state.append_at_end(id, &elements).map(|()| true),
            counter => counter.and_then(|_| state.append_on_host(id, &elements)),
        });
        match appended.map_err(at)? {
            true => Ok(()),
            false => self.append_in_place(elements, usize::MAX),
        }
    }

    /// Before the buffer shrinks, so that what is cut off is counted and does not come alive later.
    pub fn cut_live_count(&self, most: usize) -> Result<(), Fault> {
        let id = self.resource.id();
        let may_be_past = runtime().change(|state| {
            let is_counted = state.leads(id)
                && state.checked_counter(id).is_ok()
                && most < state.buffer(id).count;
            is_counted && state.known_live_count(id).is_none_or(|live| live > most)
        });
        match may_be_past {
            true => self.append_in_place(Vec::new(), most),
            false => Ok(()),
        }
    }

    fn append_in_place(&self, elements: Vec<u8>, most: usize) -> Result<(), Fault> {
        let (buffer, node, state) = (self.resource.id(), self.resource.node(), runtime().look());
        let stride = state
            .buffer(buffer)
            .layout
            .as_ref()
            .map_or(1, |layout| layout.stride);
        drop(state);
        let added = elements.len() / stride;
        let append = Append {
            buffer,
            elements: Arc::new(elements),
            most,
        };
        let (job, _) = self.run(append, &[])?;
        pump::after(job, move |job| {
            report_failure(job);
            if job.fault().is_some() {
                watch::count_dropped(node, added as u64);
            }
        });
        Ok(())
    }

    pub fn update(&self, field: &GString, keys: &Variant, values: &Variant) -> Result<(), Fault> {
        self.resource.wire();
        let id = self.resource.id();
        let pack = || {
            let values = (values.try_to::<AnyDictionary>())
                .map_err(|_| Fault::must_be("values", "a Dictionary", describe(values)))?;
            let layout = runtime().change(|state| state.layout_for(id, None))?;
            let mut update = with_data(keys, |keys| {
                Update::new((id, layout), field.to_string(), &keys)
            })?;
            for (name, values) in values.iter_shared() {
                with_data(&values, |values| update.set(&name.to_string(), &values))?;
            }
            Ok(update)
        };
        let (job, _) = self.run(pack().map_err(self.at("update"))?, &[])?;
        pump::after(job, report_failure);
        Ok(())
    }

    pub fn drain(&self) -> Result<(Arc<Job>, Decoder), Fault> {
        self.resource.wire();
        let started = runtime().change(|state| state.start_drain(self.resource.id()));
        let (drain, node) = (started.map_err(self.at("drain"))?, self.resource.node());
        let label = self.resource.label();
        let job = drain.job.clone();
        let decode = move || {
            let drained = drain.finish()?;
            watch::note_losses(node, &drained);
            readout_to_variant(&drained.elements)
        };
        Ok((
            job,
            Box::new(move || decode().map_err(|fault| fault.at(label))),
        ))
    }

    pub fn find(&self, field: &GString, value: &Variant) -> Result<(Arc<Job>, Decoder), Fault> {
        self.resource.wire();
        let buffer = self.resource.id();
        let result = runtime().change(|state| state.new_buffer("what was found"));
        let layout = runtime().look().buffer(buffer).layout.clone();
        let element = layout.map(|layout| layout.element.clone());
        let find = Find {
            buffer,
            field: field.to_string(),
            value: to_value(value),
            result: result.id(),
        };
        let (job, mut readings) = self.run(find, &[(result.id(), Part::BYTES)])?;
        let decode = move || {
            let result = readings.remove(0).finish()?;
            let found = element.and_then(|ty| Find::element(result, ty));
            found.map_or(Ok(Variant::nil()), |found| readout_to_variant(&found))
        };
        Ok((job, Box::new(decode)))
    }
}
