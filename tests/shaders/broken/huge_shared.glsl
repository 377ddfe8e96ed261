#[compute]
#version 450

layout(local_size_x = 4) in;

layout(set = 0, binding = 0, std430) buffer Numbers { float data[]; };

shared float scratch[1000000];

void main() {
	scratch[gl_LocalInvocationIndex] = 1.0;
	barrier();
	data[0] = scratch[1];
}
