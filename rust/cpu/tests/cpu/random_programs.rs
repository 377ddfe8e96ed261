//! Seeded programs with divergent control flow, against an interpreter of one invocation.
//! `RANDOM_PROGRAMS=5000` runs more of them.

use std::fmt::{self, Display, Formatter};

use compute_nodes_cpu::Pool;

use crate::support::{Random, groups, program, run_on};

/// The first half start the same in every invocation.
const VARIABLES: usize = 6;
const CELLS: usize = 7;
const INVOCATIONS: usize = 80;
const OPERATORS: [&str; 7] = ["+", "-", "*", "^", "&", "|", ">>"];

enum Expression {
    Constant(u32),
    Variable(usize),
    Counter(usize),
    Cell(Box<Self>),
    Binary(&'static str, Box<[Self; 2]>),
    /// Whether the first is a multiple of three picks between the others.
    Choice(Box<[Self; 3]>),
}

enum Statement {
    Assign(usize, Expression),
    Swap(usize, usize),
    Store(Expression, Expression),
    If(Expression, Vec<Self>, Vec<Self>),
    /// Its depth, which names its counter; its bound; and whether it tests after its body.
    Loop(usize, Expression, bool, Vec<Self>),
    Switch(Expression, [Vec<Self>; 3]),
    Call(usize),
    Break,
    Continue,
    Return,
}

struct Generator {
    random: Random,
    /// How many of the variables expressions read, so that some programs are mostly uniform.
    read: usize,
    callable: usize,
}

impl Generator {
    fn expression(&mut self, depth: usize, loops: usize) -> Expression {
        let inner = |this: &mut Self| this.expression(depth - 1, loops);
        match self.random.below(if depth == 0 { 5 } else { 11 }) {
            0 => Expression::Constant(self.random.below(9) as u32),
            1 if loops > 0 => Expression::Counter(self.random.below(loops)),
            1..=3 => Expression::Variable(self.random.below(self.read)),
            4 => Expression::Variable(self.random.below(VARIABLES / 2)),
            5 if self.read == VARIABLES => Expression::Cell(Box::new(inner(self))),
            6 => Expression::Choice(Box::new([inner(self), inner(self), inner(self)])),
            _ => Expression::Binary(
                OPERATORS[self.random.below(OPERATORS.len())],
                Box::new([inner(self), inner(self)]),
            ),
        }
    }

    fn block(&mut self, depth: usize, loops: usize) -> Vec<Statement> {
        let mut block: Vec<_> = (0..self.random.below(4))
            .map(|_| self.statement(depth, loops))
            .collect();
        block.extend(match self.random.below(14) {
            0 | 1 if loops > 0 => Some(Statement::Break),
            2 if loops > 0 => Some(Statement::Continue),
            3 if depth < 2 => Some(Statement::Return),
            _ => None,
        });
        block
    }

    fn statement(&mut self, depth: usize, loops: usize) -> Statement {
        let value = self.expression(2, loops);
        let variable = self.random.below(VARIABLES);
        match self.random.below(if depth == 0 { 6 } else { 13 }) {
            0 => Statement::Swap(variable, variable ^ 1),
            1 => Statement::Store(self.expression(1, loops), value),
            2 if self.callable > 0 => Statement::Call(self.random.below(self.callable)),
            2..=5 => Statement::Assign(variable, value),
            6..=8 => Statement::If(
                value,
                self.block(depth - 1, loops),
                self.block(depth - 1, loops),
            ),
            9..=11 => Statement::Loop(loops, value, variable < 2, self.block(depth - 1, loops + 1)),
            _ => Statement::Switch(value, [0; 3].map(|_| self.block(depth - 1, loops))),
        }
    }
}

impl Display for Expression {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Constant(n) => write!(f, "{n}u"),
            Self::Variable(n) => write!(f, "v{n}"),
            Self::Counter(n) => write!(f, "n{n}"),
            Self::Cell(index) => write!(f, "cells[{index} % {CELLS}u]"),
            Self::Binary(">>", sides) => write!(f, "({} >> ({} & 3u))", sides[0], sides[1]),
            Self::Binary(operator, sides) => write!(f, "({} {operator} {})", sides[0], sides[1]),
            Self::Choice(parts) => {
                write!(f, "({} % 3u == 0u ? {} : {})", parts[0], parts[1], parts[2])
            }
        }
    }
}

