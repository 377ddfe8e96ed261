#[compute]
#version 450

layout(local_size_x = 4) in;

layout(set = 0, binding = 0, std430) writeonly buffer Next { uint next[]; };
layout(set = 0, binding = 1, std430) readonly buffer Last { uint last[]; };
layout(set = 0, binding = 2, std430) readonly buffer Earlier { uint earlier[]; };

void main() {
	uint i = gl_GlobalInvocationID.x;
	next[i] = last[i] + earlier[i];
}
