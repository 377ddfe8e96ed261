//! A parsed shader, and the forms of it that run.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use compute_nodes_shader::{
    BakedMember, DebugLog, Interface, Module, PortKind, RewriteOptions, Rewritten, ShaderError,
};
use parking_lot::Mutex;

use super::Signature;
use crate::{Code, Fault, Limits, MAX_PUSH_CONSTANT_BYTES, volume};

impl From<ShaderError> for Fault {
    fn from(error: ShaderError) -> Self {
        Self::new(Code::InvalidData, error)
    }
}

crate::causes! {
    LimitError {
        Unavailable {
            #[error("its workgroup of {size:?} is past the device's limit of {limit:?} on each axis")]
            LocalSize { size: [u32; 3], limit: [u32; 3] },
            #[error("its workgroup has {count} invocations, past the device's limit of {limit}")]
            Invocations { count: u64, limit: u32 },
            #[error("it declares {bytes} bytes of shared memory, past the device's limit of {limit}")]
            SharedMemory { bytes: u64, limit: u64 },
            #[error("its push constants take {0} bytes, past Godot's limit of {MAX_PUSH_CONSTANT_BYTES}; move some to a uniform block")]
            PushConstants(u32),
            #[error("port \"{port}\" is in set {set}, but the device has only {limit} sets")]
            Sets { port: String, set: u32, limit: u32 },
            #[error("uniform block \"{port}\" takes {bytes} bytes, past the device's limit of {limit}; make it a buffer block")]
            UniformBlock {
                port: String,
                bytes: usize,
                limit: usize,
            },
            #[error("it has {count} {kind}, past the device's limit of {limit}")]
            Ports {
                kind: &'static str,
                count: u32,
                limit: u32,
            },
            #[error("port \"{0}\" is an array of blocks, which Godot does not support")]
            BlockArray(String),
            #[error("its ports hold {0} textures and buffers, past the limit of {MAX_DESCRIPTORS}")]
            Descriptors(u64),
        }
    }
}

const MAX_DESCRIPTORS: u64 = 4096;

pub struct Shader {
    /// No other shader has had it.
    pub id: u64,
    /// It stays when only comments or blank lines are edited.
    pub digest: u64,
    module: Module,
    pub signature: Signature,
    /// Whether it has prints or assertions, and is to run them.
    has_log: bool,
    codes: Mutex<Codes>,
}

type Codes = Vec<(Specialization, Weak<Bytecode>)>;

/// What tells the forms of one shader apart.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Specialization {
    /// The id and bits of each specialization constant that was set.
    pub constants: Vec<(u32, u64)>,
    /// What is known of the parameters' library structs.
    pub members: Vec<BakedMember>,
    /// The ports whose `.length()` is a live count. Their counters follow the shader's own ports.
    pub live_lengths: Vec<usize>,
    pub checks: Checks,
}

/// What fails a job when it is found. Only the CPU can look for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Checks {
    /// An access out of range.
    pub bounds: bool,
    /// A NaN or an infinity that is stored, or a load past a live count.
    pub values: bool,
}

impl Checks {
    pub fn any(self) -> bool {
        self.bounds || self.values
    }
}

/// A shader with its specialization constants baked in.
pub struct Bytecode {
    pub module: Module,
    pub signature: Signature,
    pub shader: Arc<Shader>,
    pub specialization: Specialization,
    /// With this, the module has one more port than the shader, which comes last.
    pub log: Option<Arc<DebugLog>>,
    rewritten: OnceLock<Result<Rewritten, String>>,
    warned: AtomicBool,
}

/// Live shaders by their SPIR-V, so that kernels share what a device compiles.
static SHADERS: LazyLock<Mutex<HashMap<Vec<u8>, Weak<Shader>>>> = LazyLock::new(Mutex::default);

impl Shader {
    pub fn load(spirv: &[u8]) -> Result<Arc<Self>, Fault> {
        Self::load_for_build(spirv, true)
    }