fn glsl(block: &[Statement]) -> String {
    let text = |statement: &Statement| match statement {
        Statement::Assign(n, value) => format!("v{n} = {value};"),
        Statement::Swap(a, b) => format!("{{ uint t = v{a}; v{a} = v{b}; v{b} = t; }}"),
        Statement::Store(index, value) => format!("cells[{index} % {CELLS}u] = {value};"),
        Statement::If(test, yes, no) => format!(
            "if (({test} & 1u) == 0u) {{\n{}}} else {{\n{}}}",
            glsl(yes),
            glsl(no)
        ),
        Statement::Loop(n, bound, false, body) => {
            format!(
                "for (uint n{n} = 0u; n{n} < {bound} % 5u; n{n}++) {{\n{}}}",
                glsl(body)
            )
        }
        Statement::Loop(n, bound, true, body) => {
            format!(
                "{{ uint n{n} = 0u; do {{\n{}}} while (++n{n} < {bound} % 5u); }}",
                glsl(body)
            )
        }
        Statement::Switch(selector, cases) => {
            let [a, b, c] = cases.each_ref().map(|case| glsl(case));
            format!(
                "switch ({selector} & 3u) {{\ncase 0u: {{ {a} }}\ncase 2u: {{ {b} }} break;\ndefault: {{ {c} }} break; }}"
            )
        }
        Statement::Call(n) => format!("f{n}();"),
        Statement::Break => "break;".into(),
        Statement::Continue => "continue;".into(),
        Statement::Return => "return;".into(),
    };
    block
        .iter()
        .map(|statement| text(statement) + "\n")
        .collect()
}

enum Jump {
    Break,
    Continue,
    Return,
}

struct Invocation<'a> {
    functions: &'a [Vec<Statement>],
    variables: [u32; VARIABLES],
    cells: [u32; CELLS],
    counters: [u32; 8],
}

impl Invocation<'_> {
    fn value(&self, expression: &Expression) -> u32 {
        match expression {
            Expression::Constant(n) => *n,
            Expression::Variable(n) => self.variables[*n],
            Expression::Counter(n) => self.counters[*n],
            Expression::Cell(index) => self.cells[self.value(index) as usize % CELLS],
            Expression::Choice(parts) => {
                self.value(&parts[1 + usize::from(!self.value(&parts[0]).is_multiple_of(3))])
            }
            Expression::Binary(operator, sides) => {
                match (*operator, self.value(&sides[0]), self.value(&sides[1])) {
                    ("+", a, b) => a.wrapping_add(b),
                    ("-", a, b) => a.wrapping_sub(b),
                    ("*", a, b) => a.wrapping_mul(b),
                    ("^", a, b) => a ^ b,
                    ("&", a, b) => a & b,
                    ("|", a, b) => a | b,
                    (_, a, b) => a >> (b & 3),
                }
            }
        }
    }

    fn call(&mut self, function: usize) {
        let counters = self.counters;
        _ = self.run(&self.functions[function]);
        self.counters = counters;
    }

    fn run(&mut self, block: &[Statement]) -> Result<(), Jump> {
        block.iter().try_for_each(|statement| self.step(statement))
    }

    fn step(&mut self, statement: &Statement) -> Result<(), Jump> {
        match statement {
            Statement::Assign(n, value) => self.variables[*n] = self.value(value),
            Statement::Swap(a, b) => self.variables.swap(*a, *b),
            Statement::Store(index, value) => {
                self.cells[self.value(index) as usize % CELLS] = self.value(value)
            }
            Statement::If(test, yes, no) => {
                self.run(if self.value(test) & 1 == 0 { yes } else { no })?
            }
            Statement::Loop(n, bound, tests_after, body) => {
                self.counters[*n] = 0;
                while *tests_after && self.counters[*n] == 0
                    || self.counters[*n] < self.value(bound) % 5
                {
                    match self.run(body) {
                        Err(Jump::Break) => break,
                        Err(Jump::Return) => return Err(Jump::Return),
                        _ => self.counters[*n] += 1,
                    }
                }
            }
            Statement::Switch(selector, cases) => {
                let taken =
                    &cases[[0..2, 2..3, 1..2, 2..3][self.value(selector) as usize & 3].clone()];
                match taken.iter().try_for_each(|case| self.run(case)) {
                    Err(Jump::Break) => {}
                    other => other?,
                }
            }
            Statement::Call(n) => self.call(*n),
            Statement::Break => return Err(Jump::Break),
            Statement::Continue => return Err(Jump::Continue),
            Statement::Return => return Err(Jump::Return),
        }
        Ok(())
    }
}

