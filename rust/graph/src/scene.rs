//! What this crate needs from the engine, and what a user can bind to a port.

use std::any::Any;
use std::sync::Arc;

use compute_nodes_runtime::{
    Fault, Job, Lane, Native, PortInfo, ResourceId, Runtime, Shader, TextureShape,
};

use crate::{Resource, Revision, Sources, Stage};

/// An object of the engine's, which may have been freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub i64);

/// What an object is to us.
#[derive(Clone)]
pub enum Node {
    Stage(Arc<Stage>),
    Resource(Resource, Arc<Revision>),
    /// A node of the engine's that can fill a port.
    Object(Arc<dyn EngineObject>),
}

pub type Supplier =
    Box<dyn Fn() -> Result<compute_nodes_runtime::data::Value, Fault> + Send + Sync>;

/// A read-only view of the tree of nodes.
pub trait Scene {
    fn runtime(&self) -> &Arc<Runtime>;
    fn find(&self, node: NodeId) -> Option<Node>;
    fn parent(&self, node: NodeId) -> Option<NodeId>;
    fn children(&self, node: NodeId) -> Vec<NodeId>;
    /// Its place among its parent's children.
    fn index(&self, node: NodeId) -> usize;
    /// Whether its `process_mode` and the tree's pause let it run; `None` outside the tree.
    fn can_process(&self, node: NodeId) -> Option<bool>;
    fn at_path(&self, from: NodeId, path: &str) -> Option<NodeId>;
    /// Empty for an object that is no node.
    fn name(&self, node: NodeId) -> String;
    /// `None` for an object that has been freed.
    fn class(&self, node: NodeId) -> Option<String>;

    /// What fills in a stage's parameter of this name before each run, unless it has been set.
    fn supplier(&self, _stage: NodeId, _parameter: &str) -> Option<Supplier> {
        None
    }

    fn stage(&self, node: NodeId) -> Option<Arc<Stage>> {
        match self.find(node)? {
            Node::Stage(stage) => Some(stage),
            _ => None,
        }
    }

    /// A node's name for messages.
    fn title(&self, node: NodeId) -> String {
        match self.name(node) {
            name if name.is_empty() || name.starts_with('@') => {
                self.class(node).unwrap_or("a freed node".into())
            }
            name => name,
        }
    }

    /// A node's name after those of the pipelines around it.
    fn label(&self, node: NodeId) -> String {
        match self
            .parent(node)
            .filter(|parent| self.stage(*parent).is_some())
        {
            Some(parent) => format!("{}/{}", self.label(parent), self.title(node)),
            None => self.title(node),
        }
    }
}

/// The changes that a run asks of the engine. No lock is held during any.
pub trait Host: Scene {
    fn warn(&self, message: &str);
    /// Gives the buffer a counter, which says at first that this many elements are alive.
    fn add_counter(&self, buffer: ResourceId, alive: usize) -> Result<(), Fault>;

    /// Gives a resource node that has been zeroed its initial contents.
    fn restart(&self, node: NodeId);
    /// Keeps objects alive that a job reads in place.
    fn keep_until_done(&self, job: &Arc<Job>, objects: Vec<Arc<dyn EngineObject>>);
}

/// A pipeline's `stages`, which a script can change in place.
pub trait StageList: Any + Send + Sync {
    /// `None` for an empty slot, as the inspector adds one, and for a freed node.
    fn items(&self) -> Vec<Option<NodeId>>;
    /// Differs after a change.
    fn digest(&self) -> u32;
}

/// A texture or a MultiMesh of the engine's, at a port.
pub trait EngineObject: Any + Send + Sync {
    fn id(&self) -> NodeId;

    /// Whether a scene may set it as a binding before it is fit to be one.
    fn is_set_up_late(&self) -> bool {
        false
    }

    /// For an object that is made from settings: rises when those change, which is then a change of
    /// the stages that use it.
    fn edition(&self) -> u64 {
        0
    }

    /// Says what fills the port, and changes nothing that anyone can see. `user` is absent while a
    /// binding is only checked.
    fn attach(
        self: Arc<Self>,
        port: &PortInfo,
        user: Option<User>,
        sources: &mut Sources,
    ) -> Result<Attachment, Fault>;

    /// A texture of ours with the object's contents, for a library stage.
    fn contents(self: Arc<Self>, _: &mut Sources) -> Result<Attachment, Fault> {
        Err(crate::error::WiringError::NoTexture.into())
    }
}

/// The kernel that an engine object is attached to.
#[derive(Clone, Copy)]
pub struct User<'a> {
    pub lane: Lane,
    pub shader: &'a Arc<Shader>,
}

pub struct Attachment {
    pub resource: Resource,
    /// How the resource, which is then a texture of ours, gets the object's contents and this shape.
    pub refresh: Option<(TextureShape, Refresh)>,
}

#[derive(Clone)]
pub enum Refresh {
    /// The main device copies this texture of the renderer's before each dispatch.
    OnDevice(Native),
    /// This writes the copy, once, before the first run.
    OnHost(Arc<dyn Fn() -> Result<(), Fault> + Send + Sync>),
}

impl From<Resource> for Attachment {
    fn from(resource: Resource) -> Self {
        Self {
            resource,
            refresh: None,
        }
    }
}

/// What a port is bound to, as the user named it.
#[derive(Clone)]
pub enum Target {
    Node(NodeId),
    /// From the node that holds the binding.
    Path(String),
    /// A raw RID, or a resource that has no node.
    Resource(Resource),
    Object(Arc<dyn EngineObject>),
    List(Vec<Target>),
}

impl Target {
    /// Whether what it names cannot be checked yet, as while a scene loads or is being put together.
    pub(crate) fn is_late(&self) -> bool {
        match self {
            Self::Path(_) => true,
            Self::List(items) => items.iter().any(Self::is_late),
            _ => false,
        }
    }
}
