//! Why a stage cannot be wired or planned.

use crate::scope::{MAX_DEPTH, MAX_STAGES};
use crate::size::ShortInput;
use std::sync::Arc;

compute_nodes_runtime::causes! {
    WiringError {
        InvalidParameter {
            #[error("parameter \"{name}\" cannot take {what}")]
            UnfitParameter { name: String, what: String },
            #[error("\"{name}\" is in port \"{port}\", which is bound; write the field to that buffer, or unbind it")]
            ParameterInPort { name: String, port: String },
            #[error("{0} must be a ComputeBuffer")]
            NoBuffer(String),
            #[error("it is no texture")]
            NoTexture,
            #[error("port \"{port}\" takes a {class}")]
            WrongStage { port: String, class: &'static str },
            #[error("no {0} is named after it or after \"{1}\", so both would get the same one; rename the nodes, or bind them")]
            SameStage(&'static str, String),
            #[error("its stages give their outputs other sizes in every iteration")]
            Unsettled,
            #[error("it takes no stage, but got {0}")]
            UnwantedStage(String),
            #[error("pipelines can nest {MAX_DEPTH} deep and hold {MAX_STAGES} stages in all")]
            TooManyStages,
            #[error("stages[{index}] must be a stage, but {name} is an object of class {class}")]
            NoStage { index: usize, name: String, class: String },
            #[error("{0} elements are alive, and {1}")]
            TooManyAlive(u32, ShortInput),
            #[error("{mover} reorders {name} after {maker} was built, so its indices would name the wrong agents; put it after {mover}")]
            StaleIndex { mover: Arc<str>, name: Arc<str>, maker: Arc<str> },
        }
        Unconfigured {
            #[error("nothing is bound to port \"{name}\"{hint}")]
            Unbound { name: String, hint: String },
            #[error("SIZE_INDIRECT needs an indirect_buffer")]
            NoIndirectBuffer,
            #[error("the {0} that was bound to \"{1}\" is gone")]
            StageGone(&'static str, String),
            #[error("the shader includes {0}.glslinc, but no {1} comes before the kernel")]
            NoStageBefore(&'static str, &'static str),
            #[error("there is no resource node at \"{0}\"")]
            NoResourceNode(String),
            #[error("its buffer has no counter; turn on that buffer's counted")]
            NoCounter,
            #[error("it has no shader")]
            NoShader,
            #[error("there is no node at \"{0}\"")]
            NoNode(String),
        }
        CyclicLink {
            #[error("a pipeline cannot contain itself: {cycle} > {first}")]
            Cycle { cycle: String, first: String },
        }
    }
}