fn source(functions: &[Vec<Statement>]) -> String {
    let definitions: String = (0..)
        .zip(functions)
        .map(|(n, body)| format!("void f{n}() {{\n{}}}\n", glsl(body)))
        .collect();
    let each = |text: &dyn Fn(usize) -> String| (0..VARIABLES).map(text).collect::<String>();
    format!(
        "layout(local_size_x = 16) in;
        layout(binding = 0) buffer Data {{ uint data[]; }};
        uint cells[{CELLS}] = uint[](1u, 2u, 3u, 4u, 5u, 6u, 7u){};
        {definitions}
        void main() {{
            uint at = (gl_GlobalInvocationID.x + 1u) * {VARIABLES}u;
            {}
            f{}();
            for (uint n = 0u; n < {CELLS}u; n++) v0 = v0 * 31u + cells[n];
            {}
        }}",
        each(&|n| format!(", v{n}")),
        each(&|n| format!(
            "v{n} = data[{} + {n}u];",
            if n < VARIABLES / 2 { "0u" } else { "at" }
        )),
        functions.len() - 1,
        each(&|n| format!("data[at + {n}u] = v{n};")),
    )
}

#[test]
fn agree_with_an_interpreter() {
    let count = std::env::var("RANDOM_PROGRAMS").map_or(200, |count| count.parse().unwrap());
    let pool = Pool::new(1);
    for seed in 0..count {
        let read = VARIABLES - seed as usize % 4;
        let mut generator = Generator {
            random: Random(seed),
            read,
            callable: 0,
        };
        let mut functions = Vec::new();
        for depth in [2, 2, 1 + seed as usize % 3] {
            functions.push((0..3).map(|_| generator.statement(depth, 0)).collect());
            generator.callable += 1;
        }
        let data: Vec<u32> = (0..(INVOCATIONS + 1) * VARIABLES)
            .map(|_| generator.random.word() >> 8)
            .collect();
        let mut expected = data.clone();
        for own in expected.chunks_mut(VARIABLES).skip(1) {
            let variables =
                std::array::from_fn(|n| if n < VARIABLES / 2 { data[n] } else { own[n] });
            let mut invocation = Invocation {
                functions: &functions,
                variables,
                cells: [1, 2, 3, 4, 5, 6, 7],
                counters: [0; 8],
            };
            invocation.call(functions.len() - 1);
            own.copy_from_slice(&invocation.variables);
            own[0] = invocation
                .cells
                .iter()
                .fold(own[0], |sum, &cell| sum.wrapping_mul(31).wrapping_add(cell));
        }
        let (source, mut buffers) = (source(&functions), [data]);
        run_on(
            &pool,
            &program(&source),
            groups([INVOCATIONS as u32 / 16, 1, 1]),
            &mut buffers,
        )
        .unwrap();
        assert!(buffers[0] == expected, "seed {seed}:\n{source}");
    }
}
