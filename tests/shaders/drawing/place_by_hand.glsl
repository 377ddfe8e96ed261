#[compute]
#version 450

layout(local_size_x = 64) in;

struct Instance {
	vec4 rows[2];
};

layout(set = 0, binding = 0, std430) restrict writeonly buffer Instances {
	Instance instances[];
};

void main() {
	instances[gl_GlobalInvocationID.x].rows[0] = vec4(1, 0, 0, 32);
	instances[gl_GlobalInvocationID.x].rows[1] = vec4(0, 1, 0, 32);
}
