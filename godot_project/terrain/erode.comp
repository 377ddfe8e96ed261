#version 450

// Cuts gullies that run down each slope, and smaller ones down the sides of those. The result depends
// only on the place, so chunks meet with no simulation across their edges.

#include "res://addons/compute_nodes/include/random.glslinc"
#include "square.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

// Afterwards its green is -1 in a gully and 1 on a crest.
layout(binding = 0, rgba32f) restrict uniform image2D land;

// The members are named as the properties of a FastNoiseLite, so one of those sets them.
struct Gullies {
	int seed;
	float frequency;
	int fractal_octaves;
	float fractal_gain;
};

layout(binding = 1) uniform Layers {
	Gullies gullies;
};

layout(push_constant) uniform Chunk {
	vec3 square;
	/// How deep the gullies are for their width.
	/// @range(0, 0.3) @default(0.11)
	float depth;
};

const float TAU = 6.2831853;

// Waves along `across`, blended between scattered points: their value, and their slope.
vec2 waves(vec2 at, vec2 across, int seed) {
	vec3 sum = vec3(0);
	for (int index = 0; index < 9; index++) {
		ivec2 cell = ivec2(floor(at)) + ivec2(index % 3, index / 3) - 1;
		uint hash = random_hash(uint(cell.x * 73856093 + cell.y * 19349663 + seed));
		vec2 offset = at - vec2(cell) - 0.25 - vec2(hash & 0xFFFFu, hash >> 16) / 131072.0;
		float weight = max(1.0 - dot(offset, offset) / 1.5625, 0.0);
		float phase = dot(offset, across) * TAU;
		sum += weight * weight * weight * vec3(cos(phase), -sin(phase), 1.0);
	}
	return sum.xy / sum.z;
}

void main() {
	ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
	vec2 place = place_of(square, texel);
	vec4 before = imageLoad(land, texel);
	float height = before.r;
	vec2 slope = before.gb;
	float frequency = gullies.frequency;
	float cut = depth / frequency * smoothstep(0.02, 0.55, length(slope)) * smoothstep(0.0, 40.0, height);
	float crest = 0.0;
	for (int octave = 0; octave < gullies.fractal_octaves; octave++) {
		// A gully that is narrower than a few samples would only flicker.
		float shown = smoothstep(1.5, 3.0, float(CELLS) / (frequency * square.z));
		if (shown == 0.0) {
			break;
		}
		vec2 across = vec2(slope.y, -slope.x) / max(length(slope), 0.2);
		vec2 wave = waves(place * frequency, across, gullies.seed + octave) * cut * shown;
		height += wave.x;
		slope += wave.y * across * frequency * TAU;
		crest += wave.x * frequency;
		cut *= gullies.fractal_gain;
		frequency *= 2.0;
	}
	imageStore(land, texel, vec4(height, crest * 4.0, 0.0, before.a));
}
