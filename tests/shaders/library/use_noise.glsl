#[compute]
#version 450

#include "res://addons/compute_nodes/include/noise.glslinc"

layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) writeonly buffer Values {
	vec2 values[];
};

void main() {
	uint i = gl_GlobalInvocationID.x;
	Noise noise = noise_defaults();
	values[i].x = noise_2d(noise, vec2(i, -3) * 7.0);
	noise.noise_type = NOISE_CELLULAR;
	noise.fractal_octaves = 2;
	values[i].y = noise_3d(noise, vec3(i, -3, 5) * 7.0);
}
