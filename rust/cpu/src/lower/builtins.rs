//! The built-in variables, from the few inputs that the machine supplies.

use spirv::BuiltIn;

use super::Lowering;
use crate::SUBGROUP_SIZE;
use crate::error::{Result, feature};
use crate::ir::{Input, Op, Value};
use crate::ops::Alu::*;

impl Lowering<'_> {
    pub(super) fn builtin(&self, builtin: BuiltIn) -> Result<Vec<Value>> {
        let b = self.b;
        let axes = |f: &dyn Fn(usize) -> Value| (0..3).map(f).collect();
        let lanes_below = |count: Value| b.op(LowBits, [count]);
        let mask = |bits: Value| {
            let zero = b.word(0);
            vec![
                b.op(And, [bits, lanes_below(b.word(SUBGROUP_SIZE))]),
                zero,
                zero,
                zero,
            ]
        };
        let next_lane = || b.op(IAdd, [self.subgroup_lane(), b.word(1)]);
        Ok(match builtin {
            BuiltIn::GlobalInvocationId => axes(&|axis| self.global_id(axis)),
            BuiltIn::LocalInvocationId => axes(&|axis| self.local_id(axis)),
            BuiltIn::WorkgroupId => axes(&|axis| self.group_id(axis)),
            BuiltIn::NumWorkgroups => axes(&|axis| self.input(Input::GroupCount(axis))),
            BuiltIn::WorkgroupSize => axes(&|axis| self.local_size(axis)),
            BuiltIn::LocalInvocationIndex => vec![self.local_index()],
            BuiltIn::SubgroupSize => vec![b.word(SUBGROUP_SIZE)],
            BuiltIn::NumSubgroups => {
                vec![b.word(self.layout.invocations().div_ceil(SUBGROUP_SIZE))]
            }
            BuiltIn::SubgroupId => vec![b.op(UDiv, [self.local_index(), b.word(SUBGROUP_SIZE)])],
            BuiltIn::SubgroupLocalInvocationId => vec![self.subgroup_lane()],
            BuiltIn::SubgroupEqMask => mask(b.op(Shl, [b.word(1), self.subgroup_lane()])),
            BuiltIn::SubgroupLtMask => mask(lanes_below(self.subgroup_lane())),
            BuiltIn::SubgroupLeMask => mask(lanes_below(next_lane())),
            BuiltIn::SubgroupGeMask => mask(b.not(lanes_below(self.subgroup_lane()))),
            BuiltIn::SubgroupGtMask => mask(b.not(lanes_below(next_lane()))),
            other => return Err(feature(format!("the built-in variable {other:?}"))),
        })
    }

    pub(super) fn subgroup_lane(&self) -> Value {
        self.b
            .op(URem, [self.local_index(), self.b.word(SUBGROUP_SIZE)])
    }

    fn input(&self, input: Input) -> Value {
        self.b.emit(Op::Input(input), &[], 1)[0]
    }

    fn local_size(&self, axis: usize) -> Value {
        self.b.word(self.layout.local_size[axis])
    }

    fn global_id(&self, axis: usize) -> Value {
        if !self.layout.follows_workgroups {
            return self.input(Input::GlobalId(axis));
        }
        let first = self
            .b
            .op(IMul, [self.group_id(axis), self.local_size(axis)]);
        self.b.op(IAdd, [first, self.local_id(axis)])
    }

    fn group_id(&self, axis: usize) -> Value {
        if self.layout.follows_workgroups {
            return self.input(Input::GroupId(axis));
        }
        self.b
            .op(UDiv, [self.global_id(axis), self.local_size(axis)])
    }

    fn local_id(&self, axis: usize) -> Value {
        if self.layout.local_size[axis] == 1 {
            self.b.word(0)
        } else if self.layout.follows_workgroups {
            match self.layout.local_size[axis] == self.layout.invocations() {
                true => self.input(Input::LocalIndex),
                false => self.input(Input::LocalId(axis)),
            }
        } else {
            self.b
                .op(URem, [self.global_id(axis), self.local_size(axis)])
        }
    }

    fn local_index(&self) -> Value {
        if self.layout.follows_workgroups {
            return self.input(Input::LocalIndex);
        }
        let b = self.b;
        [1, 0].into_iter().fold(self.local_id(2), |index, axis| {
            b.op(
                IAdd,
                [
                    b.op(IMul, [index, self.local_size(axis)]),
                    self.local_id(axis),
                ],
            )
        })
    }
}
