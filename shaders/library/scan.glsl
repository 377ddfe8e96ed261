#[compute]
#version 450

// The running sum of each tile, which starts from the sum of the tiles before it. The workgroup's
// y is the component of a vector.

#include "number.glslinc"
#include "tile.glslinc"

// Not read-only, as it may be the target.
layout(set = 0, binding = 1, std430) buffer Source {
	uint source[];
};

layout(set = 0, binding = 2, std430) buffer Target {
	uint target[];
};

layout(set = 0, binding = 3, std430) readonly buffer Carries {
	uint carries[];
};

layout(push_constant) uniform Pass {
	uvec2 from;
	uvec2 to;
	uint capacity;
	// How many of the counted elements each one of the source stands for.
	uint span;
	uint components;
	bool inclusive;
};

// Memory is read and written in stripes, but each invocation sums a run.
shared uint staged[PADDED(TILE)];
shared uint partial[PADDED(THREADS)];
shared uint segment_total[SEGMENTS];

void main() {
	uint thread = gl_LocalInvocationID.x;
	uint tile = gl_WorkGroupID.x;
	uint component = gl_WorkGroupID.y;
	uint count = (live_count(capacity) + span - 1u) / span;
	if (tile * TILE >= count) {
		return;
	}
	count -= tile * TILE;

	for (uint item = 0u; item < ITEMS; item++) {
		uint i = item * THREADS + thread;
		uint value = 0u;
		if (i < count) {
			value = operand(source[word_of(from, tile * TILE + i) + component]);
		}
		staged[PADDED(i)] = value;
	}
	barrier();

	uint run = PADDED(thread * ITEMS);
	uint sum = 0u;
	for (uint item = 0u; item < ITEMS; item++) {
		sum = combine(sum, staged[run + item]);
	}
	partial[PADDED(thread)] = sum;
	barrier();

	if (thread < SEGMENTS) {
		sum = 0u;
		for (uint i = 0u; i < SEGMENT; i++) {
			uint slot = PADDED(thread * SEGMENT + i);
			uint value = partial[slot];
			partial[slot] = sum;
			sum = combine(sum, value);
		}
		segment_total[thread] = sum;
	}
	barrier();

	sum = partial[PADDED(thread)];
	for (uint i = 0u; i < SEGMENTS - 1u; i++) {
		uint total = segment_total[i];
		sum = combine(sum, i < thread / SEGMENT ? total : 0u);
	}
	for (uint item = 0u; item < ITEMS; item++) {
		uint next = combine(sum, staged[run + item]);
		staged[run + item] = inclusive ? next : sum;
		sum = next;
	}
	barrier();

	// Added last, so that floats lose to its size only once.
	uint carry = 0u;
	if (tile > 0u) {
		carry = carries[tile * components + component];
	}
	for (uint item = 0u; item < ITEMS; item++) {
		uint i = item * THREADS + thread;
		if (i < count) {
			target[word_of(to, tile * TILE + i) + component] = combine(carry, staged[PADDED(i)]);
		}
	}
}
