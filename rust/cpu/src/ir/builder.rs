//! Appends instructions to a function. Its methods take `&self` so that calls can nest.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;

use super::{Block, Function, Instruction, Op, Simplified, Value, ValueList, simplify};
use crate::ops::{Alu, Double};

pub struct Builder {
    function: RefCell<Function>,
    /// A double is a value that no instruction names; it stands for these two words.
    doubles: RefCell<HashMap<Value, [Value; 2]>>,
    emitted: Cell<usize>,
    /// Whether products are `precise`.
    pub precise: Cell<bool>,
    /// Set when a double reaches an operation that has no form for it.
    pub misused_double: Cell<bool>,
}

impl Builder {
    pub fn new() -> Self {
        let mut function = Function::default();
        function.blocks.push(Block::default());
        Self {
            function: function.into(),
            doubles: RefCell::default(),
            emitted: Cell::default(),
            precise: Cell::default(),
            misused_double: Cell::default(),
        }
    }

    pub fn finish(self) -> Function {
        self.function.into_inner()
    }

    /// Grows with the memory that the function takes.
    pub fn size(&self) -> usize {
        let function = self.function.borrow();
        self.emitted.get() + function.values.count() + function.blocks.len()
    }

    pub fn current_block(&self) -> usize {
        self.function.borrow().blocks.len() - 1
    }

    pub fn start_block(&self) -> usize {
        self.function.borrow_mut().blocks.push(Block::default());
        self.current_block()
    }

    pub fn block(&self, index: usize) -> RefMut<'_, Block> {
        RefMut::map(self.function.borrow_mut(), |function| {
            &mut function.blocks[index]
        })
    }

    pub fn fresh(&self) -> Value {
        self.function.borrow_mut().values.fresh()
    }

    pub fn word(&self, bits: u32) -> Value {
        self.function.borrow_mut().values.constant(bits)
    }

    pub fn float(&self, x: f32) -> Value {
        self.word(x.to_bits())
    }

    pub fn bits(&self, value: Value) -> Option<u32> {
        self.function.borrow().values.bits(value)
    }

    pub fn double(&self, words: [Value; 2]) -> Value {
        let value = self.fresh();
        self.doubles.borrow_mut().insert(value, words);
        value
    }

    pub fn halves(&self, value: Value) -> Option<[Value; 2]> {
        self.doubles.borrow().get(&value).copied()
    }

    /// The values with each double split in two.
    pub fn words(&self, values: &[Value]) -> Vec<Value> {
        let mut words = Vec::with_capacity(values.len());
        for &value in values {
            match self.halves(value) {
                Some(halves) => words.extend(halves),
                None => words.push(value),
            }
        }
        words
    }

    pub fn emit(&self, op: Op, args: &[Value], results: usize) -> ValueList {
        if args.iter().any(|&arg| self.halves(arg).is_some()) {
            self.misused_double.set(true);
        }
        let results: ValueList = (0..results).map(|_| self.fresh()).collect();
        self.emitted.set(self.emitted.get() + 1);
        let instruction = Instruction {
            op,
            args: args.into(),
            results: results.clone(),
        };
        self.block(self.current_block()).code.push(instruction);
        results
    }

    /// If any argument is a double, the operation is on doubles and the floats are widened.
    pub fn op<const N: usize>(&self, alu: Alu, args: [Value; N]) -> Value {
        if args.iter().any(|&arg| self.halves(arg).is_some()) {
            return self.op_on_doubles(alu, &args);
        }
        let alu = if alu == Alu::FMul && self.precise.get() {
            Alu::PreciseMul
        } else {
            alu
        };
        let simplified = simplify(&mut self.function.borrow_mut().values, alu, &args);
        match simplified {
            Simplified::Value(value) => value,
            Simplified::Operation(alu, args) => self.emit(Op::Alu(alu), &args, 1)[0],
        }
    }

    pub fn not(&self, value: Value) -> Value {
        self.op(Alu::Xor, [value, self.word(u32::MAX)])
    }

    /// Combines the values from left to right; zero if there are none.
    pub fn fold(&self, alu: Alu, values: impl IntoIterator<Item = Value>) -> Value {
        let folded = values.into_iter().reduce(|a, b| self.op(alu, [a, b]));
        folded.unwrap_or_else(|| self.word(0))
    }

    pub fn double_op(&self, op: Double, args: &[Value]) -> Value {
        let Some(result_words) = op.result_words() else {
            self.misused_double.set(true);
            return self.word(0);
        };
        let results = self.emit(Op::Double(op), &self.words(args), result_words);
        match results[..] {
            [low, high] => self.double([low, high]),
            _ => results[0],
        }
    }

    fn op_on_doubles(&self, alu: Alu, args: &[Value]) -> Value {
        let widen = |value| match self.halves(value) {
            Some(_) => value,
            None => self.double_op(Double::FromFloat, &[value]),
        };
        match (alu, args) {
            (Alu::Select, &[condition, a, b]) if self.halves(condition).is_none() => {
                let words = self.words(&[widen(a), widen(b)]);
                self.double([0, 1].map(|n| self.op(alu, [condition, words[n], words[n + 2]])))
            }
            (Alu::Ldexp, &[a, exponent]) => {
                let exponent = self.double_op(Double::FromInt, &[exponent]);
                self.double_op(Double::Like(alu), &[a, exponent])
            }
            _ => {
                let args: ValueList = args.iter().map(|&arg| widen(arg)).collect();
                self.double_op(Double::Like(alu), &args)
            }
        }
    }
}
