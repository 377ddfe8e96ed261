#[compute]
#version 450

layout(local_size_x = 64) in;
layout(set = 0, binding = 0, std430) buffer Numbers { float data[]; } numbers;

void main() {
	while (numbers.data[gl_GlobalInvocationID.x] >= 0.0) {
		numbers.data[gl_GlobalInvocationID.x] += 1.0;
	}
}
