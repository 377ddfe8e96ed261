#[compute]
#version 450

layout(local_size_x = 8) in;

layout(set = 0, binding = 0, std430) readonly buffer Values {
	uint values[];
};

layout(set = 0, binding = 1, std430) buffer Summary {
	uint total;
	uint visits;
	uint known_length;
} summary;

void main() {
	atomicAdd(summary.total, values[gl_GlobalInvocationID.x]);
	atomicAdd(summary.visits, 1u);
	atomicMax(summary.known_length, uint(values.length()));
}
