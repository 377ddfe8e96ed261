#version 450

// Tries a tuft of grass in each cell of a square round the walker. It grows where no hole is.

#include "ground.glslinc"
#include "res://addons/compute_nodes/include/append.glslinc"
#include "res://addons/compute_nodes/include/random.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

// Its place and its size.
APPEND_BUFFER(1, vec4, tufts);

layout(push_constant) uniform Parameters {
	vec3 eye;
};

const int SIDE = 160;
const float CELL = 0.4;

void main() {
	ivec2 cell = ivec2(floor(eye.xz / CELL)) + ivec2(gl_GlobalInvocationID.xy) - SIDE / 2;
	Random random = random_seed(uint(cell.x * 7919 + cell.y));
	vec2 flat_place = (vec2(cell) + random_vec2(random)) * CELL;
	vec3 place = vec3(flat_place.x, height_at(flat_place) - 0.05, flat_place.y);
	float size = 0.6 + noise_perlin(6, flat_place / 4.0) * 0.9;
	if (size > 0.35 && hollow_at(place) < -0.7) {
		APPEND(tufts, vec4(place, size));
	}
}
