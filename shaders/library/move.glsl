#[compute]
#version 450

// Moves elements of any type. A workgroup takes a tile of words.

#include "tile.glslinc"

// Whether element i comes from indices[i].
layout(constant_id = 0) const bool GATHERS = false;
layout(constant_id = 1) const uint WORDS = 1u;

layout(set = 0, binding = 1, std430) restrict readonly buffer Source {
	uint source[];
};

layout(set = 0, binding = 2, std430) restrict writeonly buffer Target {
	uint target[];
};

layout(set = 0, binding = 3, std430) readonly buffer Indices {
	uint indices[];
};

layout(push_constant) uniform Pass {
	uvec2 from;
	uvec2 to;
	uint capacity;
};

void main() {
	uint end = min(live_count(capacity) * WORDS, (gl_WorkGroupID.x + 1u) * TILE);
	for (uint i = gl_WorkGroupID.x * TILE + gl_LocalInvocationID.x; i < end; i += THREADS) {
		uint element = GATHERS ? indices[i / WORDS] : i / WORDS;
		target[word_of(to, i / WORDS) + i % WORDS] = source[word_of(from, element) + i % WORDS];
	}
}
