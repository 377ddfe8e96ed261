//! The loop of integer atomics for one float atomic. It is a function, so that the caller's blocks stay whole.

use rspirv::dr::{Instruction, Operand};
use spirv::{FunctionControl, LoopControl, Op, Word};

use super::Path;
use crate::index::Operands;
use crate::rewrite::Result;
use crate::rewrite::editor::{Editor, ids};

pub struct Site {
    function: Word,
    atomic: Instruction,
    path: Path,
    /// The indices that are no constants, and then the value. A pointer cannot be an argument.
    arguments: Vec<Word>,
    /// Whether it is an addition whose result nothing uses.
    only_adds: bool,
}

impl Site {
    pub fn new(
        editor: &mut Editor,
        atomic: &Instruction,
        path: &Path,
        is_used: bool,
    ) -> Result<Self> {
        let mut arguments = Vec::new();
        for &step in &path.indices {
            if !editor.index.get(step)?.op().is_constant() {
                arguments.push(step);
            }
        }
        arguments.push(atomic.id_at(3)?);
        Ok(Self {
            function: editor.header.fresh_id(),
            atomic: atomic.clone(),
            path: path.clone(),
            arguments,
            only_adds: atomic.op() == Op::AtomicFAddEXT && !is_used,
        })
    }

    pub fn call(&self) -> Instruction {
        let operands = ids([&[self.function], &self.arguments[..]].concat());
        let (ty, id) = (self.atomic.result_type, self.atomic.result_id);
        Instruction::new(Op::FunctionCall, ty, id, operands)
    }

    pub fn write_function(&self, editor: &mut Editor) -> Result<()> {
        let float = self.atomic.result_type.unwrap_or(0);
        let (uint, boolean) = (editor.uint_type(), editor.bool_type());
        let parameters = self.open_function(editor, float)?;
        let [start, head, attempt, again, end, seen] = [(); 6].map(|()| editor.header.fresh_id());

        editor.label(start);
        let pointer = self.point(editor, &parameters)?;
        if self.only_adds {
            let value = parameters[parameters.len() - 1];
            self.write_exchanges(
                editor,
                float,
                (pointer, value),
                [start, head, attempt, again, end, seen],
            );
            return Ok(());
        }
        let (scope, semantics) = (&self.atomic.operands[1], &self.atomic.operands[2]);
        let relaxed = Operand::IdMemorySemantics(editor.uint(0));
        let place = [Operand::IdRef(pointer), scope.clone()];
        let load = [&place[..], std::slice::from_ref(&relaxed)].concat();
        let first = editor.compute(Op::AtomicLoad, uint, load);
        editor.act(Op::Branch, ids([head]));

        editor.label(head);
        let expected = editor.compute(Op::Phi, uint, ids([first, start, seen, again]));
        let control = vec![Operand::LoopControl(LoopControl::NONE)];
        editor.act(Op::LoopMerge, [ids([end, again]), control].concat());
        editor.act(Op::Branch, ids([attempt]));

        editor.label(attempt);
        let old = editor.compute(Op::Bitcast, float, ids([expected]));
        let new = self.combine(editor, float, old, parameters[parameters.len() - 1]);
        let bits = editor.compute(Op::Bitcast, uint, ids([new]));
        let swap = [
            &place[..],
            &[semantics.clone(), relaxed],
            &ids([bits, expected]),
        ];
        let op = Op::AtomicCompareExchange;
        (editor.code).push(Instruction::new(op, Some(uint), Some(seen), swap.concat()));
        let has_swapped = editor.compute(Op::IEqual, boolean, ids([seen, expected]));
        editor.act(Op::BranchConditional, ids([has_swapped, end, again]));

        editor.label(again);
        editor.act(Op::Branch, ids([head]));
        editor.label(end);
        editor.act(Op::ReturnValue, ids([old]));
        editor.act(Op::FunctionEnd, Vec::new());
        Ok(())
    }

