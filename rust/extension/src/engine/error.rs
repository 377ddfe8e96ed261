//! Why one of the engine's objects or files cannot be used.

use compute_nodes_runtime::TextureShape;
use compute_nodes_runtime::data::TexelFormat;

compute_nodes_runtime::causes! {
    SaveError {
        InvalidParameter {
            #[error("\"{0}\" must end in .png, .exr, .res or .tres")]
            Extension(String),
            #[error("a picture cannot hold {0}; save it as .res or .tres")]
            NotFlat(TextureShape),
        }
        CantCreate {
            #[error("cannot save \"{0}\", as its folder does not exist")]
            NoFolder(String),
            #[error("cannot save \"{path}\": {reason}")]
            Unwritten { path: String, reason: String },
        }
        InvalidData {
            #[error("a .png holds values from 0 to {most}, but the texture holds {value}; save it as .exr or .res")]
            OutOfRange { most: f64, value: f32 },
        }
        Unavailable {
            #[error("the engine cannot save layers or slices without a RenderingDevice")]
            NoDevice,
            #[error("this build of the engine cannot write EXR, as only the editor can; save it as .res")]
            NoExr,
        }
    }
}

compute_nodes_runtime::causes! {
    ObjectError {
        InvalidParameter {
            #[error("view must be a {wanted} for this type, but its class is {given}")]
            ViewClass { wanted: String, given: String },
            #[error("a height field moves and scales its collision node, so its target cannot be under that; make them siblings")]
            TargetUnderCollision,
            #[error("the RID is not valid")]
            InvalidRid,
            #[error("a port takes a ComputeBuffer, a ComputeTexture, a Texture, a Curve, a Gradient, a MultiMesh or a RID, but got {0}")]
            NoResource(String),
            #[error("the texture is {0}, which this add-on does not know")]
            UnknownFormat(String),
            #[error("a shader cannot store to a {0}; use a ComputeTexture")]
            ReadOnly(String),
        }
        Busy {
            #[error("that view shows another ComputeTexture")]
            ViewTaken,
        }
        Unavailable {
            #[error("the {0} has changed, and with --headless the engine keeps only its first image; write the Image to a ComputeTexture")]
            DroppedImage(String),
            #[error("the engine cannot read a cubemap back without a RenderingDevice; use a Texture2DArray")]
            Cubemap,
            #[error("the engine cannot display {0}; use r, rg or rgba with 8, 16f or 32f")]
            Undisplayable(TexelFormat),
            #[error("its shader uses the camera, which only the main thread may look at; run it from there")]
            CameraOnThread,
        }
        InvalidData {
            #[error("the {0} holds no image")]
            NoImage(String),
            #[error("a {0} holds no image; if a dedicated server's export stripped the texture, set it to Keep in the preset")]
            Placeholder(String),
        }
        Skipped {
            #[error("the node that the mesh was meant for has been freed")]
            TargetFreed,
        }
        Unconfigured {
            #[error("the node has no MultiMesh")]
            NoMultiMesh,
        }
    }
}

compute_nodes_runtime::causes! {
    GeneratorError {
        InvalidData {
            #[error("its shader stores to no image; it must store to one {0}, which becomes the texture")]
            NoOutput(&'static str),
            #[error("its shader must store to one {image} and to no other image, but stores to {ports}")]
            WrongOutputs { image: &'static str, ports: String },
            #[error("port \"{0}\" declares no format; give it one, as in layout(binding = 0, rgba8)")]
            NoFormat(String),
        }
        InvalidParameter {
            #[error("port \"{0}\" is the texture itself, so nothing can be bound to it")]
            BoundOutput(String),
            #[error("it declares {0}, but the texture's shader makes {1}; declare that, or use a sampler")]
            OtherFormat(TexelFormat, TexelFormat),
        }
        CyclicLink {
            #[error("a texture cannot be made from itself, or from one that is made from it")]
            Cycle,
        }
    }
}
