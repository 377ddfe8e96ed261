#[compute]
#version 450

layout(local_size_x = 8) in;

layout(set = 0, binding = 0, std430) readonly buffer Values {
	uint values[];
};

layout(set = 0, binding = 1, std430) writeonly buffer Sums {
	uint sums[];
};

shared uint partial[8];

// Invocations past the end add 100, which shows that they reached the barrier.
void main() {
	uint i = gl_GlobalInvocationID.x;
	partial[gl_LocalInvocationIndex] = i < values.length() ? values[i] : 100u;
	barrier();
	if (gl_LocalInvocationIndex == 0u) {
		uint sum = 0u;
		for (int j = 0; j < 8; j++) {
			sum += partial[j];
		}
		sums[gl_WorkGroupID.x] = sum;
	}
}
