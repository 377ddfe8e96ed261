#[compute]
#version 450

layout(local_size_x = 32) in;

layout(set = 0, binding = 0, std430) readonly buffer Source {
	uint data[];
} source;

layout(set = 0, binding = 1, std430) writeonly buffer Target {
	uint data[];
} target;

void main() {
	target.data[gl_GlobalInvocationID.x] = source.data[gl_GlobalInvocationID.x];
}
