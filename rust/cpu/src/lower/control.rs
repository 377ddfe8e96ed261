//! Inlines functions block by block, placing a phi wherever paths disagree about a variable.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use rspirv::dr::Instruction;
use spirv::{Op as Spv, Word as Id};

use super::loops::{Changes, find_roots};
use super::operands::Operands;
use super::pointers::Place;
use super::types::Kind;
use super::{Lowering, Object};
use crate::error::{Result, feature, malformed, within};
use crate::ir::{Edge, Move, Op, Value};
use crate::native::Octave;
use crate::ops::Alu;

const MAX_CALL_DEPTH: u64 = 64;
/// Stands for the place that a function returns to; no label has this id.
const CALLER: Id = 0;

pub struct Body<'a> {
    parameters: Vec<Id>,
    /// Every block stands before those that follow it, and a construct before its merge block.
    order: Vec<Id>,
    blocks: HashMap<Id, SourceBlock<'a>>,
    /// See [`find_roots`].
    roots: HashMap<Id, Id>,
}

#[derive(Clone, Copy)]
struct SourceBlock<'a> {
    code: &'a [Instruction],
    end: &'a Instruction,
}

impl<'a> SourceBlock<'a> {
    fn phis(&self) -> impl Iterator<Item = &'a Instruction> + use<'a> {
        self.code.iter().filter(|i| i.class.opcode == Spv::Phi)
    }

    /// The block after the loop that this one starts.
    fn loop_merge(&self) -> Option<Id> {
        let merge = self.code.iter().find(|i| i.class.opcode == Spv::LoopMerge);
        merge?.id(0).ok()
    }

    /// The blocks that this one leads to or declares, in the order that they should run.
    fn followers(&self) -> Vec<Id> {
        let ids = |i: &'a Instruction| i.operands.iter().filter_map(|operand| operand.id_ref_any());
        let mut followers: Vec<Id> = match self.end.class.opcode {
            Spv::Branch => ids(self.end).collect(),
            Spv::BranchConditional | Spv::Switch => ids(self.end).skip(1).collect(),
            _ => Vec::new(),
        };
        for i in self.code {
            if matches!(i.class.opcode, Spv::LoopMerge | Spv::SelectionMerge) {
                followers.extend(ids(i).rev());
            }
        }
        followers
    }
}

impl<'a> Body<'a> {
    pub fn read(function: &'a [Instruction]) -> Result<Self> {
        let is = |opcode| move |i: &&Instruction| i.class.opcode == opcode;
        let parameters = function.iter().filter(is(Spv::FunctionParameter));
        let parameters = parameters.map(Operands::result).collect::<Result<_>>()?;
        let mut blocks = HashMap::new();
        for run in function
            .chunk_by(|_, next| next.class.opcode != Spv::Label)
            .skip(1)
        {
            let is_filler = |i: &Instruction| {
                matches!(i.class.opcode, Spv::FunctionEnd | Spv::Line | Spv::NoLine)
            };
            let end = run
                .iter()
                .rposition(|i| !is_filler(i))
                .filter(|&end| end > 0);
            let end = end.ok_or_else(|| malformed("a block is empty"))?;
            blocks.insert(
                run[0].result()?,
                SourceBlock {
                    code: &run[1..end],
                    end: &run[end],
                },
            );
        }
        let entry = function.iter().find(is(Spv::Label));
        let entry = entry
            .ok_or_else(|| feature("functions with no body"))?
            .result()?;

        // A depth-first walk that takes merge blocks first leaves them last once it is reversed.
        let mut order = Vec::new();
        let mut seen = HashSet::from([entry]);
        let mut path = vec![(entry, blocks[&entry].followers())];
        while let Some((label, followers)) = path.last_mut() {
            match followers.pop() {
                Some(next) if seen.insert(next) => {
                    let block = blocks
                        .get(&next)
                        .ok_or_else(|| malformed("a branch leaves its function"))?;
                    path.push((next, block.followers()));
                }
                Some(_) => {}
                None => {
                    order.push(*label);
                    path.pop();
                }
            }
        }
        order.reverse();
        Ok(Self {
            parameters,
            order,
            blocks,
            roots: find_roots(function),
        })
    }
}

