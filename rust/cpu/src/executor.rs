//! `BACKEND_CPU`: the runtime's commands, carried out in host memory as they arrive.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use compute_nodes_runtime::data::copy_rows;
use compute_nodes_runtime::{
    self as runtime, BlockingExecutor, Bytecode, Cause, Code, Executable, Executor, Fault, Limits,
    Pattern, Piece, Place, ProgramSource, ShouldStop, Stamp, StorageId, StorageSpec, TextureShape,
    Transfer, zeroed,
};
use smallvec::SmallVec;

use crate::error::ExecutorError;
use crate::lower::MAX_SHARED_BYTES;
use crate::simd::Chunk;
use crate::{
    Binding, Bytes, Counter, Dispatch, Filter, Format, Image, InstructionSet,
    MAX_WORKGROUP_INVOCATIONS, Native, Pool, Program, Repeat, RunError, Sampler, Unsupported,
};

/// Where the backend has no limit of its own, these are those of a common GPU.
pub const LIMITS: Limits = Limits {
    max_groups: [65535; 3],
    max_local_size: [MAX_WORKGROUP_INVOCATIONS; 3],
    max_invocations: MAX_WORKGROUP_INVOCATIONS,
    max_shared_bytes: MAX_SHARED_BYTES,
    max_uniform_bytes: 65536,
    max_sets: 16,
    max_storage_buffers: u32::MAX,
    max_storage_images: u32::MAX,
    max_texture_size: 16384,
    max_texture_size_3d: 2048,
    max_texture_layers: 2048,
    storage_formats: u64::MAX,
};

impl From<Unsupported> for Fault {
    fn from(refusal: Unsupported) -> Self {
        match refusal {
            Unsupported::Malformed(_) => Self::new(Code::InvalidData, refusal),
            _ => Self::new(Code::Unavailable, refusal),
        }
    }
}

/// Refuses a shader that declares a type which the CPU lacks. It is quick, as it compiles nothing.
pub fn check_code(code: &Bytecode) -> Result<(), Fault> {
    Ok(crate::lower::check_declarations(&code.module)?)
}

/// Makes what the executor runs for a program.
pub fn compile(program: &runtime::Program, code: &Bytecode) -> Result<Executable, Fault> {
    let native = match &program.source {
        ProgramSource::BuiltIn(form) => Native::of(form.kernel, &form.constants),
        _ => None,
    };
    Ok(Arc::new(match native {
        Some(native) => Compiled::Native(native),
        None => Compiled::Program(Box::new(Program::compile_for(
            &code.module,
            InstructionSet::detect(),
            code.specialization.checks,
        )?)),
    }))
}

struct Storage {
    memory: Vec<u8>,
    /// The bytes in use. They start on a cache line, so that no vector straddles two.
    used: Range<usize>,
    texture: Option<TextureShape>,
    /// Whether nothing has used it, so that it is all zeros and may have no pages yet.
    is_untouched: bool,
}

impl Storage {
    fn bytes(&mut self) -> &mut [u8] {
        self.is_untouched = false;
        &mut self.memory[self.used.clone()]
    }
}

