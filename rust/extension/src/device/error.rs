//! Why a device or a RID cannot be used.

use godot::builtin::Vector2i;

use compute_nodes_runtime::TextureShape;
use compute_nodes_runtime::data::TexelFormat;

compute_nodes_runtime::causes! {
    DeviceError {
        CantCreate {
            #[error("the engine could not create a device for BACKEND_BACKGROUND")]
            NoLocalDevice,
            #[error("the device refused {0}")]
            Refused(String),
        }
        InvalidParameter {
            #[error("the RID is no texture of the main device, or has been freed")]
            NoTexture,
            #[error("a borrowed texture must be 2D, a 2D array or 3D, in a storage format, with no mipmaps and with the usage bits SAMPLING, CAN_UPDATE, CAN_COPY_FROM and CAN_COPY_TO; bind any other RID to the port itself")]
            UnfitTexture,
            #[error("the RID has been freed, or is no buffer of the main RenderingDevice")]
            NoBuffer,
            #[error("the RID is a view of one level or layer, which the engine would read as the first; bind it to the port itself")]
            PartialView,
            #[error("a RID can be borrowed only on the main thread, and only if there is a RenderingDevice")]
            BorrowedElsewhere,
            #[error("it is declared as {0}, but an earlier effect writes it in another format")]
            OtherFormat(TexelFormat),
            #[error("a borrowed RID has been freed")]
            BorrowedFreed,
            #[error("it takes a {0} texture, but the RID is of another type")]
            OtherType(String),
            #[error("its values are not of the kind that {0} holds")]
            OtherValues(String),
            #[error("the texture was made without TEXTURE_USAGE_{0}_BIT")]
            NoUsage(&'static str),
        }
        Unavailable {
            #[error("its size of {size} is past the device's limit of {limit}; lower resolution_scale")]
            TooLarge { size: Vector2i, limit: u32 },
            #[error("the device has no {0} storage images")]
            NoStorageFormat(TexelFormat),
            #[error("the device did not finish a read in the time that the engine waits, which is 1 s on Metal; do less in one frame, or use BACKEND_BACKGROUND with smaller workgroups")]
            ReadTimedOut,
            #[error("the device has no {0} textures")]
            NoFormat(TexelFormat),
            #[error("the shader needs {0}, which this device lacks or Godot does not enable; do without it, or try BACKEND_CPU")]
            Lacks(String),
            #[error("barrier() gives wrong results on this device, and only a dispatch whose ports are all ComputeBuffers can move to the CPU once it is queued; run it again")]
            BrokenBarriers,
            #[error("BACKEND_BACKGROUND runs on {0}, which takes fewer workgroups in a dispatch than the main device; use BACKEND_FRAME")]
            FewerGroups(String),
            #[error("the shader cannot be rewritten, and Direct3D 12 has no gl_NumWorkGroups before Godot 4.7")]
            NoGroupCount,
            #[error("the shader cannot be rewritten, and Metal has no .length()")]
            NoLength,
        }
        OutOfMemory {
            #[error("the device could not give {0} bytes")]
            NoMemory(usize),
            #[error("the device could not make {0}")]
            NoMemoryFor(TextureShape),
        }
    }
}
