#[compute]
#version 450

// The ports of the flow field's solver. A search for shortest ways is one long chain of decisions,
// so it always runs on the CPU, as `rust/cpu/src/native/flow.rs`. This body only says what it uses.

layout(local_size_x = 1) in;

layout(set = 0, binding = 0, std430) restrict readonly buffer Frame {
	uint frame[];
};

layout(set = 0, binding = 1, std430) restrict readonly buffer Walls {
	uint walls[];
};

layout(set = 0, binding = 2, std430) restrict writeonly buffer Ways {
	uint ways[];
};

layout(set = 0, binding = 3, std430) restrict writeonly buffer Nearest {
	uint nearest[];
};

layout(push_constant) uniform Pass {
	uint goal_count;
};

void main() {
	ways[0] = frame[goal_count];
	nearest[0] = walls[0];
}
