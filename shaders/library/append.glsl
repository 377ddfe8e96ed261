#[compute]
#version 450

// Copies new elements to the places after the live ones, and zeroes those places in the followers.
// A workgroup takes a tile of words.

#define COUNTER_ACCESS
#include "settle.glslinc"
#include "tile.glslinc"

// A lone workgroup can also raise the count, which saves a dispatch of overflow.glsl.
layout(constant_id = 0) const bool SETTLES = false;

layout(set = 0, binding = 1, std430) restrict readonly buffer Source {
	uint source[];
};

layout(set = 0, binding = 2, std430) restrict writeonly buffer Target {
	uint target[];
};

layout(set = 0, binding = 3, std430) buffer Tally {
	uint tally[];
};

layout(push_constant) uniform Pass {
	uvec4 zeroed_firsts;
	uvec4 zeroed_strides;
	uvec2 to;
	uint capacity;
	uint added;
	uint invocations;
};

#include "zeroing.glslinc"

void main() {
	uint alive = live_count(capacity);
	uint fitting = min(added, capacity - alive);
	uint end = min(fitting * to.y, (gl_WorkGroupID.x + 1u) * TILE);
	for (uint word = gl_WorkGroupID.x * TILE + gl_LocalInvocationID.x; word < end; word += THREADS) {
		target[word_of(to, alive) + word] = source[word];
	}
	zero_followers(alive, alive + fitting);
	if (SETTLES) {
		memoryBarrierBuffer();
		barrier();
		if (gl_LocalInvocationID.x == 0u) {
			SETTLE(counter, tally, capacity, added)
		}
	}
}
