#[compute]
#version 450

// Combines each tile into one number. The workgroup's y is the component of a vector.

#include "number.glslinc"
#include "tile.glslinc"

layout(set = 0, binding = 1, std430) restrict readonly buffer Source {
	uint source[];
};

layout(set = 0, binding = 2, std430) restrict writeonly buffer Target {
	uint target[];
};

layout(push_constant) uniform Pass {
	uvec2 from;
	uvec2 to;
	uint capacity;
	// How many of the counted elements each one of the source stands for.
	uint span;
};

shared uint partial[PADDED(THREADS)];
shared uint segment_total[SEGMENTS];

void main() {
	uint thread = gl_LocalInvocationID.x;
	uint tile = gl_WorkGroupID.x;
	uint component = gl_WorkGroupID.y;
	uint count = (live_count(capacity) + span - 1u) / span;
	if (tile > 0u && tile * TILE >= count) {
		return;
	}

	uint total = identity();
	for (uint item = 0u; item < ITEMS; item++) {
		uint i = tile * TILE + item * THREADS + thread;
		if (i < count) {
			total = combine(total, operand(source[word_of(from, i) + component]));
		}
	}
	partial[PADDED(thread)] = total;
	barrier();

	if (thread < SEGMENTS) {
		total = identity();
		for (uint i = 0u; i < SEGMENT; i++) {
			total = combine(total, partial[PADDED(thread * SEGMENT + i)]);
		}
		segment_total[thread] = total;
	}
	barrier();

	if (thread == 0u) {
		for (uint i = 1u; i < SEGMENTS; i++) {
			total = combine(total, segment_total[i]);
		}
		target[word_of(to, tile) + component] = total;
	}
}
