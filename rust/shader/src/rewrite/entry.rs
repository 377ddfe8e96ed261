//! The hidden block, and the entry point that reads it.

use std::collections::HashSet;

use rspirv::dr::Operand;
use spirv::{BuiltIn, Decoration, FunctionControl, Op, SelectionControl, StorageClass, Word};

use super::Result;
use super::declarations::Private;
use super::editor::{Editor, ids, literals};
use crate::ShaderError;
use crate::index::Operands;

const MEMBER_NAMES: [&str; 4] = ["size", "first_group", "group_count", "lengths"];
const SIZE: u32 = 0;
const FIRST_GROUP: u32 = 1;
const GROUP_COUNT: u32 = 2;
const LENGTHS: u32 = 3;
const MEMBER_STRIDE: u32 = 16;
pub const LENGTHS_OFFSET: u32 = LENGTHS * MEMBER_STRIDE;

pub struct Plan {
    pub set: u32,
    pub binding: u32,
    pub local_size: [u32; 3],
    pub guarded: bool,
    pub built_ins: Vec<Private>,
    /// The variable to fill from each length slot.
    pub lengths: Vec<Word>,
}

pub fn wrap(editor: &mut Editor, plan: &Plan) -> Result<()> {
    let entry = editor.index.all(Op::EntryPoint).next();
    let old = editor
        .index
        .get(entry.ok_or(ShaderError::NotCompute)?.id_at(1)?)?;
    let void = old.result_type.unwrap_or(0);
    let control = Operand::FunctionControl(FunctionControl::NONE);
    let new = editor.compute(
        Op::Function,
        void,
        vec![control, Operand::IdRef(old.id_at(1)?)],
    );
    let start = editor.header.fresh_id();
    editor.label(start);

    // Everything is loaded ahead of the guard, where control flow is still uniform.
    let inside = Prologue::new(editor, plan).write();
    let call = |editor: &mut Editor| editor.compute(Op::FunctionCall, void, ids([old.id()]));
    if let Some(inside) = inside {
        let (run, end) = (editor.header.fresh_id(), editor.header.fresh_id());
        let control = Operand::SelectionControl(SelectionControl::NONE);
        editor.act(Op::SelectionMerge, vec![Operand::IdRef(end), control]);
        editor.act(Op::BranchConditional, ids([inside, run, end]));
        editor.label(run);
        call(editor);
        editor.act(Op::Branch, ids([end]));
        editor.label(end);
    } else {
        call(editor);
    }
    editor.act(Op::Return, Vec::new());
    editor.act(Op::FunctionEnd, Vec::new());

    editor.names.retain(|name| name.id_at(0) != Ok(old.id()));
    editor.name(old.id(), "original_main");
    editor.name(new, "main");
    retarget(editor, plan, new);
    Ok(())
}

fn retarget(editor: &mut Editor, plan: &Plan, function: Word) {
    // An entry point lists only its inputs before SPIR-V 1.4, and every global that it uses after.
    let lists_all = editor.header.version >= (1, 4);
    let privates: HashSet<Word> = plan.built_ins.iter().map(|p| p.variable).collect();
    for instruction in &mut editor.preamble {
        match instruction.op() {
            Op::ExecutionMode | Op::ExecutionModeId => {
                instruction.operands[0] = Operand::IdRef(function);
            }
            Op::EntryPoint => {
                let kept = instruction.ids().skip(1);
                let kept = kept.filter(|id| lists_all || !privates.contains(id));
                let added = editor.variables.iter();
                let added = added.filter(|(_, class)| lists_all || *class == StorageClass::Input);
                let variables = ids(kept.chain(added.map(|(id, _)| *id)));
                // The engine starts no entry point of another name.
                let name = Operand::LiteralString("main".into());
                instruction.operands.truncate(1);
                instruction
                    .operands
                    .extend([Operand::IdRef(function), name]);
                instruction.operands.extend(variables);
            }
            _ => {}
        }
    }
}

struct Prologue<'e, 'a> {
    editor: &'e mut Editor<'a>,
    plan: &'e Plan,
    uint: Word,
    uvec3: Word,
    uvec4: Word,
    block: Word,
}

impl<'e, 'a> Prologue<'e, 'a> {
    fn new(editor: &'e mut Editor<'a>, plan: &'e Plan) -> Self {
        let uint = editor.uint_type();
        let uvec3 = editor.vector_type(uint, 3);
        let uvec4 = editor.vector_type(uint, 4);
        let block = declare_block(editor, plan, uvec4);
        Self {
            editor,
            plan,
            uint,
            uvec3,
            uvec4,
            block,
        }
    }

