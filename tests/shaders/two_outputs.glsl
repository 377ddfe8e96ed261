#[compute]
#version 450

layout(local_size_x = 4) in;

layout(set = 0, binding = 0, std430) writeonly buffer Left { uint left[]; };
layout(set = 0, binding = 1, std430) writeonly buffer Right { uint right[]; };
layout(set = 0, binding = 2, std430) buffer Unused { uint unused[]; };

void main() {
	left[gl_GlobalInvocationID.x] = 1u;
	right[gl_GlobalInvocationID.x] = 2u;
}