/// A kernel that streams through memory otherwise stalls at every page. Most Linux systems give
/// huge pages only to those who ask.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(memory: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = memory.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    let length = memory.len().saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        let start = memory[skipped..].as_mut_ptr();
        // SAFETY: these are whole pages of `memory`, and this advice never changes their contents.
        unsafe { libc::madvise(start.cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: &mut [u8]) {}

enum Compiled {
    Program(Box<Program>),
    Native(Native),
}

pub struct CpuExecutor {
    /// How many threads to use; asked before each dispatch.
    threads: fn() -> usize,
    pool: Pool,
    storages: HashMap<StorageId, Storage>,
    started: Instant,
}

impl CpuExecutor {
    fn bytes(&mut self, storage: StorageId) -> &mut [u8] {
        self.storages
            .get_mut(&storage)
            .expect("it has been created")
            .bytes()
    }

    pub fn new(threads: fn() -> usize) -> Self {
        Self {
            threads,
            pool: Pool::new(threads()),
            storages: HashMap::new(),
            started: Instant::now(),
        }
    }
}

impl Executor for CpuExecutor {
    fn create(&mut self, storage: StorageId, spec: &StorageSpec) -> Result<(), Fault> {
        const LINE: usize = align_of::<Chunk>();
        let mut memory = zeroed(spec.size + LINE)?;
        prefer_huge_pages(&mut memory);
        let start = memory.as_ptr().addr().wrapping_neg() % LINE;
        let (used, texture) = (start..start + spec.size, spec.texture);
        self.storages.insert(
            storage,
            Storage {
                memory,
                used,
                texture,
                is_untouched: true,
            },
        );
        Ok(())
    }

    fn release(&mut self, storage: StorageId) {
        self.storages.remove(&storage);
    }

    fn clear(
        &mut self,
        storage: StorageId,
        range: Range<usize>,
        pattern: Pattern,
    ) -> Result<(), Fault> {
        if pattern != Pattern::ZERO || !self.storages[&storage].is_untouched {
            pattern.fill(&mut self.bytes(storage)[range]);
        }
        Ok(())
    }

    fn upload(&mut self, to: Place, rows: &[u8]) -> Result<(), Fault> {
        copy_rows(self.bytes(to.storage), to.region, rows, to.region.tight());
        Ok(())
    }

    fn download(&mut self, from: Place, into: Transfer) -> Result<(), Fault> {
        let (mut rows, tight) = (zeroed(from.region.size())?, from.region.tight());
        prefer_huge_pages(&mut rows);
        copy_rows(&mut rows, tight, self.bytes(from.storage), from.region);
        into.fill(Ok(rows));
        Ok(())
    }

    fn copy(&mut self, from: Place, to: Place) -> Result<(), Fault> {
        let both = self.storages.get_disjoint_mut([&from.storage, &to.storage]);
        let [source, target] =
            both.map(|storage| storage.expect("a copy names two storages that exist"));
        copy_rows(target.bytes(), to.region, source.bytes(), from.region);
        Ok(())
    }

    fn dispatch(
        &mut self,
        dispatch: &runtime::Dispatch,
        piece: &Piece,
        stop: ShouldStop,
    ) -> Result<(), Fault> {
        let runtime::Compiled { code, executable } = dispatch.launch.compiled()?;
        let threads = (self.threads)().max(1);
        if threads != self.pool.threads() {
            self.pool = Pool::new(threads);
        }
        let mut taken = Taken::new(&mut self.storages, dispatch);
        let (bindings, counters) = bindings(dispatch, code, &mut taken.storages)?;
        let run = Dispatch {
            bindings: &bindings,
            push_constants: &dispatch.push_constants,
            first_group: piece.first,
            groups: piece.groups,
            group_count: piece.total,
            size: Some(piece.guard).filter(|guard| *guard != [u32::MAX; 3]),
            counters: &counters,
        };
        let outcome = match executable
            .downcast_ref()
            .expect("it was compiled for the CPU")
        {
            Compiled::Program(program) => program.run(&self.pool, &run, stop),
            Compiled::Native(native) => native.run(&self.pool, &run, stop),
        };
        outcome.map_err(|error| fault(error, code))
    }

    fn timestamp(&mut self, stamp: Stamp) {
        stamp.set(Some(self.started.elapsed().as_nanos() as u64));
    }
}

impl BlockingExecutor for CpuExecutor {
    /// A slice costs no round trip here, and `FRAME` work may be waiting for it to end.
    fn slice_seconds(&mut self) -> f64 {
        0.008
    }

    fn sync(&mut self) {}

    /// Slices follow the clock, and would change which access out of range comes first.
    fn can_slice(&self, dispatch: &runtime::Dispatch) -> bool {
        let compiled = dispatch.launch.compiled();
        !compiled.is_ok_and(|compiled| compiled.code.specialization.checks.any())
    }
}

/// A dispatch's storages. Out of the map, each can be borrowed once and then serve several ports.
/// They go back even after a panic, so that the next job finds them.
struct Taken<'a> {
    map: &'a mut HashMap<StorageId, Storage>,
    storages: SmallVec<[(StorageId, Storage); 8]>,
}

impl<'a> Taken<'a> {
    fn new(map: &'a mut HashMap<StorageId, Storage>, dispatch: &runtime::Dispatch) -> Self {
        let named = dispatch
            .bindings
            .iter()
            .filter_map(runtime::Binding::storage);
        let storages = named
            .filter_map(|id| Some((id, map.remove(&id)?)))
            .collect();
        Self { map, storages }
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        self.map.extend(self.storages.drain(..));
    }
}

