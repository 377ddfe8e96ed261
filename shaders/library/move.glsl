#[compute]
#version 450

// Moves elements of any type, one invocation for each word.

#include "tile.glslinc"

#define COPY 0u
// Element i comes from indices[i].
#define GATHER 1u
// indices[i] counts the kept elements up to and including i; those move to the front.
#define PACK 2u
// The number of elements that PACK keeps goes to the target.
#define TOTAL 3u
// As COPY, from element indices[0] on.
#define TAIL 4u
layout(constant_id = 0) const uint MODE = COPY;
layout(constant_id = 1) const uint WORDS = 1u;

layout(set = 0, binding = 1, std430) readonly buffer Source {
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
	uint count = live_count(capacity);
	if (MODE == TOTAL) {
		if (gl_GlobalInvocationID.x == 0u) {
			target[to.x] = count == 0u ? 0u : indices[count - 1u];
		}
		return;
	}
	uint element = gl_GlobalInvocationID.x / WORDS;
	uint word = gl_GlobalInvocationID.x % WORDS;
	if (element >= count || (MODE == TAIL && element < indices[0])) {
		return;
	}
	uint place = element;
	if (MODE == GATHER) {
		element = indices[element];
	} else if (MODE == PACK) {
		place = element == 0u ? 0u : indices[element - 1u];
		if (place == indices[element]) {
			return;
		}
	}
	target[word_of(to, place) + word] = source[word_of(from, element) + word];
}
