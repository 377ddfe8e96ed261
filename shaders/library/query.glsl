#[compute]
#version 450

// Measures each agent against a point or a ray, and after a sort collects the nearest.

#include "tile.glslinc"

#define MEASURE 0u
#define COLLECT 1u
layout(constant_id = 0) const uint MODE = MEASURE;

// It sorts after the bits of every distance.
#define NO_MATCH 0xFFFFFFFFu

layout(set = 0, binding = 1, std430) restrict readonly buffer Agents {
	uint agents[];
};

layout(set = 0, binding = 2, std430) restrict buffer Distances {
	uint distances[];
};

layout(set = 0, binding = 3, std430) restrict buffer Indices {
	uint indices[];
};

// The number of matches, and then for each of the nearest its index, its distance and itself.
layout(set = 0, binding = 4, std430) restrict buffer Result {
	uint result[];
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
	// The positions, or for COLLECT the whole agents.
	uvec2 column;
	uint dimensions;
	uint capacity;
	uint most;
};

vec3 shortest(vec3 offset) {
	bvec3 wraps = greaterThan(period, vec3(0));
	return offset - period * roundEven(mix(vec3(0), offset / mix(vec3(1), period, wraps), wraps));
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
	if (all(lessThan(bits & 0x7FFFFFFFu, uvec3(0x7F800000u)))) {
		vec3 offset = uintBitsToFloat(bits) - start;
		far = pieces > 0u ? along_ray(offset) : length(shortest(offset));
		far = pieces > 0u || radius < 0.0 || far < radius ? far : -1.0;
	}
	distances[agent] = far >= 0.0 ? floatBitsToUint(far) & 0x7FFFFFFFu : NO_MATCH;
	indices[agent] = agent;
	if (far >= 0.0) {
		atomicAdd(result[0], 1u);
	}
}

void collect(uint place) {
	uint row = 1u + place * (2u + column.y);
	result[row] = indices[place];
	result[row + 1u] = distances[place];
	for (uint word = 0u; word < column.y; word++) {
		result[row + 2u + word] = agents[word_of(column, indices[place]) + word];
	}
}

void main() {
	uint i = gl_GlobalInvocationID.x;
	if (MODE == MEASURE && i < live_count(capacity)) {
		measure(i);
	} else if (MODE == COLLECT && i < min(result[0], most)) {
		collect(i);
	}
}
