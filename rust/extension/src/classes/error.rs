//! Why a script's call or an effect is refused.

use super::SELF_TEST_FOLDER;
use super::effect_ports::COLOR;
use super::library::MAX_COORDINATE;
use compute_nodes_runtime::Fault;

compute_nodes_runtime::causes! {
    EffectError {
        Unavailable {
            #[error("this renderer runs no compositor effects; use Forward+")]
            NoEffects,
            #[error("this renderer {0}; use Forward+")]
            Renderer(&'static str),
        }
        InvalidParameter {
            #[error("port \"{port}\" must be {wanted}")]
            WrongPort { port: String, wanted: &'static str },
        }
        Unconfigured {
            #[error("{0}; the screen's port must be named \"{COLOR}\"")]
            NoScreen(Fault),
        }
    }
}

compute_nodes_runtime::causes! {
    CallError {
        Unconfigured {
            #[error("its output has been freed")]
            OutputFreed,
            #[error("neither vertices nor heights is set, and no ComputeIsosurface comes before it")]
            NoVertices,
        }
        InvalidParameter {
            #[error("{name} must lie within {MAX_COORDINATE:e}, but got {point}")]
            FarPoint { name: String, point: String },
            #[error("port \"{0}\": it is given twice, under two of its names")]
            GivenTwice(String),
            #[error("there is no port or parameter \"{name}\"; the ports are {ports}, and the parameters are {parameters}")]
            UnknownInput { name: String, ports: String, parameters: String },
            #[error("heights and {0} are both set, but a height field makes its own {0}")]
            BesideHeights(&'static str),
            #[error("{0} takes an int")]
            NoInt(String),
            #[error("format {format} {name} is no storage image format; those are {offered}")]
            NoStorageFormat { format: i64, name: String, offered: String },
            #[error("wait_async() works only on the main thread; use wait() here")]
            AsyncOnThread,
        }
        Busy {
            #[error("its RID does not exist yet, as the main device waits for another backend; wait for that job first")]
            NoRidYet,
        }
        Unavailable {
            #[error("ComputeServer.self_test works only on the main thread")]
            SelfTestOnThread,
            #[error("ComputeServer.self_test needs the scripts in {SELF_TEST_FOLDER}")]
            NoSelfTest,
            #[error("a node in the tree can run only on the main thread; use call_deferred() or ComputeServer.run()")]
            RunOnThread,
        }
    }
}
