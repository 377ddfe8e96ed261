#[compute]
#version 450

// Adds to a live count, and moves what is past the capacity to the tally of dropped elements.

layout(local_size_x = 1) in;

layout(set = 0, binding = 0, std430) restrict buffer Counter {
	uint counter[];
};

layout(set = 0, binding = 1, std430) restrict buffer Tally {
	uint tally[];
};

layout(push_constant) uniform Pass {
	uint capacity;
	uint added;
};

void main() {
	uint before = counter[0];
	uint kept = min(min(before, capacity) + added, capacity);
	tally[0] += before + added - kept;
	counter[0] = kept;
}