fn bindings<'a>(
    dispatch: &'a runtime::Dispatch,
    code: &Bytecode,
    storages: &'a mut [(StorageId, Storage)],
) -> Result<(SmallVec<[Binding<'a>; 8]>, Vec<Counter<'a>>), Fault> {
    let borrowed: SmallVec<[_; 8]> = (storages.iter_mut())
        .map(|(id, storage)| (*id, storage.texture, Bytes::writable(storage.bytes())))
        .collect();
    let find = |wanted| borrowed.iter().find(|(id, ..)| *id == wanted).copied();
    let ports = code.interface().ports.iter().enumerate();
    let slots = ports.flat_map(|port| std::iter::repeat_n(port, port.1.count as usize));
    let bindings = slots
        .zip(&dispatch.bindings)
        .map(|((index, port), binding)| {
            Some(match *binding {
                runtime::Binding::Storage(storage) => {
                    // A buffer may be larger than the elements in use.
                    let length = code.length(index, dispatch.launch.port_bytes[index]) as usize;
                    let array = port.block()?.array.as_ref();
                    let end = array.map(|a| a.offset as usize + length * a.stride as usize);
                    Binding::Buffer(find(storage)?.2.part(0, end.unwrap_or(usize::MAX)))
                }
                runtime::Binding::Parameters => {
                    let block = code.signature.ports[index].parameter_block.clone()?;
                    Binding::Buffer(Bytes::read_only(dispatch.blocks.as_ref()?.get(block)?))
                }
                runtime::Binding::Texture(storage, sampling) => {
                    let (_, shape, texels) = find(storage)?;
                    texture(port, shape?, texels, sampling)
                }
                runtime::Binding::Level(storage, level) => {
                    let (_, shape, texels) = find(storage)?;
                    let texels = texels.part(shape?.level_offset(level), usize::MAX);
                    texture(
                        port,
                        shape?.level(level),
                        texels,
                        runtime::Sampler::default(),
                    )
                }
                runtime::Binding::Sampler(sampling) => Binding::Sampler(sampler(sampling)),
                _ => return None,
            })
        });
    let out_of_reach = || Fault::from(ExecutorError::GpuOnly);
    let counted = dispatch
        .launch
        .counted_ports
        .iter()
        .rev()
        .zip(dispatch.bindings.iter().rev());
    let counters = counted
        .filter_map(|(port, binding)| Some(Counter::new(*port, find(binding.storage()?)?.2)));
    Ok((
        bindings.collect::<Option<_>>().ok_or_else(out_of_reach)?,
        counters.collect(),
    ))
}

fn texture<'a>(
    port: &compute_nodes_shader::Port,
    shape: TextureShape,
    texels: Bytes<'a>,
    sampling: runtime::Sampler,
) -> Binding<'a> {
    let image = Image {
        texels,
        format: Format::of(shape.format),
        size: shape.size,
        levels: shape.levels,
    };
    match port.kind {
        compute_nodes_shader::PortKind::SampledTexture(_) => {
            Binding::SampledTexture(image, sampler(sampling))
        }
        _ => Binding::Image(image),
    }
}

fn sampler(sampler: runtime::Sampler) -> Sampler {
    let filter = if sampler.linear {
        Filter::Linear
    } else {
        Filter::Nearest
    };
    let repeat = match sampler.repeat {
        runtime::Repeat::Clamp => Repeat::Clamp,
        runtime::Repeat::Repeat => Repeat::Repeat,
        runtime::Repeat::Mirror => Repeat::Mirror,
    };
    Sampler {
        filter,
        mip_filter: filter,
        repeat,
    }
}

/// Names ports as the user binds them.
fn fault(error: RunError, code: &Bytecode) -> Fault {
    let name = |port: usize| code.signature.ports[port].name.clone();
    match error {
        RunError::Stopped => Fault::from(Cause::Cancelled),
        RunError::OutOfBounds(mut access) => {
            if let crate::Owner::Port { index, name: shown } = &mut access.owner {
                *shown = name(*index);
            }
            Fault::new(Code::InvalidData, access)
        }
        RunError::Binding { port, expected } => Fault::from(ExecutorError::Needs {
            port: name(port),
            expected,
        }),
        RunError::BindingCount { .. } | RunError::TooLarge => {
            Fault::new(Code::InvalidParameter, error)
        }
    }
}
