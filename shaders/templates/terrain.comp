#version 450

// Hills and mountains. This runs once for each sample of the ground's height, and a ComputeMesh makes
// a mesh and a collision shape of those.

#include "res://addons/compute_nodes/include/noise.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

// It finds the ComputeTexture named Heights.
layout(binding = 0, r32f) restrict writeonly uniform image2D heights;

// Each of these is a FastNoiseLite in the inspector.
layout(binding = 1) uniform Layers {
	/// The lie of the land.
	Noise hills;
	/// The shape of the mountains.
	Noise ridges;
};

// A Curve: how high the mountains are, from the lowest land to the highest.
layout(binding = 2) uniform sampler2D profile;

layout(push_constant) uniform Parameters {
	/// How far the land rises.
	/// @range(0, 8) @default(1.2)
	float relief;
};

void main() {
	ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
	float land = noise_2d(hills, vec2(texel)) * 0.5 + 0.5;
	float peaks = noise_2d(ridges, vec2(texel)) * 0.5 + 0.5;
	float height = land * 0.4 + texture(profile, vec2(land)).r * peaks;
	imageStore(heights, texel, vec4(height * relief));
}
