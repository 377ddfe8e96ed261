#version 450

// Noise that tiles: clouds in red, and two finer grains in green and blue.

#include "res://addons/compute_nodes/include/noise.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0, rgba8) restrict writeonly uniform image2D picture;

layout(binding = 1) uniform Layers {
	Noise billows;
	Noise grain;
};

float tiled(Noise noise, vec2 at) {
	noise.period = vec3(imageSize(picture), 0);
	return noise_2d(noise, at) * 0.6 + 0.5;
}

void main() {
	vec2 at = vec2(gl_GlobalInvocationID.xy);
	imageStore(picture, ivec2(at), vec4(tiled(billows, at), tiled(grain, at), tiled(grain, at.yx), 1));
}
