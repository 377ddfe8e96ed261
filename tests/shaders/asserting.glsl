#[compute]
#version 450

#include "res://addons/compute_nodes/include/debug.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict buffer Data { float data[]; };

void main() {
	data[gl_GlobalInvocationID.x] *= 2.0;
	ASSERT(data[gl_GlobalInvocationID.x] >= 0.0);
}
