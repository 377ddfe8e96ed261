#version 450

// The land before erosion, from layers that are edited in the inspector.

#include "res://addons/compute_nodes/include/noise.glslinc"
#include "square.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

// The height, its slope along x and z, and how wet the climate is.
layout(binding = 0, rgba32f) restrict writeonly uniform image2D land;

layout(binding = 1) uniform Layers {
	/// Where the sea, the lowlands and the highlands are.
	Noise continents;
	/// The shape of the mountains.
	Noise ridges;
	/// Dry plains where it is low, and forests where it is high.
	Noise biomes;
};

/// The height in metres, from the deepest sea to the middle of a continent.
layout(binding = 2) uniform sampler2D profile;
/// The height of the ridges in metres, along the same way.
layout(binding = 3) uniform sampler2D relief;

layout(push_constant) uniform Chunk {
	vec3 square;
};

// Slopes are taken over this many metres at every level of detail, so that all erode alike.
const float REACH = 24.0;

float height_at(vec2 place) {
	vec2 inland = vec2(noise_2d(continents, place) * 0.5 + 0.5);
	float ridge = noise_2d(ridges, place) * 0.5 + 0.5;
	return texture(profile, inland).r + texture(relief, inland).r * ridge * ridge;
}

void main() {
	ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
	vec2 place = place_of(square, texel);
	// The corners of a triangle round the place, whose plane gives the height and the slope.
	vec3 plane = vec3(0);
	for (int corner = 0; corner < 3; corner++) {
		vec2 way = corner == 0 ? vec2(1, 0) : vec2(-0.5, corner == 1 ? 0.866 : -0.866);
		plane += height_at(place + way * REACH) * vec3(1.0 / 3.0, way / (1.5 * REACH));
	}
	imageStore(land, texel, vec4(plane, noise_2d(biomes, place) * 0.5 + 0.5));
}
