#[compute]
#version 450

layout(local_size_x = 64) in;
layout(set = 0, binding = 1, std430) restrict writeonly buffer Results { float results[]; };

void main() {
	uint i = gl_GlobalInvocationID.x;
	uint n = i + 1u;
	uint steps = 0u;
	while (n != 1u && steps < 1000u) {
		if ((n & 1u) == 0u) {
			n >>= 1;
		} else {
			n = 3u * n + 1u;
		}
		steps++;
	}
	results[i] = float(steps);
}
