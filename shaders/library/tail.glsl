#[compute]
#version 450

// Copies the elements that a kernel has added into an older age, and settles their count as
// overflow.glsl does. Every invocation sees the same live count, before that or after.

#define COUNTER_ACCESS
#include "tile.glslinc"

layout(set = 0, binding = 1, std430) restrict buffer Tally {
	uint tally[];
};

// The count before the kernel ran.
layout(set = 0, binding = 2, std430) restrict readonly buffer Before {
	uint before[];
};

layout(set = 0, binding = 3, std430) restrict readonly buffer Newest {
	uint newest[];
};

layout(set = 0, binding = 4, std430) restrict writeonly buffer Older {
	uint older[];
};

layout(push_constant) uniform Pass {
	uvec2 elements;
	uint capacity;
	uint invocations;
};

void main() {
	uint end = word_of(elements, live_count(capacity));
	for (uint i = word_of(elements, min(before[0], capacity)) + gl_GlobalInvocationID.x; i < end; i += invocations) {
		older[i] = newest[i];
	}
	if (gl_GlobalInvocationID.x == 0u) {
		tally[0] += max(atomicMin(counter[0], capacity), capacity) - capacity;
	}
}
