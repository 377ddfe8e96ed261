#[compute]
#version 450

layout(local_size_x = 64) in;
layout(set = 0, binding = 0, std430) buffer Numbers { float data[]; } numbers;
layout(push_constant) uniform Parameters { uint reach; };

void main() {
	uint i = gl_GlobalInvocationID.x;
	numbers.data[i] = numbers.data[i + reach];
}
