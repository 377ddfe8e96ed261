#[compute]
#version 450

// Moves each walker along the field for some steps, and says what it finds there.
#include "res://addons/compute_nodes/include/flow.glslinc"

layout(local_size_x = 64) in;

struct Walker {
	vec2 place;
	vec2 direction;
	vec2 normal;
	float way;
	float wall;
};

layout(set = 0, binding = 0, std430) restrict buffer Walkers {
	Walker walkers[];
};

layout(push_constant) uniform Parameters {
	int steps;
	float stride;
};

void main() {
	vec2 place = walkers[gl_GlobalInvocationID.x].place;
	for (int step = 0; step < steps; step++) {
		place += flow_direction(place) * stride;
	}
	walkers[gl_GlobalInvocationID.x] = Walker(
		place, flow_direction(place), wall_normal(place), flow_distance(place), wall_distance(place));
}
