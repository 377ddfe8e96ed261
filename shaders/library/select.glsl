#[compute]
#version 450

// Each workgroup picks the least distances of its share, and of equal ones the first. It finds the
// greatest that it takes digit by digit, so nothing is sorted but the last few.

#include "tile.glslinc"
#include "workgroup.glslinc"

#include "query.glslinc"

// Whether the source holds an earlier pass's candidates, and not each agent's distance.
layout(constant_id = 0) const bool HAS_CANDIDATES = false;
// Whether one workgroup writes the result, and not candidates.
layout(constant_id = 1) const bool IS_LAST = false;

#define MOST_SELECTED 1024u

layout(set = 0, binding = 3, std430) restrict readonly buffer Source {
	uint source[];
};

// For each workgroup `most` pairs of a distance and an index, in the order of the indices.
layout(set = 0, binding = 4, std430) restrict writeonly buffer Candidates {
	uint candidates[];
};

layout(push_constant) uniform Pass {
	uvec2 column;
	uint capacity;
	uint groups;
	uint most;
};

shared uint tallies[2u * THREADS];
shared uvec2 found;
shared uvec2 selected[MOST_SELECTED];

uint distance_at(uint i) {
	return source[HAS_CANDIDATES ? i * 2u : i];
}

// The distance of the last to be taken, and how many with that very distance are.
uvec2 find_bound(uint first, uint end) {
	uvec2 bound = uvec2(0, most);
	for (int shift = 24; shift >= 0; shift -= 8) {
		tallies[THREAD] = 0u;
		tallies[THREAD + THREADS] = 0u;
		barrier();

		for (uint i = first + THREAD; i < end; i += THREADS) {
			uint differing = (distance_at(i) ^ bound.x) >> shift;
			if (differing < 2u * THREADS) {
				atomicAdd(tallies[differing], 1u);
			}
		}
		barrier();

		uvec2 counts = uvec2(tallies[THREAD * 2u], tallies[THREAD * 2u + 1u]);
		uint total;
		uint before = sum_before(counts.x + counts.y, total);
		if (before < bound.y && bound.y <= before + counts.x + counts.y) {
			uint is_odd = uint(bound.y > before + counts.x);
			found = uvec2(bound.x | (THREAD * 2u + is_odd) << shift, bound.y - before - is_odd * counts.x);
		}
		barrier();

		bound = found;
	}
	return bound;
}

// Gives how many there are. Each invocation takes a run, which keeps them in order.
uint take_up_to(uvec2 bound, uint first, uint end) {
	uint share = (end - first + THREADS - 1u) / THREADS;
	uint run = first + THREAD * share;
	uint run_end = min(run + share, end);
	uint nearer = 0u, ties = 0u;
	for (uint i = run; i < run_end; i++) {
		nearer += uint(distance_at(i) < bound.x);
		ties += uint(distance_at(i) == bound.x);
	}
	uint all_nearer, all_ties;
	ties = sum_before(ties, all_ties);
	uint place = sum_before(nearer, all_nearer) + min(ties, bound.y);
	for (uint i = run; i < run_end; i++) {
		uvec2 candidate = uvec2(distance_at(i), HAS_CANDIDATES ? source[i * 2u + 1u] : i);
		ties += uint(candidate.x == bound.x);
		if (candidate.x < bound.x || candidate.x == bound.x && ties <= bound.y) {
			selected[place++] = candidate;
		}
	}
	barrier();
	return all_nearer + bound.y;
}

void main() {
	uint count = HAS_CANDIDATES ? capacity : live_count(capacity);
	uint share = (count + groups - 1u) / groups;
	uint first = min(gl_WorkGroupID.x * share, count);
	uint end = min(first + share, count);

	uint own = 0u, matches;
	for (uint i = first + THREAD; i < end; i += THREADS) {
		own += uint(distance_at(i) != NO_MATCH);
	}
	sum_before(own, matches);
	if (!HAS_CANDIDATES && THREAD == 0u) {
		atomicAdd(result[0], matches);
	}

	uint taken = 0u;
	if (min(matches, most) > 0u) {
		uvec2 bound = uvec2(NO_MATCH, 0);
		if (matches > most) {
			bound = find_bound(first, end);
		}
		taken = take_up_to(bound, first, end);
	}

	for (uint i = THREAD; i < (IS_LAST ? taken : most); i += THREADS) {
		uvec2 candidate = i < taken ? selected[i] : uvec2(NO_MATCH, 0);
		if (IS_LAST) {
			uint place = 0u;
			for (uint other = 0u; other < taken; other++) {
				place += uint(selected[other].x < candidate.x + uint(other < i));
			}
			store_row(place, column, candidate.y, candidate.x);
		} else {
			uint slot = (gl_WorkGroupID.x * most + i) * 2u;
			candidates[slot] = candidate.x;
			candidates[slot + 1u] = candidate.y;
		}
	}
}
