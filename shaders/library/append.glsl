#[compute]
#version 450

// Copies new elements to the places after the live ones, one invocation for each word.

#include "tile.glslinc"

layout(set = 0, binding = 1, std430) restrict readonly buffer Source {
	uint source[];
};

layout(set = 0, binding = 2, std430) restrict writeonly buffer Target {
	uint target[];
};

layout(push_constant) uniform Pass {
	uvec2 to;
	uint capacity;
	uint words;
};

void main() {
	uint word = gl_GlobalInvocationID.x;
	uint place = live_count(capacity) * to.y + word;
	if (word < words && place < capacity * to.y) {
		target[to.x + place] = source[word];
	}
}
