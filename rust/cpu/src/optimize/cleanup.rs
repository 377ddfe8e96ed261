//! Removes phis that choose nothing, and whatever nothing uses.

use crate::ir::{Function, Op, Value, ValueList};

/// Which values stand for which others.
pub struct Replacements(Vec<Value>);

impl Replacements {
    pub fn new(function: &Function) -> Self {
        Self(function.values.all().collect())
    }

    pub fn resolve(&mut self, value: Value) -> Value {
        let mut last = value;
        while let Some(&next) = self.0.get(last.index()).filter(|&&next| next != last) {
            last = next;
        }
        if let Some(shortcut) = self.0.get_mut(value.index()) {
            *shortcut = last;
        }
        last
    }

    pub fn replace(&mut self, old: Value, new: Value) {
        self.0[old.index()] = self.resolve(new);
    }

    pub fn apply(&mut self, function: &mut Function) {
        for value in function
            .blocks
            .iter_mut()
            .flat_map(|block| block.uses_mut())
        {
            *value = self.resolve(*value);
        }
    }
}

fn phi_sources(function: &Function) -> Vec<ValueList> {
    let mut sources = vec![ValueList::new(); function.values.count()];
    for assignment in function.edges().flat_map(|(_, edge)| &edge.moves) {
        sources[assignment.to.index()].push(assignment.from);
    }
    sources
}

pub fn remove_trivial_phis(function: &mut Function) {
    let sources = phi_sources(function);
    let mut phis: Vec<Value> = function
        .values
        .all()
        .filter(|v| !sources[v.index()].is_empty())
        .collect();
    let mut replacements = Replacements::new(function);
    let mut before = usize::MAX;
    while phis.len() < before {
        before = phis.len();
        phis.retain(|&phi| {
            let resolved = sources[phi.index()]
                .iter()
                .map(|&source| replacements.resolve(source));
            let mut others = resolved.filter(|&source| source != phi);
            let only = others
                .next()
                .filter(|&first| others.all(|other| other == first));
            only.map(|only| replacements.replace(phi, only)).is_none()
        });
    }
    for edge in function
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.edges)
    {
        edge.moves
            .retain(|assignment| replacements.resolve(assignment.to) == assignment.to);
    }
    replacements.apply(function);
}

pub fn remove_unused(function: &mut Function) {
    let has_effect = |op: Op| op.writes_memory() || matches!(op, Op::Check(_));
    let mut inputs = phi_sources(function);
    let mut pending: Vec<Value> = Vec::new();
    for block in &function.blocks {
        pending.extend(block.condition);
        for instruction in &block.code {
            if has_effect(instruction.op) {
                pending.extend(&instruction.args);
            }
            for result in &instruction.results {
                inputs[result.index()].clone_from(&instruction.args);
            }
        }
    }
    let mut used = vec![false; inputs.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut used[value.index()], true) {
            pending.extend(&inputs[value.index()]);
        }
    }

    let is_used = |value: &Value| used[value.index()];
    for block in &mut function.blocks {
        block
            .code
            .retain(|i| has_effect(i.op) || i.results.iter().any(is_used));
        for instruction in &mut block.code {
            if let Op::Load(access) = &mut instruction.op {
                let first = instruction.results.iter().position(is_used).unwrap_or(0);
                let last = instruction.results.iter().rposition(is_used).unwrap_or(0);
                instruction.results = instruction.results[first..=last].into();
                access.offset += 4 * first as u32;
            }
        }
        for edge in &mut block.edges {
            edge.moves.retain(|assignment| is_used(&assignment.to));
        }
    }
}
