//! Turns a block's instructions and edges into steps.

use super::moves::{Assignment, in_safe_order};
use super::registers::{Allocation, Location};
use super::{Block, Edge, Exit, Register, Step};
use crate::ir::{self, Instruction, Op, Value};
use crate::machine::{Chain, Kernel, Kernels};
use crate::ops::Alu;
use crate::optimize::{Optimized, is_chained};

/// Bounds the stack, should a compiler make calls of the jumps between links.
const MAX_LINKS: usize = 256;

pub struct Assembler<'a> {
    pub optimized: &'a Optimized,
    pub allocation: &'a Allocation,
    /// How many chunks lie between varying registers.
    pub stride: u32,
    pub kernels: Kernels,
    /// How often each value is read.
    pub uses: Vec<u32>,
    pub local_index: Option<Value>,
}

impl Assembler<'_> {
    pub fn block(&self, block: &ir::Block) -> Block {
        let by_index = self.test_by_index(block);
        let code = &block.code[..block.code.len() - usize::from(by_index.is_some())];
        let varying_condition = block.condition.filter(|&c| self.register_of(c).varies());
        let mut to_choose = varying_condition.filter(|_| by_index.is_none());
        let mut moves = match &block.edges[..] {
            [only] => self.moves(only),
            _ => Vec::new(),
        };

        let mut steps = Steps::new(self);
        for (at, instruction) in code.iter().enumerate() {
            if !self.is_chained(instruction) {
                steps.instruction(instruction);
                continue;
            }
            steps.compute(instruction);
            let (result, rest) = (instruction.results[0], &code[at + 1..]);
            let mut unserved = self.uses[result.index()] as usize;
            if to_choose.take_if(|&mut value| value == result).is_some() {
                steps.chain.choose();
                unserved -= 1;
            }
            while let Some(early) = self.early_move(result, &moves, rest) {
                let target = self.location(moves.remove(early).to);
                steps.chain.merge(self.register(target));
                unserved -= 1;
            }
            let is_full = steps.chain.length() >= MAX_LINKS;
            if let Some(next) = rest.first().filter(|i| self.is_chained(i) && !is_full) {
                unserved -= next.args.iter().filter(|&&arg| arg == result).count();
            }
            if unserved > 0 {
                steps.chain.keep(self.register_of(result));
            }
            if is_full {
                steps.end_chain();
            }
        }
        if let Some(condition) = to_choose {
            steps.hold(condition);
            steps.chain.choose();
        }
        steps.assign(&moves);

        let exit = match (&block.edges[..], block.condition) {
            ([first, second], Some(condition)) => {
                let split = by_index
                    .unwrap_or_else(|| self.step(self.kernels.split(), None, &[], &[condition]));
                Exit::Branch(Box::new(split), [self.edge(first), self.edge(second)])
            }
            ([only, ..], _) => Exit::Jump(only.target),
            ([], _) => Exit::Return,
        };
        Block {
            steps: steps.finish(),
            exit,
        }
    }

    fn edge(&self, edge: &ir::Edge) -> Edge {
        let mut steps = Steps::new(self);
        steps.assign(&self.moves(edge));
        Edge {
            target: edge.target,
            moves: steps.finish(),
        }
    }

    fn moves(&self, edge: &ir::Edge) -> Vec<ir::Move> {
        let is_needed = |m: &ir::Move| self.location(m.to) != self.location(m.from);
        edge.moves.iter().copied().filter(is_needed).collect()
    }

    /// A move of `value` that can be made now, while that is held, since nothing else that is still
    /// to come touches its target.
    fn early_move(&self, value: Value, moves: &[ir::Move], rest: &[Instruction]) -> Option<usize> {
        moves.iter().position(|early| {
            let touched = rest.iter().flat_map(|i| i.args.iter().chain(&i.results));
            let mut touched = touched.chain(moves.iter().map(|other| &other.from));
            let target = self.location(early.to);
            early.from == value && touched.all(|&other| self.location(other) != target)
        })
    }

    /// The split for a block that ends by comparing the local index with something uniform, for
    /// its branch alone.
    fn test_by_index(&self, block: &ir::Block) -> Option<Step> {
        let (last, condition) = (block.code.last()?, block.condition?);
        let (Op::Alu(test), args) = (last.op, &last.args) else {
            return None;
        };
        let fits = last.results[0] == condition
            && self.uses[condition.index()] == 1
            && args.contains(&self.local_index?)
            && args.iter().any(|&arg| !self.register_of(arg).varies());
        let kernel = self.kernels.split_by_index(test).filter(|_| fits)?;
        Some(self.step(kernel, Some(last.op), args, &last.results))
    }

    fn is_chained(&self, instruction: &Instruction) -> bool {
        is_chained(instruction, &self.optimized.uniformity)
    }

    fn location(&self, value: Value) -> Location {
        self.allocation.locations[value.index()]
    }

    fn register(&self, location: Location) -> Register {
        match location {
            Location::Uniform(offset) => Register { offset, spread: 0 },
            Location::Varying(n) => Register {
                offset: self.allocation.uniform_count + n * self.stride,
                spread: -1,
            },
        }
    }

    fn register_of(&self, value: Value) -> Register {
        self.register(self.location(value))
    }

    fn step(&self, kernel: Kernel, op: Option<Op>, args: &[Value], results: &[Value]) -> Step {
        let mut step = Step::new(kernel, op);
        for (slot, &arg) in step.args.iter_mut().zip(args) {
            *slot = self.register_of(arg);
        }
        for (slot, &result) in step.results.iter_mut().zip(results) {
            *slot = self.register_of(result);
        }
        step.result_count = results.len() as u8;
        step
    }
}

