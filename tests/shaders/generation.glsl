#[compute]
#version 450

// An agent is its age. It has a child at ages 1 and 2, and dies at age 3.
layout(local_size_x = 8) in;

layout(set = 0, binding = 0, std430) readonly buffer Parents { uint parents[]; };
layout(set = 0, binding = 1, std430) writeonly buffer Survivors { uint survivors[]; };
layout(set = 0, binding = 2, std430) buffer Alive { uint alive; };

void keep(uint age) {
	uint slot = atomicAdd(alive, 1u);
	if (slot < survivors.length()) {
		survivors[slot] = age;
	}
}

void main() {
	uint age = parents[gl_GlobalInvocationID.x] + 1u;
	if (age < 3u) {
		keep(age);
		keep(0u);
	}
}
