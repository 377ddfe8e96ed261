#[compute]
#version 450

// Counts invocations and records the extremes of the built-ins, with no store that can go astray.
layout(local_size_x = 4, local_size_y = 2, local_size_z = 2) in;

layout(set = 0, binding = 0, std430) buffer Census {
	uvec3 last_id;
	uint invocations;
	uvec3 last_group;
	uint mismatches;
	uvec3 groups;
} census;

bool ids_agree() {
	return gl_GlobalInvocationID == gl_WorkGroupID * gl_WorkGroupSize + gl_LocalInvocationID;
}

void main() {
	atomicAdd(census.invocations, 1u);
	if (!ids_agree()) {
		atomicAdd(census.mismatches, 1u);
	}
	for (int axis = 0; axis < 3; axis++) {
		atomicMax(census.last_id[axis], gl_GlobalInvocationID[axis]);
		atomicMax(census.last_group[axis], gl_WorkGroupID[axis]);
		atomicMax(census.groups[axis], gl_NumWorkGroups[axis]);
	}
}
