#version 450

// Hills with overhangs. This runs once for each sample of a block of ground. Below zero is rock, and
// a ComputeIsosurface makes a mesh of where that ends.

#include "res://addons/compute_nodes/include/noise.glslinc"

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;

// It finds the ComputeTexture named Density.
layout(binding = 0, r32f) restrict writeonly uniform image3D density;

layout(push_constant) uniform Parameters {
	/// The mean height of the ground, in samples.
	/// @range(0, 64) @default(20)
	float level;
	/// How far the hills rise and fall.
	/// @range(0, 64) @default(24)
	float relief;
	/// Higher values make smaller hills.
	/// @range(0.001, 0.1) @default(0.025)
	float frequency;
	int seed;
};

void main() {
	ivec3 place = ivec3(gl_GlobalInvocationID);
	Noise noise = noise_defaults();
	noise.seed = seed;
	noise.frequency = frequency;
	float height = level + relief * noise_3d(noise, vec3(place));
	imageStore(density, place, vec4(float(place.y) - height));
}
