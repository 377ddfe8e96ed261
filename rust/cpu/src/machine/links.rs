//! Picks the routine for each link of a chain.

use super::chains::{
    self, Action, Choose, Compute, HELD, Keep, Link, LinkRoutine, Merge, Take, UNIFORM, VARYING,
};
use super::kernels::{Kernel, Kernels};
use crate::InstructionSet;
use crate::code::Register;
use crate::ops::{Alu, AluVisitor, LaneOp};

/// Evaluates `$value` with `$module` as the instruction set's part of [`chains`].
macro_rules! in_module_of {
    ($kernels:expr, $module:ident => $value:expr) => {
        match $kernels.set() {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => in_module_of!(@avx512, $module => $value),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => in_module_of!(@avx2, $module => $value),
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => in_module_of!(@neon, $module => $value),
            _ => in_module_of!(@portable, $module => $value),
        }
    };
    (@$name:ident, $module:ident => $value:expr) => {{
        use chains::$name as $module;
        $value
    }};
}

/// A chain as it is put together.
pub struct Chain {
    kernels: Kernels,
    links: Vec<Link>,
}

impl Chain {
    pub fn new(kernels: Kernels) -> Self {
        let links = Vec::new();
        Self { kernels, links }
    }

    pub fn length(&self) -> usize {
        self.links.len()
    }

    pub fn take(&mut self, register: Register) {
        match register.varies() {
            true => self.push::<Take<VARYING>>(register),
            false => self.push::<Take<UNIFORM>>(register),
        }
    }

    /// None stands for the held value, which must be among the operands.
    pub fn compute(&mut self, alu: Alu, args: &[Option<Register>]) {
        let mut operands = [None; 3];
        operands[..args.len()].copy_from_slice(args);
        if alu.commutes() && operands[0].is_some() {
            operands.swap(0, 1);
        }
        let forms = operands.map(|operand| match operand {
            None => HELD,
            Some(register) if register.varies() => VARYING,
            Some(_) => UNIFORM,
        });
        let routine = alu.visit(Forms(self.kernels, forms));
        let registers = operands.map(Option::unwrap_or_default);
        self.links.push(Link::new(routine, registers));
    }

    pub fn keep(&mut self, register: Register) {
        assert!(register.varies());
        self.push::<Keep>(register);
    }

    pub fn merge(&mut self, register: Register) {
        assert!(register.varies());
        self.push::<Merge>(register);
    }

    pub fn choose(&mut self) {
        self.push::<Choose>(Register::default());
    }

    /// Gives the links so far and what runs them, and starts anew.
    pub fn finish(&mut self) -> (Kernel, Box<[Link]>) {
        let (last, kernel) =
            in_module_of!(self.kernels, set => (set::last_routine(), Kernel(set::run)));
        self.links.push(Link::new(last, Default::default()));
        (kernel, std::mem::take(&mut self.links).into())
    }

    fn push<A: Action>(&mut self, register: Register) {
        let routine = routine::<A>(self.kernels);
        self.links.push(Link::new(routine, [register; 3]));
    }
}

fn routine<A: Action>(kernels: Kernels) -> LinkRoutine {
    in_module_of!(kernels, set => set::routine::<A>())
}

/// Where each operand is. One that the operation does not take counts as held.
struct Forms(Kernels, [u8; 3]);

impl AluVisitor for Forms {
    type Output = LinkRoutine;

    fn visit<O: LaneOp>(self) -> LinkRoutine {
        const fn is_needed<O: LaneOp>([a, b, c]: [u8; 3]) -> bool {
            O::CHAINS
                && match O::ARITY {
                    1 => a == HELD && b == HELD && c == HELD,
                    2 => c == HELD && (a == HELD || b == HELD && !O::COMMUTES),
                    _ => a == HELD || b == HELD || c == HELD,
                }
        }
        macro_rules! try_forms {
            ($a:ident $b:ident $c:ident) => {
                // Being constant, the test keeps the other forms from being compiled.
                if const { is_needed::<O>([$a, $b, $c]) } {
                    if self.1 == [$a, $b, $c] {
                        return routine::<Compute<O, $a, $b, $c>>(self.0);
                    }
                }
            };
            ($($form:ident)*) => {
                try_forms!($($form)* HELD);
                try_forms!($($form)* VARYING);
                try_forms!($($form)* UNIFORM);
            };
        }
        try_forms!();
        unreachable!("a link computes with the held value")
    }
}
