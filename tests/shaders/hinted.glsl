#[compute]
#version 450

layout(local_size_x = 1) in;

layout(set = 0, binding = 0, std430) restrict buffer Numbers {
	float numbers[];
};

layout(push_constant) uniform Parameters {
	/// @default(2.5)
	float amount;
};

void main() {
	numbers[gl_GlobalInvocationID.x] += amount;
}
