#[compute]
#version 450

// Counts the keys of each tile that have each digit. Few invocations leave few counts to combine.

#define WORKGROUP 32u
#include "number.glslinc"
#include "tile.glslinc"

#include "sort.glslinc"

// By digit, then by tile, so that a running sum says where each tile's keys go.
layout(set = 0, binding = 2, std430) restrict writeonly buffer Histogram {
	uint histogram[];
};

// As many keys as a 4-bit count can take, in a divisor of an invocation's share.
#define RUN 8u

// By word, then by invocation. The spare slot spreads the words over the banks.
shared uint tallies[4][WORKGROUP + 1u];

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

	// A byte for each digit: the even and the odd ones under 8, then those from 8 on.
	uvec4 bytes = uvec4(0);
	for (uint run = 0u; run < TILE / WORKGROUP; run += RUN) {
		uvec2 nibbles = uvec2(0);
		for (uint item = 0u; item < RUN; item++) {
			uint i = tile * TILE + (run + item) * WORKGROUP + thread;
			uint digit = digit_of(keys[word_of(from, min(i, count - 1u))]);
			uint one = uint(i < count) << (digit & 7u) * 4u;
			nibbles += mix(uvec2(one, 0), uvec2(0, one), bvec2(digit >= 8u));
		}
		bytes += (nibbles.xxyy >> uvec4(0, 4, 0, 4)) & 0x0F0F0F0Fu;
	}
	for (uint word = 0u; word < 4u; word++) {
		tallies[word][thread] = bytes[word];
	}
	barrier();

	if (thread < DIGITS) {
		uint word = (thread >> 3) * 2u + (thread & 1u);
		uint sum = 0u;
		for (uint i = 0u; i < WORKGROUP; i++) {
			sum += tallies[word][i] >> (thread & 6u) * 4u & 0xFFu;
		}
		histogram[thread * tiles + tile] = sum;
	}
}
