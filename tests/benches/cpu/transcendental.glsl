#[compute]
#version 450

layout(local_size_x = 64) in;
layout(set = 0, binding = 0, std430) restrict readonly buffer Source { float source[]; };
layout(set = 0, binding = 1, std430) restrict writeonly buffer Results { float results[]; };

void main() {
	uint i = gl_GlobalInvocationID.x;
	float x = source[i];
	float sum = 0.0;
	for (int n = 0; n < 32; n++) {
		float t = x + float(n) * 0.1;
		sum += sin(t) * exp(-t) + log(t + 1.0) * cos(t * 3.0) + sqrt(t);
	}
	results[i] = sum;
}
