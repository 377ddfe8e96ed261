//! SPIR-V to [`crate::ir`]. Calls are inlined, composites become their scalars, and variables
//! become values unless they are indexed at run time. Nothing about the input is trusted.

mod arithmetic;
mod atomics;
mod builtins;
mod checks;
mod composites;
mod control;
mod declarations;
mod glsl;
mod images;
mod loops;
mod matrices;
mod operands;
mod pointers;
mod subgroups;
mod types;
mod variables;

use std::collections::HashMap;
use std::rc::Rc;

use compute_nodes_runtime::Checks;
use compute_nodes_shader::{Module, SourceLine};
use rspirv::dr::Instruction;
use spirv::{Op as Spv, Word as Id};

use self::checks::Site;
use self::declarations::Declarations;
use self::images::Handle;
use self::operands::Operands;
use self::pointers::Pointer;
use self::types::Type;
pub use self::variables::MAX_SHARED_BYTES;
use crate::error::{Result, feature, malformed, within};
use crate::grid::Layout;
use crate::ir::{Builder, Function, Op, Value};

/// Bounds the time and memory that compiling takes, however calls multiply.
const MAX_WORK: u64 = 2_000_000;

pub struct Lowered {
    pub function: Function,
    pub layout: Layout,
    pub storage: Storage,
    /// Whether another thread may change memory that the shader waits on.
    pub has_volatile_memory: bool,
}

/// What a program needs at run time besides its code.
#[derive(Debug, Default)]
pub struct Storage {
    pub constants: Vec<u32>,
    pub shared_words: u32,
    pub private_words: u32,
    pub sites: Vec<Site>,
    pub uses_atomics: bool,
}

/// What a SPIR-V id stands for.
#[derive(Clone)]
enum Object {
    Data(Data),
    Pointer(Pointer),
    Handle(Handle),
}

#[derive(Clone)]
struct Data {
    ty: Rc<Type>,
    /// Its scalars in order; a matrix goes column by column.
    parts: Rc<[Value]>,
}

struct Lowering<'a> {
    b: &'a Builder,
    module: &'a Module,
    declared: &'a Declarations<'a>,
    layout: Layout,
    objects: HashMap<Id, Object>,
    /// The current words of each variable that is not in memory.
    variables: Vec<Rc<Vec<Value>>>,
    /// Where each variable in memory starts. With no recursion, one place serves every call.
    offsets: HashMap<Id, u32>,
    checks: Checks,
    /// Where the code that is being lowered stands, if a check may have to say so.
    line: Option<SourceLine>,
    sites: HashMap<Site, u32>,
    storage: Storage,
    /// How many of `variables` are global.
    global_variables: usize,
    call_depth: u64,
    work: u64,
}

/// Refuses what can be told from the module's types alone.
pub fn check_declarations(module: &Module) -> Result<()> {
    Declarations::of_header(module.instructions()).map(drop)
}

pub fn lower(module: &Module, checks: Checks) -> Result<Lowered> {
    let declared = Declarations::read(module.instructions())?;
    let b = Builder::new();
    let mut lowering = Lowering {
        b: &b,
        module,
        declared: &declared,
        layout: Layout::of(module.interface())?,
        objects: HashMap::new(),
        variables: Vec::new(),
        offsets: HashMap::new(),
        checks,
        line: None,
        sites: HashMap::new(),
        storage: Storage::default(),
        global_variables: 0,
        call_depth: 0,
        work: 0,
    };
    for instruction in &declared.globals {
        lowering.instruction(instruction)?;
    }
    lowering.global_variables = lowering.variables.len();
    lowering.inline(declared.entry_point, Vec::new())?;
    let Lowering {
        layout, storage, ..
    } = lowering;
    if b.misused_double.get() {
        return Err(malformed("a double is used where none is allowed"));
    }
    let has_volatile_memory = declared.has_volatile_memory;
    Ok(Lowered {
        function: b.finish(),
        layout,
        storage,
        has_volatile_memory,
    })
}

