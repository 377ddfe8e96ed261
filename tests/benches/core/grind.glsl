#[compute]
#version 450

layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) restrict buffer Values {
	float values[];
};

layout(push_constant) uniform Parameters {
	uint rounds;
};

void main() {
	float x = float(gl_GlobalInvocationID.x) * 0.001;
	for (uint i = 0; i < rounds; i++) {
		x = sin(x) * 0.9 + 0.3;
	}
	values[gl_GlobalInvocationID.x] = x;
}
