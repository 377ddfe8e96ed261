#[compute]
#version 450

// Counts the keys of each stretch that have each digit.

#include "number.glslinc"
#include "tile.glslinc"

#include "sort.glslinc"

layout(set = 0, binding = 1, std430) restrict readonly buffer Keys {
	uint keys[];
};

// By digit, then by stretch.
layout(set = 0, binding = 2, std430) restrict writeonly buffer Histogram {
	uint histogram[];
};

layout(push_constant) uniform Pass {
	uvec2 from;
	uint capacity;
	uint stretches;
	uint shift;
	uint flip;
};

shared uint tallies[DIGITS];

void main() {
	uint thread = gl_LocalInvocationID.x;
	uint stretch = gl_WorkGroupID.x;
	uint count = live_count(capacity);
	uint length = stretch_length(count, stretches);
	if (stretch * length >= count) {
		return;
	}
	tallies[thread] = 0u;
	tallies[thread + THREADS] = 0u;
	barrier();

	uint end = min(count, (stretch + 1u) * length);
	for (uint first = stretch * length + thread; first < end; first += TILE) {
		uint own[ITEMS];
		for (uint item = 0u; item < ITEMS; item++) {
			own[item] = keys[word_of(from, min(first + item * THREADS, end - 1u))];
		}
		for (uint item = 0u; item < ITEMS; item++) {
			if (first + item * THREADS < end) {
				atomicAdd(tallies[digit_of(own[item], flip, shift)], 1u);
			}
		}
	}
	barrier();

	histogram[thread * stretches + stretch] = tallies[thread];
	histogram[(thread + THREADS) * stretches + stretch] = tallies[thread + THREADS];
}
