#[compute]
#version 450

layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) restrict buffer Totals {
	uint totals[];
};

layout(push_constant) uniform Parameters {
	uint amount;
	uint count;
};

void main() {
	if (gl_GlobalInvocationID.x < count) {
		totals[gl_GlobalInvocationID.x] += amount;
	}
}