/// The words of every variable, and last those of the target's `OpPhi`s or of the returned value.
type State = Vec<Rc<Vec<Value>>>;

/// An edge whose target has not been started yet.
struct Arrival {
    block: usize,
    edge: usize,
    state: State,
}

/// One inlined call.
struct Frame<'a> {
    body: &'a Body<'a>,
    /// How many variables outlive the call.
    outer_variables: usize,
    arrivals: HashMap<Id, Vec<Arrival>>,
    /// The first block of each loop, the state there, and which parts of that are phis.
    loops: HashMap<Id, (usize, State, Vec<bool>)>,
}

fn same_shape(a: &State, b: &State) -> Result<()> {
    if a.len() != b.len() || a.iter().zip(b).any(|(a, b)| a.len() != b.len()) {
        return Err(malformed("paths that meet carry values of different types"));
    }
    Ok(())
}

fn moves_between(phis: &State, state: &State) -> Result<Vec<Move>> {
    same_shape(phis, state)?;
    let to = phis.iter().flat_map(|words| words.iter());
    let from = state.iter().flat_map(|words| words.iter());
    let moves = to.zip(from).filter(|(to, from)| to != from);
    Ok(moves.map(|(&to, &from)| Move { to, from }).collect())
}

impl<'a> Lowering<'a> {
    /// Gives the words of the returned value, or nothing if the function never returns.
    pub(super) fn inline(
        &mut self,
        function: Id,
        arguments: Vec<Object>,
    ) -> Result<Option<Rc<Vec<Value>>>> {
        let body = self.declared.functions.get(&function);
        let body = body.filter(|body| body.parameters.len() == arguments.len());
        let body =
            body.ok_or_else(|| malformed(format!("%{function} cannot be called that way")))?;
        self.call_depth += 1;
        within(self.call_depth, MAX_CALL_DEPTH, "nested calls")?;
        self.spend(body.order.len())?;
        self.objects
            .extend(body.parameters.iter().copied().zip(arguments));
        let outer_variables = self.variables.len();
        let mut frame = Frame {
            body,
            outer_variables,
            arrivals: HashMap::new(),
            loops: HashMap::new(),
        };
        for (position, &label) in body.order.iter().enumerate() {
            if position == 0 || self.enter(&mut frame, label)? {
                self.block(&mut frame, label)?;
            }
        }
        self.call_depth -= 1;
        let returns = frame.arrivals.remove(&CALLER);
        if !frame.arrivals.is_empty() {
            return Err(malformed(
                "a branch leads back to a block that starts no loop",
            ));
        }
        returns.map(|returns| self.join(returns)).transpose()
    }

    /// Starts a block, unless nothing reaches it.
    fn enter(&mut self, frame: &mut Frame, label: Id) -> Result<bool> {
        let Some(arrivals) = frame.arrivals.remove(&label) else {
            return Ok(false);
        };
        let block = frame.body.blocks[&label];
        let mut carried = self.join(arrivals)?;
        if let Some(merge) = block.loop_merge() {
            // Each word of what may change gets a phi; those that do not change are removed later.
            let mut changes = self.changed_variables(frame.body, label, merge)?;
            self.variables.push(carried);
            changes.push(true);
            let phi = |(words, changes): (&Rc<Vec<Value>>, &bool)| match changes {
                true => Rc::new(words.iter().map(|_| self.b.fresh()).collect()),
                false => words.clone(),
            };
            let phis: State = self.variables.iter().zip(&changes).map(phi).collect();
            let moves = moves_between(&phis, &self.variables)?;
            let (before, target) = (self.b.current_block(), self.b.start_block());
            self.b.block(before).edges.push(Edge { target, moves });
            frame.loops.insert(label, (target, phis.clone(), changes));
            self.variables = phis;
            carried = self.variables.pop().unwrap_or_default();
        }
        let mut words = &carried[..];
        for phi in block.phis() {
            let ty = self.result_type(phi)?;
            let (own, rest) = words
                .split_at_checked(ty.words as usize)
                .ok_or_else(|| phi.invalid())?;
            self.define(phi, ty.assemble(self.b, own)?)?;
            words = rest;
        }
        Ok(true)
    }

