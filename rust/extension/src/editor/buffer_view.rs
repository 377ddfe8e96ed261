//! A buffer as a paged table of named fields.

use std::sync::Arc;

use compute_nodes_runtime::data::{Layout, Meaning, Readout, Value};
use compute_nodes_runtime::{Fault, Job, Part, Reading, ResourceId, StorageId};
use compute_nodes_shader::Type;
use godot::classes::{Control, Label, SpinBox, Tree, VBoxContainer};
use godot::prelude::*;

use super::inspector::View;
use super::widgets::{child, chooser, counted, paragraph, say, scaled};
use crate::classes::wire_parent_of;
use crate::device::runtime;
use crate::registry::id_of;

const PAGE_ROWS: usize = 8;
/// The most items of an array that one cell lists.
const CELL_ITEMS: usize = 16;

/// The page, and all that tells one state of the buffer from another.
type Version = (usize, u64, u64, StorageId);

struct Page {
    layout: Arc<Layout>,
    first: usize,
    /// The elements, then each member that stands before them.
    reads: Vec<(Arc<Job>, Reading)>,
}

pub struct BufferView {
    id: ResourceId,
    root: Gd<Control>,
    summary: Gd<Label>,
    header: Gd<Label>,
    table: Gd<Tree>,
    page: Gd<SpinBox>,
    version: Option<Version>,
    loading: Option<Page>,
}

impl BufferView {
    pub fn new(id: ResourceId) -> Self {
        let root = VBoxContainer::new_alloc();
        let mut view = Self {
            id,
            summary: paragraph(&root, "BufferSummary"),
            header: paragraph(&root, "BufferHeader"),
            table: child(&root, "BufferTable"),
            page: chooser(&root, "Page"),
            root: root.upcast(),
            version: None,
            loading: None,
        };
        view.header.hide();
        view.page.set_min(1.0);
        view.table.set_hide_root(true);
        view.table.set_hide_folding(true);
        view.table.set_column_titles_visible(true);
        // It grows to hold its rows.
        view.table.set_v_scroll_enabled(false);
        view
    }

    fn load(&mut self) -> Result<(), Fault> {
        let state = runtime().lock();
        let (id, page) = (self.id, self.page.get_value() as usize - 1);
        let version = Some((
            page,
            state.write_count(id),
            state.shapes(),
            state.newest(id),
        ));
        let (layout, count, bytes) = (
            state.buffer(id).layout.clone(),
            state.buffer(id).count,
            state.byte_size(id),
        );
        drop(state);
        if std::mem::replace(&mut self.version, version) == version {
            return Ok(());
        }
        let pages = count.div_ceil(PAGE_ROWS).max(1);
        self.page.set_max(pages as f64);
        self.page.set_suffix(&format!("of {pages}"));
        self.page.set_visible(layout.is_some() && pages > 1);
        self.table.set_visible(layout.is_some() && count > 0);
        let elements = counted(count as u64, "element");
        let Some(layout) = layout else {
            let summary = format!("{elements} of no type yet; a port or Element Type gives it one");
            say(&mut self.summary, &summary);
            return Ok(());
        };
        let size = GString::humanize_size(bytes as i64);
        say(
            &mut self.summary,
            &format!("{elements} of {}, {size}", layout.element),
        );

        let first = page.min(pages - 1) * PAGE_ROWS;
        let rows = Part::Elements {
            first: first as i64,
            count: (count - first).min(PAGE_ROWS) as i64,
        };
        let header = layout.header.members.iter().map(|member| Part::Field {
            name: &member.name,
            first: 0,
            count: -1,
        });
        let parts = std::iter::once(rows).chain(header);
        let reads = parts.map(|part| runtime().lock().submit_read(id, part));
        let reads = reads.collect::<Result<_, _>>()?;
        self.loading = Some(Page {
            layout,
            first,
            reads,
        });
        Ok(())
    }

