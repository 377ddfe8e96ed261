#[compute]
#version 450

// Measures each agent against a point, a box or a ray, for select.glsl. Where more are wanted than that can
// hold, all are sorted instead, and this collects the nearest.

#include "tile.glslinc"

#include "query.glslinc"

#define MEASURE 0u
#define MEASURE_FOR_SORT 1u
#define COLLECT 2u
layout(constant_id = 0) const uint MODE = MEASURE;

layout(set = 0, binding = 3, std430) restrict buffer Distances {
	uint distances[];
};

layout(set = 0, binding = 4, std430) restrict buffer Indices {
	uint indices[];
};

layout(push_constant) uniform Pass {
	vec3 start;
	// Negative for no limit.
	float radius;
	vec3 direction;
	float ray_length;
	// The size of the world on the axes that wrap, and zero on the others.
	vec3 period;
	// Zero for a point. Otherwise the ray is cut into this many pieces, none longer than a period.
	uint pieces;
	// The corners of a box that must hold the agent.
	vec3 low;
	uint dimensions;
	vec3 high;
	uint capacity;
	uvec3 wanted;
	uint most;
	// The positions, or for COLLECT the whole agents.
	uvec2 column;
};

// What to take off an offset to make it the shortest.
vec3 whole_turns(vec3 offset) {
	bvec3 wraps = greaterThan(period, vec3(0));
	return period * roundEven(mix(vec3(0), offset / mix(vec3(1), period, wraps), wraps));
}

vec3 shortest(vec3 offset) {
	return offset - whole_turns(offset);
}

// How far along the ray it first passes near one of the agent's images, or a negative number.
float along_ray(vec3 offset) {
	ivec3 turns = ivec3(greaterThan(period, vec3(0)));
	float first = -1.0;
	for (uint piece = 0u; piece < pieces; piece++) {
		vec3 middle = direction * (ray_length * (float(piece) + 0.5) / float(pieces));
		vec3 nearest = turns == ivec3(0) ? offset : middle + shortest(offset - middle);
		for (int z = -turns.z; z <= turns.z; z++) {
			for (int y = -turns.y; y <= turns.y; y++) {
				for (int x = -turns.x; x <= turns.x; x++) {
					vec3 image = nearest + period * vec3(x, y, z);
					float along = clamp(dot(image, direction), 0.0, ray_length);
					if (distance(image, direction * along) < radius && (first < 0.0 || along < first)) {
						first = along;
					}
				}
			}
		}
	}
	return first;
}

void measure(uint agent) {
	uint word = word_of(column, agent);
	uvec3 bits = uvec3(agents[word], agents[word + 1u], dimensions > 2u ? agents[word + 2u] : 0u);
	float far = -1.0;
	// By the bits, since a driver may assume that no float is NaN.
	if (all(lessThan(bits & 0x7FFFFFFFu, uvec3(0x7F800000u))) && passes_filter(agents, wanted, agent)) {
		vec3 offset = uintBitsToFloat(bits) - start;
		far = pieces > 0u ? along_ray(offset) : length(shortest(offset));
		far = pieces > 0u || radius < 0.0 || far < radius ? far : -1.0;
		vec3 nearest = uintBitsToFloat(bits) - whole_turns(offset);
		far = nearest == clamp(nearest, low, high) ? far : -1.0;
	}
	distances[agent] = far >= 0.0 ? floatBitsToUint(far) & 0x7FFFFFFFu : NO_MATCH;
	if (MODE == MEASURE_FOR_SORT) {
		indices[agent] = agent;
		if (far >= 0.0) {
			atomicAdd(result[0], 1u);
		}
	}
}

void main() {
	uint i = gl_GlobalInvocationID.x;
	if (MODE != COLLECT && i < live_count(capacity)) {
		measure(i);
	} else if (MODE == COLLECT && i < min(result[0], most)) {
		store_row(i, column, indices[i], distances[i]);
	}
}
