#[compute]
#version 450

// Each workgroup sums its 256 values.
layout(local_size_x = 256) in;
layout(set = 0, binding = 0, std430) restrict readonly buffer Source { float source[]; };
layout(set = 0, binding = 1, std430) restrict writeonly buffer Results { float results[]; };

shared float sums[256];

void main() {
	uint i = gl_LocalInvocationIndex;
	sums[i] = source[gl_GlobalInvocationID.x];
	barrier();
	for (uint reach = 128u; reach > 0u; reach >>= 1) {
		if (i < reach) {
			sums[i] += sums[i + reach];
		}
		barrier();
	}
	if (i == 0u) {
		results[gl_WorkGroupID.x] = sums[0];
	}
}