    fn show(&mut self, page: Page) -> Result<(), Fault> {
        let finish = |(job, reading): (Arc<Job>, Reading)| match job.fault() {
            Some(fault) => Err(fault.clone()),
            None => reading.finish().map(|readout| values(&readout)),
        };
        let parts: Vec<_> = page
            .reads
            .into_iter()
            .map(finish)
            .collect::<Result<_, _>>()?;
        let header = page.layout.header.members.iter().zip(&parts[1..]);
        let header: Vec<_> = header
            .map(|(m, value)| format!("{} = {}", m.name, list(value)))
            .collect();
        say(&mut self.header, &header.join("\n"));

        let mut titles = vec!["#".to_owned()];
        match &page.layout.element {
            Type::Struct(fields) => titles.extend(fields.members.iter().map(|m| m.name.clone())),
            other => titles.push(other.to_string()),
        }
        let rows = (page.first..).zip(&parts[0]).map(|(index, element)| {
            let cells = match element {
                Value::Record(fields) => fields.iter().map(|(_, value)| text(value)).collect(),
                other => vec![text(other)],
            };
            [vec![index.to_string()], cells].concat()
        });
        self.fill(&titles, &rows.collect::<Vec<_>>());
        Ok(())
    }

    fn fill(&mut self, titles: &[String], rows: &[Vec<String>]) {
        self.table.clear();
        self.table.set_columns(titles.len() as i32);
        for (column, title) in titles.iter().enumerate() {
            let widest = rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
            let width = scaled(24.0 + 7.0 * widest.clamp(2, 40) as f32) as i32;
            self.table.set_column_title(column as i32, title);
            self.table.set_column_expand(column as i32, column > 0);
            self.table
                .set_column_custom_minimum_width(column as i32, width);
        }
        // The first item is the hidden root, and the others become its children.
        self.table.create_item();
        for row in rows {
            let Some(mut item) = self.table.create_item() else {
                return;
            };
            for (column, cell) in (0..).zip(row) {
                item.set_text(column, cell);
            }
        }
        self.table.update_minimum_size();
    }
}

impl View for BufferView {
    fn control(&self) -> &Gd<Control> {
        &self.root
    }

    fn refresh(&mut self, node: &Gd<Node>) {
        wire_parent_of(id_of(node));
        let is_ready = |page: &mut Page| page.reads.iter().all(|(job, _)| job.is_done());
        let loaded = if self.loading.is_none() {
            self.load()
        } else {
            Ok(())
        };
        let shown = self
            .loading
            .take_if(is_ready)
            .map_or(loaded, |page| self.show(page));
        if let Err(fault) = shown {
            say(&mut self.summary, &format!("Cannot read it: {fault}"));
        }
    }
}

fn values(readout: &Readout) -> Vec<Value> {
    match &readout.meaning {
        Meaning::One(ty) | Meaning::Array(ty) => readout.values(ty).collect(),
        Meaning::Bytes => Vec::new(),
    }
}

/// Four significant digits or so, which is what a column has room for.
fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        0.001..1e7 => {
            let decimals = (3 - value.abs().log10().floor() as i32).clamp(1, 6) as usize;
            let digits = format!("{value:.decimals$}");
            digits.trim_end_matches('0').trim_end_matches('.').into()
        }
        _ => format!("{value:.3e}"),
    }
}

fn list(items: &[Value]) -> String {
    let shown = items.iter().take(CELL_ITEMS).map(text);
    let rest = (items.len() > CELL_ITEMS).then(|| "...".into());
    shown.chain(rest).collect::<Vec<_>>().join(", ")
}

fn text(value: &Value) -> String {
    let numbers = |numbers: &[f64], format: fn(f64) -> String| {
        numbers
            .iter()
            .copied()
            .map(format)
            .collect::<Vec<_>>()
            .join(", ")
    };
    match value {
        Value::Bool(flag) => flag.to_string(),
        Value::Int(int) => int.to_string(),
        Value::Float(float) => number(*float),
        Value::Vector(vector) => {
            let format = if vector.integer {
                |n: f64| n.to_string()
            } else {
                number
            };
            numbers(&vector.components[..vector.length as usize], format)
        }
        Value::Matrix(matrix) => {
            let columns = matrix.cells[..matrix.columns as usize].iter();
            let columns =
                columns.map(|c| format!("({})", numbers(&c[..matrix.rows as usize], number)));
            columns.collect::<Vec<_>>().join(" ")
        }
        Value::List(items) => format!("[{}]", list(items)),
        Value::Record(fields) => {
            let fields = fields
                .iter()
                .map(|(name, value)| format!("{name}: {}", text(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join("; "))
        }
        Value::Other(_) => String::new(),
    }
}
