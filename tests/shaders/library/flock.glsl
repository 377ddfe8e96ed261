#[compute]
#version 450

// One step of a flock in a wrapped world, with the same rules by grid and by all pairs.

#include "res://addons/compute_nodes/include/grid.glslinc"

layout(local_size_x = 64) in;

layout(constant_id = 0) const bool all_pairs = false;
layout(constant_id = 1) const bool in_cell_order = true;

struct Boid {
	vec2 position;
	vec2 velocity;
};

layout(set = 0, binding = 0, std430) restrict readonly buffer Boids {
	Boid boids[];
};

layout(set = 0, binding = 1, std430) restrict writeonly buffer Moved {
	Boid moved[];
};

layout(push_constant) uniform Parameters {
	vec2 world;
	float radius;
};

vec2 center = vec2(0);
vec2 heading = vec2(0);
vec2 away = vec2(0);
float count = 0.0;

void meet(uint other, vec2 offset) {
	center += offset;
	heading += boids[other].velocity;
	away -= offset * max(0.0, 1.0 - dot(offset, offset) / 256.0);
	count += 1.0;
}

void main() {
	uint me = all_pairs || !in_cell_order ? gl_GlobalInvocationID.x : grid_agent(gl_GlobalInvocationID.x);
	Boid boid = boids[me];
	if (all_pairs) {
		vec2 inverse_world = 1.0 / world;
		for (uint other = 0u; other < boids.length(); other++) {
			vec2 offset = boids[other].position - boid.position;
			offset -= world * roundEven(offset * inverse_world);
			if (dot(offset, offset) < radius * radius) {
				meet(other, offset);
			}
		}
	} else {
		GRID_FOR_NEIGHBORS(boid.position, n) {
			meet(n.index, n.offset.xy);
		}
	}
	boid.velocity += 0.05 * (center / count + heading / count - boid.velocity + away);
	moved[me] = Boid(mod(boid.position + boid.velocity / 60.0, world), boid.velocity);
}
