//! The checks that `check_bounds` and `check_values` add to a program.

use compute_nodes_shader::SourceLine;

use super::Lowering;
use super::types::{Kind, Type};
use crate::error::{IndexKind, Owner};
use crate::ir::{Op, Value};
use crate::ops::Alu::And;

/// A place in the code that compares a number with a limit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub owner: Owner,
    pub kind: IndexKind,
    pub signed: bool,
    pub line: Option<SourceLine>,
}

impl Type {
    /// For each of a value's scalars, whether it is a float or a double.
    fn floats(&self) -> Vec<bool> {
        match (&self.kind, self.elements()) {
            (_, Some((element, length))) => element.floats().repeat(length.unwrap_or(0) as usize),
            (Kind::Struct(members), _) => members.iter().flat_map(|m| m.ty.floats()).collect(),
            (kind, _) => vec![matches!(kind, Kind::Float | Kind::Double)],
        }
    }
}

impl Lowering<'_> {
    fn check(&mut self, owner: &Owner, (kind, signed): (IndexKind, bool), args: [Value; 2]) {
        if let [Some(index), Some(length)] = args.map(|arg| self.b.bits(arg))
            && index < length
        {
            return;
        }
        let site = Site {
            owner: owner.clone(),
            kind,
            signed,
            line: self.line.clone(),
        };
        let number = *self.sites.entry(site).or_insert_with_key(|site| {
            self.storage.sites.push(site.clone());
            self.storage.sites.len() as u32 - 1
        });
        self.b.emit(Op::Check(number), &args, 0);
    }

    /// `how` is what the index counts, and whether it is signed.
    pub(super) fn check_index(
        &mut self,
        owner: &Owner,
        how: (IndexKind, bool),
        index: Value,
        length: Value,
    ) {
        if self.checks.bounds {
            self.check(owner, how, [index, length]);
        }
    }

    /// For a load from a port's runtime array. The limit comes from its counter as the program runs.
    pub(super) fn check_alive(&mut self, owner: &Owner, index: Value) {
        if self.checks.values {
            self.check(owner, (IndexKind::Live, false), [index, self.b.word(0)]);
        }
    }

    /// Without its sign, the bits of a finite float are below those of infinity.
    pub(super) fn check_finite(&mut self, owner: &Owner, ty: &Type, parts: &[Value]) {
        if !self.checks.values {
            return;
        }
        for (&part, _) in parts
            .iter()
            .zip(ty.floats())
            .filter(|(_, is_float)| *is_float)
        {
            let (top, infinity) = match self.b.halves(part) {
                Some([_, high]) => (high, (f64::INFINITY.to_bits() >> 32) as u32),
                None => (part, f32::INFINITY.to_bits()),
            };
            let magnitude = self.b.op(And, [top, self.b.word(u32::MAX >> 1)]);
            self.check(
                owner,
                (IndexKind::Magnitude, false),
                [magnitude, self.b.word(infinity)],
            );
        }
    }
}