    /// Fills the private variables. For a guarded shader, gives whether the invocation runs.
    fn write(mut self) -> Option<Word> {
        let plan = self.plan;
        for (row, variables) in (0..).zip(plan.lengths.chunks(4)) {
            let lengths = self.load(&[LENGTHS, row]);
            for (slot, &variable) in (0..).zip(variables) {
                let length = self.editor.extract(self.uint, lengths, slot);
                self.editor.act(Op::Store, ids([variable, length]));
            }
        }

        let first_group = self.load_xyz(FIRST_GROUP);
        let sides = plan.local_size.map(|side| self.editor.uint(side));
        let local_size = self
            .editor
            .share(Op::ConstantComposite, Some(self.uvec3), ids(sides));
        let first_invocation =
            self.editor
                .compute(Op::IMul, self.uvec3, ids([first_group, local_size]));
        let invocation = self.offset(BuiltIn::GlobalInvocationId, first_invocation);
        for private in &plan.built_ins {
            let mut value = match private.built_in {
                BuiltIn::WorkgroupId => self.offset(BuiltIn::WorkgroupId, first_group),
                BuiltIn::NumWorkgroups => self.load_xyz(GROUP_COUNT),
                _ => invocation,
            };
            if private.ty != self.uvec3 {
                value = self.editor.compute(Op::Bitcast, private.ty, ids([value]));
            }
            self.editor.act(Op::Store, ids([private.variable, value]));
        }

        plan.guarded.then(|| self.is_inside(invocation))
    }

    /// Rounding up to whole workgroups adds nothing on an axis where they are one invocation
    /// thick, and testing y and z costs a 1D kernel about 3% on lavapipe. A live count may cut x
    /// short, so that is always tested.
    fn is_inside(&mut self, invocation: Word) -> Word {
        let size = self.load(&[SIZE]);
        let bool_type = self.editor.bool_type();
        let is_below = |editor: &mut Editor, axis| {
            let operands = [invocation, size].map(|v| editor.extract(self.uint, v, axis));
            editor.compute(Op::ULessThan, bool_type, ids(operands))
        };
        let [x, width, alive] = [(invocation, 0), (size, 0), (size, 3)]
            .map(|(vector, axis)| self.editor.extract(self.uint, vector, axis));
        let is_cut = self
            .editor
            .compute(Op::ULessThan, bool_type, ids([alive, width]));
        let end = self
            .editor
            .compute(Op::Select, self.uint, ids([is_cut, alive, width]));
        let mut inside = self.editor.compute(Op::ULessThan, bool_type, ids([x, end]));
        for axis in [1, 2] {
            if self.plan.local_size[axis as usize] > 1 {
                let below = is_below(self.editor, axis);
                inside = self
                    .editor
                    .compute(Op::LogicalAnd, bool_type, ids([inside, below]));
            }
        }
        inside
    }

    /// Declares the true built-in, and adds to it.
    fn offset(&mut self, built_in: BuiltIn, offset: Word) -> Word {
        let input = self.editor.variable(StorageClass::Input, self.uvec3);
        self.editor
            .decorate(input, Decoration::BuiltIn, Some(Operand::BuiltIn(built_in)));
        let value = self.editor.compute(Op::Load, self.uvec3, ids([input]));
        self.editor
            .compute(Op::IAdd, self.uvec3, ids([value, offset]))
    }

    fn load(&mut self, path: &[u32]) -> Word {
        let ty = self.editor.pointer_type(StorageClass::Uniform, self.uvec4);
        let mut operands = ids([self.block]);
        operands.extend(ids(path.iter().map(|&step| self.editor.uint(step))));
        let pointer = self.editor.compute(Op::AccessChain, ty, operands);
        self.editor.compute(Op::Load, self.uvec4, ids([pointer]))
    }

    fn load_xyz(&mut self, member: u32) -> Word {
        let value = self.load(&[member]);
        let operands = [ids([value, value]), literals([0, 1, 2])].concat();
        self.editor.compute(Op::VectorShuffle, self.uvec3, operands)
    }
}

fn declare_block(editor: &mut Editor, plan: &Plan, uvec4: Word) -> Word {
    let number = |value| Some(Operand::LiteralBit32(value));
    let mut members = vec![uvec4; LENGTHS as usize];
    if !plan.lengths.is_empty() {
        let rows = editor.uint(plan.lengths.len().div_ceil(4) as u32);
        let array = editor.declare(Op::TypeArray, None, ids([uvec4, rows]));
        editor.decorate(array, Decoration::ArrayStride, number(MEMBER_STRIDE));
        members.push(array);
    }
    let members = (0..).zip(MEMBER_NAMES).zip(members);
    let members = members.map(|((position, name), ty)| (name, ty, position * MEMBER_STRIDE));
    let ty = editor.block("ComputeNodesSizes", &Vec::from_iter(members));
    let block = editor.variable(StorageClass::Uniform, ty);
    editor.name(block, "compute_nodes_sizes");
    editor.decorate(block, Decoration::DescriptorSet, number(plan.set));
    editor.decorate(block, Decoration::Binding, number(plan.binding));
    block
}
