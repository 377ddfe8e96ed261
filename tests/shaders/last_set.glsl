#[compute]
#version 450

// The rewrite finds no place for its own data beside a shader that uses only this set.
layout(local_size_x = 4) in;

layout(set = 4, binding = 0, std430) buffer Numbers {
	float data[];
};

void main() {
	data[gl_GlobalInvocationID.x] *= 2.0;
}
