//! Puts moves that happen all at once in an order.

use std::collections::HashMap;

use super::registers::{Allocation, Location};

#[derive(Clone, Copy)]
pub struct Assignment {
    pub to: Location,
    pub from: Location,
}

/// In the order given back, no move overwrites what a later one reads.
pub fn in_safe_order(moves: &[Assignment], allocation: &Allocation) -> Vec<Assignment> {
    let mut sources: HashMap<Location, Location> = moves.iter().map(|m| (m.to, m.from)).collect();
    let mut readers: HashMap<Location, usize> = HashMap::new();
    sources
        .values()
        .for_each(|&from| *readers.entry(from).or_default() += 1);
    let mut ordered = Vec::new();
    for &Assignment { mut to, .. } in moves {
        while readers.get(&to).is_none_or(|&count| count == 0)
            && let Some(from) = sources.remove(&to)
        {
            ordered.push(Assignment { to, from });
            readers.entry(from).and_modify(|count| *count -= 1);
            to = from;
        }
    }
    // Only cycles are left. A uniform register never reads a varying one, so each is of one kind.
    for &Assignment { to: first, .. } in moves {
        if !sources.contains_key(&first) {
            continue;
        }
        let spare = match first {
            Location::Uniform(_) => Location::Uniform(allocation.uniform_count - 1),
            Location::Varying(_) => Location::Varying(allocation.varying_count - 1),
        };
        let (mut to, from) = (spare, first);
        ordered.push(Assignment { to, from });
        to = first;
        while let Some(source) = sources.remove(&to) {
            let from = if source == first { spare } else { source };
            ordered.push(Assignment { to, from });
            to = source;
        }
    }
    ordered
}
