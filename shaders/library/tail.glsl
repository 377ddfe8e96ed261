#[compute]
#version 450

// Copies a population's new elements into an older age, zeroes them in its followers, and cuts their
// count to the capacity.

#define COUNTER_ACCESS
#include "settle.glslinc"
#include "tile.glslinc"

layout(set = 0, binding = 1, std430) buffer Tally {
	uint tally[];
};

// The count before they were added.
layout(set = 0, binding = 2, std430) readonly buffer Before {
	uint before[];
};

layout(set = 0, binding = 3, std430) readonly buffer Newest {
	uint newest[];
};

layout(set = 0, binding = 4, std430) writeonly buffer Older {
	uint older[];
};

layout(push_constant) uniform Pass {
	uvec4 zeroed_firsts;
	uvec4 zeroed_strides;
	// With no stride if there is no older age.
	uvec2 copied;
	uint capacity;
	uint invocations;
	// Unless this is zero, the elements are yet to come, and are at most this many.
	uint coming;
};

#include "zeroing.glslinc"

void main() {
	uint alive = live_count(capacity);
	uint first = coming > 0u ? alive : min(before[0], capacity);
	uint end = alive + min(coming, capacity - alive);
	FOR_WORDS(copied) {
		older[i] = newest[i];
	}
	zero_followers(first, end);
	if (gl_GlobalInvocationID.x == 0u) {
		SETTLE(counter, tally, capacity, 0u)
	}
}
