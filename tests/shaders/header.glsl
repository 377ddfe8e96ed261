#[compute]
#version 450

layout(local_size_x = 8) in;

struct Particle {
	vec3 position;
	uint id;
	vec2 velocity;
};

layout(set = 0, binding = 0, std430) buffer Swarm {
	uint visits;
	float gain;
	Particle particles[];
} swarm;

void main() {
	uint i = gl_GlobalInvocationID.x;
	swarm.particles[i].position.xy += swarm.particles[i].velocity * swarm.gain;
	swarm.particles[i].id += 1u;
	atomicAdd(swarm.visits, 1u);
}
