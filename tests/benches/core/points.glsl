#[compute]
#version 450

layout(local_size_x = 64) in;

struct Particle {
	vec3 position;
	float mass;
	vec3 velocity;
};

layout(set = 0, binding = 0, std430) restrict buffer Points {
	vec3 points[];
};

layout(set = 0, binding = 1, std430) restrict buffer Particles {
	Particle particles[];
};

void main() {
	points[gl_GlobalInvocationID.x] = particles[gl_GlobalInvocationID.x].position;
}
