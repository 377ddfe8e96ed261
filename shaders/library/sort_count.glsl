#[compute]
#version 450

// Counts the keys of each tile that have each digit.

#include "number.glslinc"
#include "tile.glslinc"

#include "sort.glslinc"

// By digit, then by tile, so that a running sum says where each tile's keys go.
layout(set = 0, binding = 2, std430) restrict writeonly buffer Histogram {
	uint histogram[];
};

void main() {
	uint thread = gl_LocalInvocationID.x;
	uint tile = gl_WorkGroupID.x;
	uint count = live_count(capacity);
	if (tile * TILE >= count) {
		if (thread < DIGITS) {
			histogram[thread * tiles + tile] = 0u;
		}
		return;
	}

	Tally tally = Tally(uvec4(0), uvec4(0));
	for (uint item = 0u; item < ITEMS; item++) {
		uint i = tile * TILE + item * THREADS + thread;
		uint digit = digit_of(keys[word_of(from, min(i, count - 1u))]);
		tally_add(tally, i < count ? digit : DIGITS);
	}
	share_tally(tally, thread);
	barrier();

	if (thread < TALLY_WORDS * SEGMENTS) {
		uint sum = 0u;
		for (uint i = 0u; i < SEGMENT; i++) {
			sum += thread_tallies[PADDED(thread * SEGMENT) + i];
		}
		segment_tallies[thread] = sum;
	}
	barrier();

	if (thread < DIGITS) {
		uint sum = 0u;
		for (uint i = 0u; i < SEGMENTS; i++) {
			sum += segment_tallies[(thread >> 1) * SEGMENTS + i];
		}
		histogram[thread * tiles + tile] = (sum >> (thread & 1u) * 16u) & 0xFFFFu;
	}
}
