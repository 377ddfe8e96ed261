//! One page of a buffer as a table, with a column for each field.

use compute_nodes_runtime::data::{Layout, Meaning, Readout, Value, unpack};
use compute_nodes_runtime::{Fault, Part, ReadPlan, ResourceId, State};
use compute_nodes_shader::{Member, Scalar, Type};

use super::{Recipe, Request, Snapshot, counted, not_finite_text, size_text};

const PAGE_ROWS: usize = 8;
/// The most items of an array that one cell lists.
const CELL_ITEMS: usize = 16;
/// Of a larger buffer only the page is read, unless it is sorted.
const MAX_SEARCHED_BYTES: usize = 16 << 20;

pub fn recipe(state: &State, id: ResourceId, request: Request) -> Result<Recipe, Fault> {
    let (count, size) = (state.buffer(id).count, state.byte_size(id));
    let elements = counted(count as u64, "element");
    let Some(layout) = state.buffer(id).layout.clone() else {
        let summary = format!("{elements} of no type yet; a port or Element Type gives it one");
        let make = Box::new(|_| Snapshot {
            summary,
            ..Snapshot::default()
        });
        return Ok(Recipe {
            reads: Vec::new(),
            bytes: 0,
            make,
        });
    };
    let is_whole = size <= MAX_SEARCHED_BYTES || request.column > 0 || request.is_descending;
    let page_start = request.page.min(count.saturating_sub(1) / PAGE_ROWS) * PAGE_ROWS;
    let (first, rows) = if is_whole {
        (0, count)
    } else {
        (page_start, (count - page_start).min(PAGE_ROWS))
    };
    let header = layout.header.members.iter().map(|member| Part::Field {
        name: &member.name,
        first: 0,
        count: -1,
    });
    let parts = [Part::Elements {
        first: first as i64,
        count: rows as i64,
    }]
    .into_iter()
    .chain(header);
    let reads = parts
        .map(|part| ReadPlan::new(state, id, part))
        .collect::<Result<_, _>>()?;
    let bytes = rows * layout.stride;
    let make = Box::new(move |readouts: Vec<Readout>| {
        let table = Table {
            layout: &layout,
            rows: &readouts[0],
            first,
        };
        let alive = if is_whole {
            table.rows.region.count
        } else {
            count
        };
        let pages = alive.div_ceil(PAGE_ROWS).max(1);
        let skipped = if is_whole {
            request.page.min(pages - 1) * PAGE_ROWS
        } else {
            0
        };
        let shown = table
            .sorted(request)
            .into_iter()
            .skip(skipped)
            .take(PAGE_ROWS);
        let header = layout.header.members.iter().zip(&readouts[1..]);
        let header =
            header.map(|(member, value)| format!("{} = {}", member.name, list(&values(value))));
        let living = if alive < count {
            format!(", {alive} alive")
        } else {
            String::new()
        };
        Snapshot {
            summary: format!(
                "{elements} of {}, {}{living}{}",
                layout.element,
                size_text(size),
                not_finite_text(table.count_not_finite())
            ),
            pages,
            header: Vec::from_iter(header).join("\n"),
            titles: ["#".into()]
                .into_iter()
                .chain(table.columns().into_iter().map(|column| column.name))
                .collect(),
            cells: shown.flat_map(|row| table.cells(row)).collect(),
            picture: None,
        }
    });
    Ok(Recipe { reads, bytes, make })
}

struct Table<'a> {
    layout: &'a Layout,
    rows: &'a Readout,
    /// The index of the first element that was read.
    first: usize,
}

impl Table<'_> {
    fn columns(&self) -> Vec<Member> {
        match &self.layout.element {
            Type::Struct(fields) => fields.members.clone(),
            other => vec![Member {
                name: other.to_string(),
                offset: 0,
                ty: other.clone(),
            }],
        }
    }

    fn bytes(&self, row: usize, offset: u32) -> &[u8] {
        let region = self.rows.region;
        &self.rows.bytes[region.offset + row * region.stride + offset as usize..]
    }

    fn number(&self, row: usize, (offset, scalar): (u32, Scalar)) -> f64 {
        match unpack(&Type::Scalar(scalar), self.bytes(row, offset)) {
            Value::Float(float) => float,
            Value::Int(int) => int as f64,
            _ => 0.0,
        }
    }

    fn is_finite(&self, row: usize, scalars: &[(u32, Scalar)]) -> bool {
        scalars
            .iter()
            .all(|scalar| !scalar.1.is_float() || self.number(row, *scalar).is_finite())
    }

    fn count_not_finite(&self) -> usize {
        let scalars = self.layout.element.scalars();
        (0..self.rows.region.count)
            .filter(|row| !self.is_finite(*row, &scalars))
            .count()
    }

    /// A vector is sorted by its first component. Cells that are not finite come first either way.
    fn sorted(&self, request: Request) -> Vec<usize> {
        let columns = self.columns();
        let scalars = columns
            .get(request.column.wrapping_sub(1))
            .map(scalars_of)
            .unwrap_or_default();
        let sign = if request.is_descending { -1.0 } else { 1.0 };
        let key = |row| match scalars.first() {
            _ if !self.is_finite(row, &scalars) => f64::NEG_INFINITY,
            Some(scalar) => sign * self.number(row, *scalar),
            None => sign * row as f64,
        };
        let mut keys = Vec::from_iter((0..self.rows.region.count).map(|row| (key(row), row)));
        keys.sort_by(|a, b| a.0.total_cmp(&b.0));
        keys.into_iter().map(|(_, row)| row).collect()
    }

    fn cells(&self, row: usize) -> Vec<(String, bool)> {
        let cells = self.columns().into_iter().map(|column| {
            let value = unpack(&column.ty, self.bytes(row, column.offset));
            (text(&value), !self.is_finite(row, &scalars_of(&column)))
        });
        [((self.first + row).to_string(), false)]
            .into_iter()
            .chain(cells)
            .collect()
    }
}

fn scalars_of(column: &Member) -> Vec<(u32, Scalar)> {
    let scalars = column.ty.scalars().into_iter();
    scalars
        .map(|(offset, scalar)| (column.offset + offset, scalar))
        .collect()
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
        Value::Object(_) | Value::Other(_) => String::new(),
    }
}
