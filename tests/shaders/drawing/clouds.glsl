#[compute]
#version 450

#include "res://addons/compute_nodes/include/noise.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0, rgba8) writeonly uniform image2D picture;
layout(binding = 1) uniform sampler2D colors;
layout(binding = 2) uniform Layers {
	Noise clouds;
	float lift;
};

void main() {
	ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
	float value = noise_2d(clouds, vec2(texel)) * 0.5 + 0.5 + lift;
	imageStore(picture, texel, textureLod(colors, vec2(value), 0.0));
}
