#[compute]
#version 450

// Ages particles and flags those that live on. The block has a header, which stages must skip.

layout(local_size_x = 64) in;

struct Particle {
	vec3 position;
	int life;
	float mass;
};

layout(set = 0, binding = 0, std430) buffer Particles {
	float gravity;
	Particle particles[];
};

layout(set = 0, binding = 1, std430) buffer Flags {
	bool flags[];
};

void main() {
	uint i = gl_GlobalInvocationID.x;
	flags[i] = --particles[i].life > 0;
}
