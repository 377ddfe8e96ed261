#[compute]
#version 450

// Finds the first live element with a value. The result's first word is the complement of its
// index, so that zero means none, and the element follows.

#include "tile.glslinc"

#define SEARCH 0u
#define FETCH 1u
layout(constant_id = 0) const uint MODE = SEARCH;

layout(set = 0, binding = 1, std430) restrict readonly buffer Source {
	uint source[];
};

layout(set = 0, binding = 2, std430) restrict buffer Result {
	uint result[];
};

layout(push_constant) uniform Pass {
	uvec4 value;
	uvec2 from;
	uint capacity;
	uint words;
	// The bits that tell a number from zero; for floats, all but the sign.
	uint magnitude;
};

void main() {
	uint i = gl_GlobalInvocationID.x;
	if (MODE == FETCH) {
		if (i < words && result[0] != 0u) {
			result[1u + i] = source[word_of(from, ~result[0]) + i];
		}
		return;
	}
	if (i >= live_count(capacity)) {
		return;
	}
	bool matches = true;
	for (uint word = 0u; word < words; word++) {
		uint held = source[word_of(from, i) + word];
		matches = matches && (held == value[word] || ((held | value[word]) & magnitude) == 0u);
	}
	if (matches) {
		atomicMax(result[0], ~i);
	}
}
