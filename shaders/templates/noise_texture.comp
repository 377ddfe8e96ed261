#version 450

// Drifting clouds. This runs once for each texel.

#include "res://addons/compute_nodes/include/noise.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

// It finds the ComputeTexture named Sky.
layout(binding = 0, rgba8) restrict writeonly uniform image2D sky;

layout(push_constant) uniform Parameters {
	/// @color @default(0.25, 0.5, 0.9)
	vec3 sky_color;
	/// How much of the sky the clouds cover.
	/// @range(0, 1) @default(0.4)
	float cover;
	/// Texels a second.
	/// @default(30, 0)
	vec2 wind;
	float time;
};

void main() {
	ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
	float cloud = noise_2d(noise_defaults(), vec2(texel) - wind * time) + cover;
	imageStore(sky, texel, vec4(mix(sky_color, vec3(1.0), clamp(cloud, 0.0, 1.0)), 1.0));
}