    /// For each variable, whether the loop between these blocks may change it.
    fn changed_variables(&mut self, body: &Body, header: Id, merge: Id) -> Result<Vec<bool>> {
        let from_header = body.order.iter().skip_while(|label| **label != header);
        let mut changes = Changes::default();
        for label in from_header.take_while(|label| **label != merge) {
            let code = body.blocks[label].code;
            self.spend(code.len() / 16)?;
            changes.add(code, &body.roots);
        }
        let is_called_global = |index| changes.calls && index < self.global_variables;
        let mut changed = Vec::from_iter((0..self.variables.len()).map(is_called_global));
        for root in &changes.roots {
            if let Some(Object::Pointer(pointer)) = self.objects.get(root)
                && let Place::Variable(index) = pointer.place
                && let Some(flag) = changed.get_mut(index)
            {
                *flag = true;
            }
        }
        Ok(changed)
    }

    /// Continues where these edges meet, and gives the extra words that they carry.
    fn join(&mut self, arrivals: Vec<Arrival>) -> Result<Rc<Vec<Value>>> {
        let b = self.b;
        let mut state = arrivals[0].state.clone();
        let last = b.current_block();
        if arrivals.len() == 1 && arrivals[0].block == last && b.block(last).edges.len() == 1 {
            b.block(last).edges.clear();
        } else {
            let target = b.start_block();
            for arrival in &arrivals {
                same_shape(&state, &arrival.state)?;
                b.block(arrival.block).edges[arrival.edge].target = target;
            }
            for (variable, words) in state.iter_mut().enumerate() {
                if arrivals
                    .iter()
                    .all(|arrival| Rc::ptr_eq(&arrival.state[variable], words))
                {
                    continue;
                }
                self.spend(words.len() * arrivals.len() / 4)?;
                for (n, word) in Rc::make_mut(words).iter_mut().enumerate() {
                    if arrivals
                        .iter()
                        .any(|arrival| arrival.state[variable][n] != *word)
                    {
                        *word = b.fresh();
                        for arrival in &arrivals {
                            let assignment = Move {
                                to: *word,
                                from: arrival.state[variable][n],
                            };
                            b.block(arrival.block).edges[arrival.edge]
                                .moves
                                .push(assignment);
                        }
                    }
                }
            }
        }
        let carried = state.pop().unwrap_or_default();
        self.variables = state;
        Ok(carried)
    }

    fn block(&mut self, frame: &mut Frame, label: Id) -> Result<()> {
        let SourceBlock { code, end } = frame.body.blocks[&label];
        for i in code {
            if i.class.opcode != Spv::FunctionCall {
                self.instruction(i)?;
            } else if !self.call(i)? {
                return Ok(());
            }
        }
        match end.class.opcode {
            Spv::Branch => self.edge(frame, label, end.id(0)?),
            Spv::BranchConditional => {
                let condition = self.scalar(end, 0)?;
                if let Some(bits) = self.b.bits(condition) {
                    return self.edge(frame, label, end.id(if bits != 0 { 1 } else { 2 })?);
                }
                self.b.block(self.b.current_block()).condition = Some(condition);
                self.edge(frame, label, end.id(1)?)?;
                self.edge(frame, label, end.id(2)?)
            }
            Spv::Switch => self.switch(frame, label, end),
            Spv::Return => self.leave(frame, Vec::new()),
            Spv::ReturnValue => self.leave(frame, self.b.words(&self.parts(end, 0)?)),
            Spv::Unreachable => Ok(()),
            _ => Err(feature(format!(
                "a block that ends in Op{}",
                end.class.opname
            ))),
        }
    }

