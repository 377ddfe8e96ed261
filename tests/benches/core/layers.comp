#version 450

// The heights of plain_ground.gd.

#include "res://addons/compute_nodes/include/noise.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) restrict writeonly buffer Heights {
	float heights[];
};

layout(binding = 1) uniform Layers {
	Noise continents;
	Noise ridges;
	Noise hills;
	Noise rocks;
};

layout(push_constant) uniform Chunk {
	vec2 corner;
};

void main() {
	uvec2 at = gl_GlobalInvocationID.xy;
	vec2 place = corner + vec2(at) - 1.0;
	float land = noise_2d(continents, place);
	heights[at.x + at.y * 131u] = land * 60.0 + max(land, 0.0) * noise_2d(ridges, place) * 90.0
			+ noise_2d(hills, place) * 8.0 + noise_2d(rocks, place);
}