    /// Takes the number out, adds to it and puts it back, and goes on with whatever others have put
    /// there meanwhile. Contenders so merge their sums, where with compare-and-swap all but one of
    /// them fail in each round, which is quadratic.
    fn write_exchanges(
        &self,
        editor: &mut Editor,
        float: Word,
        (pointer, value): (Word, Word),
        [start, head, attempt, again, end, displaced]: [Word; 6],
    ) {
        let (uint, boolean, zero) = (editor.uint_type(), editor.bool_type(), editor.uint(0));
        let exchange = |bits| {
            [
                &ids([pointer])[..],
                &self.atomic.operands[1..3],
                &ids([bits]),
            ]
            .concat()
        };
        let first = editor.compute(Op::Bitcast, uint, ids([value]));
        editor.act(Op::Branch, ids([head]));

        editor.label(head);
        // Godot's optimizer drops a value that only a later round of a loop uses. These bits are also tested.
        let carried = editor.compute(Op::Phi, uint, ids([first, start, displaced, again]));
        let control = vec![Operand::LoopControl(LoopControl::NONE)];
        editor.act(Op::LoopMerge, [ids([end, again]), control].concat());
        editor.act(Op::Branch, ids([attempt]));

        editor.label(attempt);
        let taken = editor.compute(Op::AtomicExchange, uint, exchange(zero));
        let [taken, carried] =
            [taken, carried].map(|bits| editor.compute(Op::Bitcast, float, ids([bits])));
        let sum = editor.compute(Op::FAdd, float, ids([taken, carried]));
        let sum = editor.compute(Op::Bitcast, uint, ids([sum]));
        editor.code.push(Instruction::new(
            Op::AtomicExchange,
            Some(uint),
            Some(displaced),
            exchange(sum),
        ));
        let is_done = editor.compute(Op::IEqual, boolean, ids([displaced, zero]));
        editor.act(Op::BranchConditional, ids([is_done, end, again]));

        editor.label(again);
        editor.act(Op::Branch, ids([head]));
        editor.label(end);
        editor.act(Op::ReturnValue, ids([value]));
        editor.act(Op::FunctionEnd, Vec::new());
    }

    /// Gives a parameter for each argument.
    fn open_function(&self, editor: &mut Editor, float: Word) -> Result<Vec<Word>> {
        let mut types = vec![float];
        for &argument in &self.arguments {
            types.push(editor.index.get(argument)?.result_type.unwrap_or(0));
        }
        let signature = editor.share(Op::TypeFunction, None, ids(types.iter().copied()));
        let control = Operand::FunctionControl(FunctionControl::NONE);
        let operands = vec![control, Operand::IdRef(signature)];
        let function = Instruction::new(Op::Function, Some(float), Some(self.function), operands);
        editor.code.push(function);
        let declare = |&ty| editor.compute(Op::FunctionParameter, ty, Vec::new());
        Ok(types[1..].iter().map(declare).collect())
    }

    fn point(&self, editor: &mut Editor, parameters: &[Word]) -> Result<Word> {
        let (index, Path { variable, indices }) = (editor.index, &self.path);
        if indices.is_empty() {
            return Ok(*variable);
        }
        let passed = |step: &Word| {
            let position = self.arguments.iter().position(|argument| argument == step);
            position.map_or(*step, |position| parameters[position])
        };
        let (class, _) = index.pointer(index.get(*variable)?)?;
        let uint = editor.uint_type();
        let ty = editor.pointer_type(class, uint);
        let operands = ids([*variable].into_iter().chain(indices.iter().map(passed)));
        Ok(editor.compute(Op::AccessChain, ty, operands))
    }

    /// The least or the greatest passes over a NaN.
    fn combine(&self, editor: &mut Editor, float: Word, old: Word, value: Word) -> Word {
        let comparison = match self.atomic.op() {
            Op::AtomicFMinEXT => Op::FOrdLessThan,
            Op::AtomicFMaxEXT => Op::FOrdGreaterThan,
            _ => return editor.compute(Op::FAdd, float, ids([old, value])),
        };
        let boolean = editor.bool_type();
        let is_past = editor.compute(comparison, boolean, ids([value, old]));
        let was_nan = editor.compute(Op::IsNan, boolean, ids([old]));
        let replaces = editor.compute(Op::LogicalOr, boolean, ids([is_past, was_nan]));
        editor.compute(Op::Select, float, ids([replaces, value, old]))
    }
}