    /// Says whether the call returns.
    fn call(&mut self, i: &Instruction) -> Result<bool> {
        if let Some(value) = self.call_twin(i) {
            return self.define(i, [value]).map(|()| true);
        }
        let arguments = (1..i.operands.len()).map(|n| self.object(i.id(n)?).cloned());
        let Some(words) = self.inline(i.id(0)?, arguments.collect::<Result<_>>()?)? else {
            return Ok(false);
        };
        let ty = self.result_type(i)?;
        if !matches!(ty.kind, Kind::Nothing) {
            self.define(i, ty.assemble(self.b, &words)?)?;
        }
        Ok(true)
    }

    /// The result, if the function has a twin for these arguments.
    fn call_twin(&self, i: &Instruction) -> Option<Value> {
        let octave = Octave::of_function(self.declared.names.get(&i.id(0).ok()?)?)?;
        let arguments = (1..i.operands.len()).map(|n| self.parts(i, n).ok());
        let words = arguments.collect::<Option<Vec<_>>>()?.concat();
        let (tiling, own) = words.split_at(words.len().checked_sub(octave.words())?);
        (self.b.bits(*tiling.first()?) == Some(0))
            .then(|| self.b.emit(Op::Octave(octave), own, 1)[0])
    }

    fn switch(&mut self, frame: &mut Frame, label: Id, i: &Instruction) -> Result<()> {
        let b = self.b;
        let selector = self.scalar(i, 0)?;
        for case in (2..i.operands.len()).step_by(2) {
            let matches = b.op(Alu::IEqual, [selector, b.word(i.number(case)?)]);
            match b.bits(matches) {
                Some(0) => continue,
                Some(_) => return self.edge(frame, label, i.id(case + 1)?),
                None => self.edge(frame, label, i.id(case + 1)?)?,
            }
            let (test, target) = (b.current_block(), b.start_block());
            b.block(test).condition = Some(matches);
            b.block(test).edges.push(Edge {
                target,
                moves: Vec::new(),
            });
        }
        self.edge(frame, label, i.id(1)?)
    }

    fn edge(&mut self, frame: &mut Frame, from: Id, to: Id) -> Result<()> {
        let target = frame
            .body
            .blocks
            .get(&to)
            .ok_or_else(|| malformed("a branch leaves its function"))?;
        self.spend(target.code.len() / 16)?;
        let mut carried = Vec::new();
        for phi in target.phis() {
            let pair = (0..phi.operands.len())
                .step_by(2)
                .find(|&n| phi.id(n + 1) == Ok(from));
            carried.extend(
                self.b
                    .words(&self.parts(phi, pair.ok_or_else(|| phi.invalid())?)?),
            );
        }
        let mut state = self.variables.clone();
        state.push(Rc::new(carried));
        let Some((target, phis, changes)) = frame.loops.get(&to) else {
            return self.await_target(frame, to, state);
        };
        let mut parts = changes.iter().zip(phis.iter().zip(&state));
        if parts.any(|(changes, (before, after))| !changes && before != after) {
            return Err(malformed("a block outside a loop leads back into it"));
        }
        let moves = moves_between(phis, &state)?;
        self.spend(moves.len())?;
        self.b.block(self.b.current_block()).edges.push(Edge {
            target: *target,
            moves,
        });
        Ok(())
    }

    fn leave(&mut self, frame: &mut Frame, returned: Vec<Value>) -> Result<()> {
        // Returning from the entry point ends the invocation, which takes no edge.
        if self.call_depth == 1 {
            return Ok(());
        }
        let mut state = self.variables[..frame.outer_variables].to_vec();
        state.push(Rc::new(returned));
        self.await_target(frame, CALLER, state)
    }

    fn await_target(&mut self, frame: &mut Frame, target: Id, state: State) -> Result<()> {
        self.spend(1 + (state.len() + state.last().map_or(0, |words| words.len())) / 16)?;
        let block = self.b.current_block();
        let edges = &mut self.b.block(block).edges;
        frame.arrivals.entry(target).or_default().push(Arrival {
            block,
            edge: edges.len(),
            state,
        });
        edges.push(Edge::default());
        Ok(())
    }
}
