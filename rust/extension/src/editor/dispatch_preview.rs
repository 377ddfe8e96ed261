//! How a dispatch's workgroups cover its data, in words and as a picture.

use std::sync::Arc;

use compute_nodes_graph::{Size, Tiling};
use compute_nodes_runtime::volume;
use godot::classes::{Control, VBoxContainer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::widgets::{child, color, on, scaled};
use crate::viewing::counted;

/// The most columns and rows of workgroups that are drawn.
const SLOTS: [u32; 2] = [8, 4];
const SLOT_HEIGHT: f32 = 20.0;

pub fn summary(dispatch: &Tiling) -> String {
    let local_size = dispatch.local_size;
    let all = [local_size, dispatch.invocations.unwrap_or(dispatch.groups)];
    let is_used = |axis: &usize| all.iter().any(|size| size[*axis] > 1);
    let axes = (1..3).rfind(is_used).map_or(1, |axis| axis + 1);
    let sides = |size: [u32; 3]| size.map(|side| side.to_string())[..axes].join(" × ");
    let amount = |size: [u32; 3], noun: &str| match axes {
        1 => counted(size[0].into(), noun),
        _ => format!("{} {noun}s", sides(size)),
    };
    let (local, groups) = (sides(local_size), amount(dispatch.groups, "group"));
    let launched = volume(dispatch.groups).saturating_mul(volume(local_size));
    match (dispatch.size, dispatch.invocations) {
        (Size::Indirect(..), _) => format!("{local} a group; Indirect Buffer says how many groups"),
        (_, None) => format!("{groups} of {local} = {}", counted(launched, "invocation")),
        (size, Some(invocations)) => {
            let noun = match size {
                Size::Invocations(_) => "invocation",
                _ if invocations[1..] == [1, 1] => "element",
                _ => "texel",
            };
            let idle = counted(
                launched.saturating_sub(volume(invocations)),
                "idle invocation",
            );
            let limit = if dispatch.counted.is_some() {
                "Up to "
            } else {
                ""
            };
            format!(
                "{limit}{} / {local} a group = {groups}, {idle}",
                amount(invocations, noun)
            )
        }
    }
}

pub struct Picture {
    control: Gd<Control>,
    dispatch: Arc<Mutex<Option<Tiling>>>,
}

impl Picture {
    pub fn new(parent: &Gd<VBoxContainer>) -> Self {
        let mut control: Gd<Control> = child(parent, "DispatchPicture");
        control.set_tooltip_text(
            "Each box is a workgroup. Its blue invocations have data, and its yellow ones are idle.",
        );
        let (id, dispatch) = (control.instance_id(), Arc::new(Mutex::new(None)));
        let drawn = dispatch.clone();
        on(&control, "draw", move |_| {
            if let Some(dispatch) = *drawn.lock() {
                draw(&mut Gd::from_instance_id(id), &dispatch);
            }
        });
        Self { control, dispatch }
    }

    pub fn show(&mut self, dispatch: Option<Tiling>) {
        let dispatch = dispatch.filter(|dispatch| {
            !matches!(dispatch.size, Size::Indirect(..)) && volume(dispatch.groups) > 0
        });
        self.control.set_visible(dispatch.is_some());
        if std::mem::replace(&mut *self.dispatch.lock(), dispatch) != dispatch {
            let rows = dispatch.map_or(0, |dispatch| dispatch.groups[1].min(SLOTS[1]));
            let height = scaled(SLOT_HEIGHT) * rows as f32;
            self.control
                .set_custom_minimum_size(Vector2::new(0.0, height));
            self.control.queue_redraw();
        }
    }
}

/// For each slot on an axis, the share of its workgroup that has data, or `None` for the slot
/// that stands for the workgroups left out.
fn slots(dispatch: &Tiling, axis: usize) -> Vec<Option<f32>> {
    let (groups, side) = (dispatch.groups[axis], dispatch.local_size[axis]);
    let count = groups.min(SLOTS[axis]) as usize;
    let mut slots = vec![Some(1.0); count];
    if let Some(invocations) = dispatch.invocations {
        slots[count - 1] = Some(((invocations[axis] - 1) % side + 1) as f32 / side as f32);
    }
    if groups > SLOTS[axis] {
        slots[count - 2] = None;
    }
    slots
}

fn draw(canvas: &mut Gd<Control>, dispatch: &Tiling) {
    let (columns, rows) = (slots(dispatch, 0), slots(dispatch, 1));
    let width = match dispatch.local_size[1] {
        1 => canvas.get_size().x / columns.len() as f32,
        _ => scaled(SLOT_HEIGHT),
    };
    let slot = Vector2::new(width.floor(), scaled(SLOT_HEIGHT));
    let margin = ((canvas.get_size().x - slot.x * columns.len() as f32) / 2.0).floor();
    for (y, row) in rows.iter().enumerate() {
        for (x, column) in columns.iter().enumerate() {
            let corner = Vector2::new(x as f32, y as f32) * slot + Vector2::RIGHT * margin;
            let area = Rect2::new(corner, slot).grow(-scaled(1.5));
            match column.zip(*row) {
                Some((x, y)) => {
                    draw_group(canvas, area, Vector2::new(x, y), dispatch.local_size[0])
                }
                None => {
                    for step in [-4.0, 0.0, 4.0] {
                        let dot = area.center() + Vector2::RIGHT * scaled(step);
                        canvas.draw_circle(dot, scaled(1.0), color("font_color"));
                    }
                }
            }
        }
    }
}

fn draw_group(canvas: &mut Gd<Control>, area: Rect2, busy: Vector2, invocations: u32) {
    canvas.draw_rect(area, color("warning_color"));
    canvas.draw_rect(
        Rect2::new(area.position, area.size * busy),
        color("accent_color"),
    );
    let step = area.size.x / invocations as f32;
    for index in (1..invocations).take_while(|_| step >= scaled(4.0)) {
        let top = area.position + Vector2::RIGHT * (step * index as f32).round();
        canvas.draw_line(top, top + Vector2::DOWN * area.size.y, color("base_color"));
    }
}
