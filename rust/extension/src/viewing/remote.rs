//! A running game's side of the debugger's viewers, and the messages that both sides use. The editor
//! asks while its viewer is visible, and the game does nothing in between.

use compute_nodes_graph::NodeId;
use godot::classes::EngineDebugger;
use godot::prelude::*;
use parking_lot::Mutex;

use super::{Reader, Request, Snapshot};
use crate::registry;

pub const CAPTURE: &str = "compute_nodes";
pub const ASK: &str = "compute_nodes:ask";
pub const ANSWER: &str = "compute_nodes:answer";
/// A streamed world can hold far more than anyone would look through.
const MAX_LISTED: usize = 2000;

static READER: Mutex<Option<Reader>> = Mutex::new(None);

/// The game's resource nodes, by path, and a snapshot if there is a new one of this node.
pub struct Answer {
    pub nodes: Vec<(String, NodeId)>,
    pub snapshot: Option<(NodeId, Snapshot)>,
}

pub fn question(node: NodeId, request: Request) -> VarArray {
    varray![
        node.0,
        request.page as i64,
        request.column as i64,
        request.is_descending
    ]
}

pub fn start() {
    let mut debugger = EngineDebugger::singleton();
    if debugger.is_active() {
        let capture = Callable::from_sync_fn(CAPTURE, |arguments| {
            answer(arguments.get(1).copied()).is_some()
        });
        debugger.register_message_capture(CAPTURE, &capture);
    }
}

pub fn stop() {
    let mut debugger = EngineDebugger::singleton();
    if debugger.has_capture(CAPTURE) {
        debugger.unregister_message_capture(CAPTURE);
    }
    READER.lock().take();
}

fn item<T: FromGodot>(message: &VarArray, index: usize) -> Option<T> {
    message.get(index)?.try_to().ok()
}

fn strings(texts: impl IntoIterator<Item = impl AsRef<str>>) -> PackedStringArray {
    texts
        .into_iter()
        .map(|text| GString::from(text.as_ref()))
        .collect()
}

fn answer(question: Option<&Variant>) -> Option<()> {
    let question: VarArray = question?.try_to().ok()?;
    let node = NodeId(item(&question, 0)?);
    let request = Request {
        page: item::<u32>(&question, 1)? as usize,
        column: item::<u32>(&question, 2)? as usize,
        is_descending: item(&question, 3)?,
    };
    let nodes = registry::resources().into_iter().filter_map(|(id, _)| {
        let node = registry::node(id).filter(|node| node.is_inside_tree())?;
        Some((node.get_path().to_string(), id.0))
    });
    let mut nodes: Vec<_> = nodes.take(MAX_LISTED).collect();
    nodes.sort();
    let (paths, ids): (Vec<_>, Vec<_>) = nodes.into_iter().unzip();
    let mut message = varray![&strings(paths), &PackedInt64Array::from(ids)];
    if let Some(snapshot) = READER.lock().get_or_insert_default().poll(node, request) {
        let (texts, marks): (Vec<_>, Vec<_>) = snapshot
            .cells
            .into_iter()
            .map(|(text, mark)| (text, u8::from(mark)))
            .unzip();
        let (width, pixels) = snapshot.picture.unwrap_or_default();
        message.extend_array(&varray![
            node.0,
            snapshot.summary,
            snapshot.pages as i64,
            snapshot.header,
            &strings(snapshot.titles),
            &strings(texts),
            &PackedByteArray::from(marks),
            width as i64,
            &PackedByteArray::from(pixels),
        ]);
    }
    EngineDebugger::singleton().send_message(ANSWER, &message);
    Some(())
}

impl Answer {
    pub fn read(message: &VarArray) -> Option<Self> {
        let texts = |index| {
            Some(Vec::from_iter(
                item::<PackedStringArray>(message, index)?
                    .as_slice()
                    .iter()
                    .map(GString::to_string),
            ))
        };
        let bytes = |index| Some(item::<PackedByteArray>(message, index)?.to_vec());
        let number = |index| Some(item::<u32>(message, index)? as usize);
        let snapshot = || {
            let snapshot = Snapshot {
                summary: item(message, 3)?,
                pages: number(4)?,
                header: item(message, 5)?,
                titles: texts(6)?,
                cells: texts(7)?
                    .into_iter()
                    .zip(bytes(8)?.into_iter().map(|mark| mark != 0))
                    .collect(),
                picture: number(9).filter(|width| *width > 0).zip(bytes(10)),
            };
            Some((NodeId(item(message, 2)?), snapshot))
        };
        let ids = item::<PackedInt64Array>(message, 1)?.to_vec();
        Some(Self {
            nodes: texts(0)?
                .into_iter()
                .zip(ids.into_iter().map(NodeId))
                .collect(),
            snapshot: snapshot(),
        })
    }
}