    /// A release build leaves out prints and assertions. A process is of one build throughout.
    pub fn load_for_build(spirv: &[u8], is_debug: bool) -> Result<Arc<Self>, Fault> {
        if let Some(shader) = SHADERS.lock().get(spirv).and_then(Weak::upgrade) {
            return Ok(shader);
        }
        let module = Module::parse(spirv)?;
        let signature = Signature::new(module.interface());
        check_engine_limits(module.interface(), &signature)?;
        let codes = Mutex::default();
        let shader = Arc::new(Self {
            id: super::table::next_number(),
            digest: module.digest(),
            has_log: is_debug && module.has_debug_statements(),
            module,
            signature,
            codes,
        });
        let mut shaders = SHADERS.lock();
        shaders.retain(|_, shader| shader.strong_count() > 0);
        shaders.insert(spirv.into(), Arc::downgrade(&shader));
        Ok(shader)
    }

    pub fn interface(&self) -> &Interface {
        self.module.interface()
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Constants can size a block's arrays and the workgroup, so planning needs them baked in.
    pub fn specialize(
        self: &Arc<Self>,
        specialization: &Specialization,
    ) -> Result<Arc<Bytecode>, Fault> {
        let find = |codes: &Codes| {
            let known = codes.iter().filter(|(key, _)| key == specialization);
            known.into_iter().find_map(|(_, code)| code.upgrade())
        };
        if let Some(code) = find(&self.codes.lock()) {
            return Ok(code);
        }
        let module = match self.interface().constants.is_empty() {
            true => self.module.clone(),
            false => self.module.specialize(&specialization.constants)?,
        };
        let module = match &specialization.live_lengths[..] {
            [] => module,
            ports => module.with_live_lengths(ports)?,
        };
        let (module, log) = match (self.has_log, specialization.checks.any()) {
            (true, _) => module
                .with_debug_log()
                .map(|(module, log)| (module, Some(Arc::new(log))))?,
            (false, true) => (module.with_lines()?, None),
            (false, false) => (module, None),
        };
        let module = match &specialization.members[..] {
            [] => module,
            members => module.with_baked_members(members)?,
        };
        let signature = Signature::new(module.interface());
        check_engine_limits(module.interface(), &signature)?;
        let code = Arc::new(Bytecode {
            module,
            signature,
            shader: self.clone(),
            specialization: specialization.clone(),
            log,
            rewritten: OnceLock::new(),
            warned: AtomicBool::new(false),
        });
        let mut codes = self.codes.lock();
        if let Some(other_threads) = find(&codes) {
            return Ok(other_threads);
        }
        codes.retain(|(_, code)| code.strong_count() > 0);
        codes.push((specialization.clone(), Arc::downgrade(&code)));
        Ok(code)
    }
}

fn check_engine_limits(interface: &Interface, signature: &Signature) -> Result<(), LimitError> {
    let push_bytes = interface
        .push_constants
        .as_ref()
        .map_or(0, |push| push.block.size());
    if push_bytes as usize > MAX_PUSH_CONSTANT_BYTES {
        return Err(LimitError::PushConstants(push_bytes));
    }
    let descriptors = interface
        .ports
        .iter()
        .map(|port| u64::from(port.count))
        .sum();
    if descriptors > MAX_DESCRIPTORS {
        return Err(LimitError::Descriptors(descriptors));
    }
    let mut ports = interface.ports.iter().zip(&signature.ports);
    match ports.find(|(port, _)| port.block().is_some() && port.count != 1) {
        Some((_, info)) => Err(LimitError::BlockArray(info.name.clone())),
        None => Ok(()),
    }
}

impl Bytecode {
    pub fn interface(&self) -> &Interface {
        self.module.interface()
    }

