#[compute]
#version 450

layout(local_size_x = 64) in;
layout(set = 0, binding = 0, std430) restrict readonly buffer Source { float source[]; };
layout(set = 0, binding = 1, std430) restrict writeonly buffer Results { float results[]; };

void main() {
	uint i = gl_GlobalInvocationID.x;
	results[i] = source[i] * 2.0 + 1.0;
}