/// A list of steps as it grows, and the chain at its end.
struct Steps<'a> {
    assembler: &'a Assembler<'a>,
    steps: Vec<Step>,
    chain: Chain,
    held: Option<Value>,
}

impl<'a> Steps<'a> {
    fn new(assembler: &'a Assembler) -> Self {
        Self {
            assembler,
            steps: Vec::new(),
            chain: Chain::new(assembler.kernels),
            held: None,
        }
    }

    fn instruction(&mut self, instruction: &Instruction) {
        self.end_chain();
        let (assembler, Instruction { op, args, results }) = (self.assembler, instruction);
        let varies = |value: &Value| assembler.register_of(*value).varies();
        let counts = |index: &Value| assembler.optimized.counts[index.index()];
        let (varies, counts) = (results.iter().any(varies), args.first().is_some_and(counts));
        if let Some(kernel) = assembler.kernels.of(instruction, varies, counts) {
            self.steps
                .push(assembler.step(kernel, Some(*op), args, results));
        }
    }

    fn hold(&mut self, value: Value) {
        if self.held.replace(value) != Some(value) {
            self.chain.take(self.assembler.register_of(value));
        }
    }

    fn compute(&mut self, Instruction { op, args, results }: &Instruction) {
        let (&Op::Alu(alu), assembler) = (op, self.assembler) else {
            unreachable!("only arithmetic is chained");
        };
        let varying = args.iter().find(|&&a| assembler.register_of(a).varies());
        let held = self.held.filter(|held| args.contains(held));
        let held = held.unwrap_or(*varying.unwrap_or(&args[0]));
        self.hold(held);
        let operand = |&arg: &Value| (arg != held).then(|| assembler.register_of(arg));
        let operands: Vec<_> = args.iter().map(operand).collect();
        self.chain.compute(alu, &operands);
        self.held = Some(results[0]);
    }

    /// Makes moves as if all at once.
    fn assign(&mut self, moves: &[ir::Move]) {
        let assembler = self.assembler;
        let assignments: Vec<_> = (moves.iter())
            .map(|m| Assignment {
                to: assembler.location(m.to),
                from: assembler.location(m.from),
            })
            .collect();
        let mut held = None;
        for Assignment { to, from } in in_safe_order(&assignments, assembler.allocation) {
            let (target, source) = (assembler.register(to), assembler.register(from));
            if !target.varies() || self.chain.length() >= MAX_LINKS {
                self.end_chain();
                held = None;
            }
            if target.varies() {
                if held.replace(from) != Some(from) {
                    self.chain.take(source);
                }
                self.chain.merge(target);
            } else {
                let mut copy = Step::new(Alu::Or.visit(assembler.kernels), None);
                (copy.results[0], copy.args[0]) = (target, source);
                self.steps.push(copy);
            }
        }
    }

    fn end_chain(&mut self) {
        self.held = None;
        if self.chain.length() > 0 {
            let (kernel, links) = self.chain.finish();
            let step = Step::new(kernel, None);
            self.steps.push(Step { links, ..step });
        }
    }

    fn finish(mut self) -> Vec<Step> {
        self.end_chain();
        self.steps
    }
}
