//! The controls that show a snapshot: a table that sorts, or a picture.

use std::sync::Arc;

use godot::classes::canvas_item::TextureFilter;
use godot::classes::control::SizeFlags;
use godot::classes::image::Format;
use godot::classes::texture_rect::{ExpandMode, StretchMode};
use godot::classes::{Image, ImageTexture, Label, SpinBox, TextureRect, Tree, VBoxContainer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::widgets::{child, color, on, paragraph, say, scaled};
use crate::viewing::{Request, Snapshot};

pub struct Viewer {
    picture: Gd<TextureRect>,
    summary: Gd<Label>,
    header: Gd<Label>,
    table: Gd<Tree>,
    page: Gd<SpinBox>,
    /// The column whose title was clicked last, and whether it goes downward.
    order: Arc<Mutex<(usize, bool)>>,
}

impl Viewer {
    pub fn new(root: &Gd<VBoxContainer>) -> Self {
        let mut viewer = Self {
            picture: child(root, "Picture"),
            summary: paragraph(root, "Summary"),
            header: paragraph(root, "Header"),
            table: child(root, "Table"),
            page: child(root, "Page"),
            order: Arc::default(),
        };
        let Self { picture, table, .. } = &mut viewer;
        picture.set_custom_minimum_size(Vector2::new(0.0, scaled(160.0)));
        picture.set_v_size_flags(SizeFlags::EXPAND_FILL);
        picture.set_expand_mode(ExpandMode::IGNORE_SIZE);
        picture.set_stretch_mode(StretchMode::KEEP_ASPECT_CENTERED);
        picture.set_texture_filter(TextureFilter::NEAREST);
        table.set_hide_root(true);
        table.set_hide_folding(true);
        table.set_column_titles_visible(true);
        // It grows to hold its rows.
        table.set_v_scroll_enabled(false);
        let order = viewer.order.clone();
        on(&viewer.table, "column_title_clicked", move |arguments| {
            let (column, mut order) = (arguments[0].to::<u32>() as usize, order.lock());
            *order = (column, *order == (column, false));
        });
        viewer.clear();
        viewer
    }

    pub fn clear(&mut self) {
        *self.order.lock() = Default::default();
        self.show(&Snapshot::default());
    }

    pub fn request(&self) -> Request {
        let (column, is_descending) = *self.order.lock();
        Request {
            page: (self.page.get_value() - self.page.get_min()) as usize,
            column,
            is_descending,
        }
    }

    pub fn show(&mut self, snapshot: &Snapshot) {
        say(&mut self.summary, &snapshot.summary);
        say(&mut self.header, &snapshot.header);
        // Layers count from 0, as in a shader.
        let (noun, first) = if snapshot.picture.is_some() {
            ("Layer", 0)
        } else {
            ("Page", 1)
        };
        let page = self.request().page;
        self.page.set_prefix(noun);
        self.page.set_suffix(&format!("of {}", snapshot.pages));
        self.page.set_min(first as f64);
        self.page
            .set_max((first + snapshot.pages.max(1) - 1) as f64);
        self.page.set_value((first + page) as f64);
        self.page.set_visible(snapshot.pages > 1);
        let image = snapshot
            .picture
            .as_ref()
            .filter(|(_, pixels)| !pixels.is_empty())
            .and_then(|(width, pixels)| {
                let (height, pixels) =
                    (pixels.len() / 4 / width, PackedByteArray::from(&pixels[..]));
                Image::create_from_data(*width as i32, height as i32, false, Format::RGBA8, &pixels)
            });
        self.picture.set_visible(image.is_some());
        self.picture.set_texture(
            image
                .as_ref()
                .and_then(ImageTexture::create_from_image)
                .as_ref(),
        );
        self.table.set_visible(!snapshot.cells.is_empty());
        if !snapshot.titles.is_empty() {
            self.fill(&snapshot.titles, &snapshot.cells);
        }
    }

    fn fill(&mut self, titles: &[String], cells: &[(String, bool)]) {
        let (sorted, is_descending) = *self.order.lock();
        self.table.clear();
        self.table.set_columns(titles.len() as i32);
        for (column, title) in titles.iter().enumerate() {
            let widest = cells
                .chunks_exact(titles.len())
                .map(|row| row[column].0.len())
                .max();
            let width = scaled(24.0 + 7.0 * widest.unwrap_or(0).clamp(2, 40) as f32) as i32;
            let arrow = match (column == sorted, is_descending) {
                (true, true) => " ↓",
                (true, false) if column > 0 => " ↑",
                _ => "",
            };
            self.table
                .set_column_title(column as i32, &format!("{title}{arrow}"));
            self.table.set_column_expand(column as i32, column > 0);
            self.table
                .set_column_custom_minimum_width(column as i32, width);
        }
        // The first item is the hidden root, and the others become its children.
        self.table.create_item();
        for row in cells.chunks_exact(titles.len()) {
            let Some(mut item) = self.table.create_item() else {
                return;
            };
            for (column, (text, is_marked)) in (0..).zip(row) {
                item.set_text(column, text);
                if *is_marked {
                    item.set_custom_color(column, color("error_color"));
                }
            }
        }
        self.table.update_minimum_size();
    }
}
