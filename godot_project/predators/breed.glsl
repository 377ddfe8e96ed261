#[compute]
#version 450

// A well-fed animal splits its energy with a child, which is added after the living. A population
// past the capacity does no harm, as every stage clamps it.

#include "animal.glslinc"
#include "res://addons/compute_nodes/include/random.glslinc"

layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) restrict buffer Animals {
	Animal animals[];
};

layout(set = 0, binding = 1, std430) restrict buffer Population {
	uint population;
};

layout(push_constant) uniform Parameters {
	uint frame;
};

// Now and then a child is of the other kind, so that neither dies out for good.
const float CHANGELINGS = 0.003;

void main() {
	uint me = gl_GlobalInvocationID.x;
	if (animals[me].energy < 1.0) {
		return;
	}
	Random random = random_seed(uvec2(me, frame));
	Animal child = animals[me];
	child.energy = random_range(random, 0.3, 0.5);
	child.position += random_direction_3d(random) * 0.3;
	child.is_predator ^= uint(random_float(random) < CHANGELINGS);
	animals[me].energy -= child.energy;
	uint slot = atomicAdd(population, 1u);
	if (slot < animals.length()) {
		animals[slot] = child;
	}
}
