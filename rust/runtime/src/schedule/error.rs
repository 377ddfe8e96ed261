//! Why a job cannot start or end.

use crate::Fault;

crate::causes! {
    JobError {
        InvalidParameter {
            #[error("{groups:?} workgroups are past the device's limit of {limit:?}, and this shader cannot be split")]
            TooManyGroups { groups: [u32; 3], limit: [u32; 3] },
        }
        Busy {
            #[error("its shader is still being compiled")]
            Compiling,
        }
        CantCreate {
            #[error("the system could not start a thread: {0}")]
            NoThread(std::io::Error),
        }
        Unavailable {
            #[error("the engine is quitting")]
            Quitting,
            #[error("wait() cannot finish a job that changes a node in the tree while the main thread does not get to it; connect to the job's \"completed\" signal instead")]
            WaitsForMainThread,
            #[error("wait() cannot finish a job that depends on BACKEND_FRAME from here, only from the main thread; connect to the job's \"completed\" signal instead")]
            WaitsForFrame,
            #[error("{0}")]
            NoLane(String),
        }
        Skipped {
            #[error("cancelled, as the engine is quitting")]
            CancelledByQuit,
            #[error("skipped, as it reads the output of a cancelled job")]
            InputCancelled,
            #[error("skipped, as it reads the output of a job that failed ({0})")]
            InputFailed(Fault),
        }
        InvalidData {
            #[error("{0}")]
            Assertion(String),
        }
    }
}
