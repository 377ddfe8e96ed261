//! `select.glsl`.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::kernels;

use super::Pass;

const NO_MATCH: u32 = u32::MAX;

pub fn select(pass: &Pass, groups: Range<u32>, _: [u32; 2]) {
    let it: kernels::Select<_> = pass.arguments();
    let (count, stride) = match it.has_candidates {
        true => (it.capacity, 2),
        false => (it.counter.live_count(it.capacity), 1),
    };
    let (share, most) = (count.div_ceil(it.groups), it.most as usize);
    let [distances, indices] = [0, 1].map(|word| it.source.column(word, stride));
    for group in groups {
        // Pairs of a distance and an index. Only those under the bound can still be among the least.
        let (mut nearest, mut bound, mut matches) = (Vec::new(), NO_MATCH, 0);
        for at in group * share..count.min((group + 1) * share) {
            let distance = distances.get(at as usize);
            matches += u32::from(distance != NO_MATCH);
            if distance < bound {
                nearest.push([
                    distance,
                    if it.has_candidates {
                        indices.get(at as usize)
                    } else {
                        at
                    },
                ]);
                if nearest.len() > 2 * most {
                    bound = nearest.select_nth_unstable(most).1[0];
                    nearest.truncate(most);
                }
            }
        }
        if let Some(total) = it.result.0.first().filter(|_| !it.has_candidates) {
            total.fetch_add(matches, Relaxed);
        }
        nearest.sort_unstable();
        nearest.truncate(most);
        if it.is_last {
            let (agents, rows) = (it.agents.words_at(it.column, 0), [1, 2 + it.column[1]]);
            for (place, &[distance, agent]) in nearest.iter().enumerate() {
                it.result.words_at(rows, 0).set(place, agent);
                it.result.words_at(rows, 1).set(place, distance);
                it.result
                    .words_at(rows, 2)
                    .copy_from(place, agents, agent as usize, it.column[1]);
            }
        } else {
            nearest.sort_unstable_by_key(|[_, agent]| *agent);
            nearest.resize(most, [NO_MATCH, 0]);
            let first = group as usize * most * 2;
            it.candidates
                .column(0, 1)
                .write(first..first + most * 2, nearest.as_flattened());
        }
    }
}