    /// The form that reads its sizes from a hidden block, or why there is none. The compile thread
    /// is the first to ask, and does the work.
    pub fn rewritten(&self) -> Result<&Rewritten, &str> {
        let rewrite = || self.module.rewrite(&RewriteOptions::default());
        let rewritten = self
            .rewritten
            .get_or_init(|| rewrite().map_err(|error| error.to_string()));
        rewritten.as_ref().map_err(String::as_str)
    }

    /// The SPIR-V for a GPU. Without `guard` it is a little faster, and every invocation runs.
    pub fn for_gpu(&self, guard: bool) -> Vec<u8> {
        let unguarded = (!guard).then(|| {
            self.module
                .rewrite_unguarded(&RewriteOptions::default())
                .ok()
        });
        match (unguarded.flatten(), self.rewritten()) {
            (Some(unguarded), Ok(_)) => unguarded.bytes,
            (None, Ok(rewritten)) => rewritten.bytes.clone(),
            (_, Err(_)) => self.as_it_is(),
        }
    }

    /// The SPIR-V with no hidden block, but in a form that the engine can run.
    pub fn as_it_is(&self) -> Vec<u8> {
        self.module
            .portable()
            .unwrap_or_else(|_| self.module.to_bytes())
    }

    /// The length of a port's array, in a buffer that has this many bytes in use.
    pub fn length(&self, port: usize, bytes: u32) -> u32 {
        self.signature.ports[port].length(bytes as usize)
    }

    /// What a GPU loses by running this shader as it is, once it has been compiled for one.
    pub fn warning(&self) -> Option<String> {
        let reason = self.rewritten.get()?.as_ref().err()?;
        Some(format!(
            "the shader runs as it is, since {reason}. So .length() may be padded, invocations past \
            the size run too, and a dispatch is neither split nor sliced"
        ))
    }

    /// The warning, for the first caller only.
    pub(super) fn take_warning(&self) -> Option<String> {
        self.warning().filter(|_| !self.warned.swap(true, Relaxed))
    }

    /// The engine checks none of these, and a driver may crash on them.
    pub fn check_limits(&self, limits: &Limits) -> Result<(), Fault> {
        let interface = self.interface();
        let (size, limit) = (interface.local_size, limits.max_local_size);
        if volume(size) > limits.max_invocations.into() {
            let (count, limit) = (volume(size), limits.max_invocations);
            return Err(LimitError::Invocations { count, limit }.into());
        }
        if size.iter().zip(limit).any(|(size, limit)| *size > limit) {
            return Err(LimitError::LocalSize { size, limit }.into());
        }
        let (bytes, limit) = (interface.shared_bytes, limits.max_shared_bytes);
        if bytes > limit {
            return Err(LimitError::SharedMemory { bytes, limit }.into());
        }
        let (mut buffers, mut images) = (0, 0);
        for (port, info) in interface.ports.iter().zip(&self.signature.ports) {
            match port.kind {
                PortKind::StorageBuffer(_) => buffers += port.count,
                PortKind::StorageImage(_) => images += port.count,
                _ => {}
            }
            if port.set >= limits.max_sets {
                let (set, limit) = (port.set, limits.max_sets);
                return Err(LimitError::Sets {
                    port: info.name.clone(),
                    set,
                    limit,
                }
                .into());
            }
            if let PortKind::UniformBuffer(block) = &port.kind {
                let (bytes, limit) = (block.fixed.size() as usize, limits.max_uniform_bytes);
                if bytes > limit {
                    return Err(LimitError::UniformBlock {
                        port: info.name.clone(),
                        bytes,
                        limit,
                    }
                    .into());
                }
            }
        }
        for (kind, count, limit) in [
            ("buffer blocks", buffers, limits.max_storage_buffers),
            ("storage images", images, limits.max_storage_images),
        ] {
            if count > limit {
                return Err(LimitError::Ports { kind, count, limit }.into());
            }
        }
        Ok(())
    }
}
