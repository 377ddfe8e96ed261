#[compute]
#version 450

layout(local_size_x = 64) in;
layout(set = 0, binding = 0, std430) buffer Numbers { float data[]; } numbers;

void main() {
	uint i = gl_GlobalInvocationID.x;
	float x = float(i);
	for (uint n = 0u; n < i % 97u; n++) {
		x = sin(x) * 3.0 + 0.25;
	}
	numbers.data[i] = x;
}
