#version 450

// Clouds that tile. This runs once for each texel of the Sprite's texture.

#include "res://addons/compute_nodes/include/noise.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

// The image that the shader stores to is the texture.
layout(binding = 0, rgba8) restrict writeonly uniform image2D picture;

// It takes a Gradient, from the clear sky to the thickest cloud.
layout(binding = 1) uniform sampler2D colors;

layout(binding = 2) uniform Parameters {
	/// The shapes of the clouds.
	Noise clouds;
	/// How much of the sky the clouds cover.
	/// @range(0, 1) @default(0.4)
	float cover;
};

void main() {
	ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
	Noise tiling = clouds;
	tiling.period = vec3(imageSize(picture), 0);
	float thickness = noise_2d(tiling, vec2(texel)) + cover;
	imageStore(picture, texel, texture(colors, vec2(thickness)));
}
