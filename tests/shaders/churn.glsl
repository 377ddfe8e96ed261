#[compute]
#version 450

// Slow on purpose. It adds to its output, so a workgroup that ran twice shows.
layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) buffer Hashes {
	uint hashes[];
};

layout(push_constant) uniform Parameters {
	uint rounds;
};

void main() {
	uint state = gl_GlobalInvocationID.x + gl_WorkGroupID.x + gl_NumWorkGroups.x;
	for (uint i = 0u; i < rounds; i++) {
		state = state * 1664525u + 1013904223u;
		state ^= state >> 15;
	}
	hashes[gl_GlobalInvocationID.x] += state | 1u;
}
