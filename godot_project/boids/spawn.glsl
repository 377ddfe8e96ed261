#[compute]
#version 450

// Scatters the boids. It runs again only when the count or the seed changes.

#include "boid.glslinc"
#include "res://addons/compute_nodes/include/random.glslinc"

layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) restrict writeonly buffer Boids {
	Boid boids[];
};

layout(push_constant) uniform Parameters {
	vec2 world;
	uint seed;
};

void main() {
	uint me = gl_GlobalInvocationID.x;
	Random random = random_seed(uvec2(me, seed));
	vec2 position = random_vec2(random) * world;
	boids[me] = Boid(position, random_direction_2d(random) * 60.0);
}
