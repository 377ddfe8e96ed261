#[compute]
#version 450

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WIDTH = 4;

layout(set = 0, binding = 0, std430) writeonly buffer Groups {
	uint groups[];
};

void main() {
	groups[gl_GlobalInvocationID.x] = gl_WorkGroupID.x * 100u + WIDTH;
}
