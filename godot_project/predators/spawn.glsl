#[compute]
#version 450

// Stocks the tank.

#include "animal.glslinc"
#include "res://addons/compute_nodes/include/random.glslinc"

layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) restrict writeonly buffer Animals {
	Animal animals[];
};

layout(set = 0, binding = 1, std430) restrict writeonly buffer Population {
	uint population;
};

layout(push_constant) uniform Parameters {
	uint prey;
	uint predators;
};

void main() {
	uint me = gl_GlobalInvocationID.x;
	Random random = random_seed(me);
	vec3 position = (random_vec3(random) * 2.0 - 1.0) * TANK;
	float energy = random_range(random, 0.3, 0.9);
	if (me < animals.length()) {
		animals[me] = Animal(position, energy, random_direction_3d(random) * 8.0, uint(me < predators));
	}
	if (me == 0u) {
		population = prey + predators;
	}
}