impl Lowering<'_> {
    /// Lowers anything but a call or the end of a block.
    fn instruction(&mut self, i: &Instruction) -> Result<()> {
        self.spend(1)?;
        let precise = i
            .result_id
            .is_some_and(|id| self.declared.precise.contains(&id));
        self.b.precise.set(precise);
        match i.class.opcode {
            Spv::Line if self.checks.any() => {
                self.line = SourceLine::of(i, self.module.instructions());
                Ok(())
            }
            Spv::Nop
            | Spv::Line
            | Spv::NoLine
            | Spv::Phi
            | Spv::LoopMerge
            | Spv::SelectionMerge => Ok(()),
            Spv::Variable => self.variable(i),
            Spv::AccessChain | Spv::InBoundsAccessChain => self.access_chain(i),
            Spv::ArrayLength => self.array_length(i),
            Spv::Load => {
                let object = self.load(&self.pointer(i.id(0)?)?)?;
                self.define_object(i, object)
            }
            Spv::Store => self.store(&self.pointer(i.id(0)?)?, &self.parts(i, 1)?),
            Spv::CopyMemory => match self.load(&self.pointer(i.id(1)?)?)? {
                Object::Data(data) => self.store(&self.pointer(i.id(0)?)?, &data.parts),
                _ => Err(i.invalid()),
            },
            Spv::CopyObject => self.define_object(i, self.object(i.id(0)?)?.clone()),
            Spv::ControlBarrier => self.barrier(i, 1),
            Spv::MemoryBarrier => self.barrier(i, 0),
            Spv::ExtInst => self.extended(i),
            _ => {
                let families = [
                    Self::arithmetic,
                    Self::composite,
                    Self::matrix,
                    Self::atomic,
                    Self::image,
                    Self::subgroup,
                ];
                for family in families {
                    if family(self, i)? {
                        return Ok(());
                    }
                }
                Err(feature(format!("the instruction Op{}", i.class.opname)))
            }
        }
    }

    fn barrier(&mut self, i: &Instruction, scope_operand: usize) -> Result<()> {
        let scope = spirv::Scope::from_u32(self.literal(i, scope_operand)?);
        let local = matches!(
            scope,
            Some(spirv::Scope::Workgroup | spirv::Scope::Subgroup)
        );
        self.b.emit(
            Op::Barrier {
                across_workgroups: !local,
            },
            &[],
            0,
        );
        Ok(())
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work as u64;
        within(
            self.work + self.b.size() as u64,
            MAX_WORK,
            "operations once its calls are inlined",
        )
    }

    fn object(&self, id: Id) -> Result<&Object> {
        let undefined = || malformed(format!("%{id} is used where it has no value"));
        self.objects.get(&id).ok_or_else(undefined)
    }

    fn pointer(&self, id: Id) -> Result<Pointer> {
        match self.object(id)? {
            Object::Pointer(pointer) => Ok(pointer.clone()),
            _ => Err(malformed(format!("%{id} is not a pointer"))),
        }
    }

    fn data(&self, i: &Instruction, operand: usize) -> Result<Data> {
        match self.object(i.id(operand)?)? {
            Object::Data(data) => Ok(data.clone()),
            _ => Err(feature(format!(
                "Op{} on a pointer or an image",
                i.class.opname
            ))),
        }
    }

    fn parts(&self, i: &Instruction, operand: usize) -> Result<Rc<[Value]>> {
        Ok(self.data(i, operand)?.parts)
    }

    fn vector<const N: usize>(&self, i: &Instruction, operand: usize) -> Result<[Value; N]> {
        self.parts(i, operand)?[..]
            .try_into()
            .map_err(|_| i.invalid())
    }

    fn scalar(&self, i: &Instruction, operand: usize) -> Result<Value> {
        Ok(self.vector::<1>(i, operand)?[0])
    }

    /// An operand that names a constant.
    fn literal(&self, i: &Instruction, operand: usize) -> Result<u32> {
        self.b
            .bits(self.scalar(i, operand)?)
            .ok_or_else(|| i.invalid())
    }

    fn result_type(&self, i: &Instruction) -> Result<Rc<Type>> {
        self.declared.ty(i.result_type.ok_or_else(|| i.invalid())?)
    }

    fn define_object(&mut self, i: &Instruction, object: Object) -> Result<()> {
        self.objects.insert(i.result()?, object);
        Ok(())
    }

    fn define(&mut self, i: &Instruction, parts: impl Into<Rc<[Value]>>) -> Result<()> {
        let (ty, parts) = (self.result_type(i)?, parts.into());
        self.spend(parts.len() / 16)?;
        let doubles = parts
            .iter()
            .filter(|&&part| self.b.halves(part).is_some())
            .count();
        if parts.len() != ty.parts as usize || parts.len() + doubles != ty.words as usize {
            return Err(i.invalid());
        }
        self.define_object(i, Object::Data(Data { ty, parts }))
    }

    /// Applies `f` to the matching scalars of `N` operands from `first` on. A lone scalar is
    /// matched with every one.
    fn each<const N: usize>(
        &self,
        i: &Instruction,
        first: usize,
        f: impl Fn([Value; N]) -> Value,
    ) -> Result<Vec<Value>> {
        let operands = (first..first + N)
            .map(|n| self.parts(i, n))
            .collect::<Result<Vec<_>>>()?;
        let count = operands.iter().map(|parts| parts.len()).max().unwrap_or(0);
        if operands
            .iter()
            .any(|parts| parts.len() != count && parts.len() != 1)
        {
            return Err(i.invalid());
        }
        let at = |part: usize| std::array::from_fn(|n| operands[n][part % operands[n].len()]);
        Ok((0..count).map(|part| f(at(part))).collect())
    }
}
