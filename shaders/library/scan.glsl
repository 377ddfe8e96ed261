#[compute]
#version 450

// The running sum of each tile, which starts from the sum of the tiles before it. The workgroup's
// y is the component of a vector.

#include "number.glslinc"
#include "tile.glslinc"

#define ADD combine
#define ADDS_FLOATS (KIND == FLOAT && OPERATION == SUM)
#include "workgroup.glslinc"

#include "carry.glslinc"

// Not read-only, as it may be the target.
layout(set = 0, binding = 2, std430) buffer Source {
	uint source[];
};

layout(set = 0, binding = 3, std430) buffer Target {
	uint target[];
};

layout(push_constant) uniform Pass {
	uvec2 from;
	uvec2 to;
	uint capacity;
	// How many of the counted elements each one of the source stands for.
	uint span;
	uint components;
	bool inclusive;
	bool carries_are_summed;
};

// Memory is read and written in stripes, but each invocation sums a run.
shared uint staged[PADDED(TILE)];

void main() {
	uint tile = gl_WorkGroupID.x;
	uint component = gl_WorkGroupID.y;
	uint count = (live_count(capacity) + span - 1u) / span;
	if (tile * TILE >= count) {
		return;
	}
	count -= tile * TILE;

	for (uint item = 0u; item < ITEMS; item++) {
		uint i = item * THREADS + THREAD;
		uint word = source[word_of(from, tile * TILE + min(i, count - 1u)) + component];
		staged[PADDED(i)] = i < count ? operand(word) : 0u;
	}
	uint carry = carry_of(tile, uvec2(component, components), carries_are_summed);
	barrier();

	uint run = PADDED(THREAD * ITEMS);
	uint sum = 0u;
	for (uint item = 0u; item < ITEMS; item++) {
		sum = combine(sum, staged[run + item]);
	}
	uint total;
	sum = sum_before(sum, total);
	for (uint item = 0u; item < ITEMS; item++) {
		uint next = combine(sum, staged[run + item]);
		staged[run + item] = inclusive ? next : sum;
		sum = next;
	}
	barrier();

	for (uint item = 0u; item < ITEMS; item++) {
		uint i = item * THREADS + THREAD;
		if (i < count) {
			// The carry is added last, so that floats lose to its size only once.
			target[word_of(to, tile * TILE + i) + component] = combine(carry, staged[PADDED(i)]);
		}
	}
}
