#[compute]
#version 450

#include "res://addons/compute_nodes/include/grid.glslinc"

layout(local_size_x = 64) in;

struct Agent {
	float energy;
	vec2 position;
};

layout(set = 0, binding = 0, std430) readonly buffer Agents {
	Agent agents[];
};

layout(set = 0, binding = 1, std430) writeonly buffer Counts {
	int counts[];
};

void main() {
	uint me = grid_agent(gl_GlobalInvocationID.x);
	int count = 0;
	GRID_FOR_NEIGHBORS(agents[me].position, n) count++;
	counts[me] = count;
}
