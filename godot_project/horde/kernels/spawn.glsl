#[compute]
#version 450

// New enemies dig their way out of open ground, away from the player.

#include "horde.glslinc"
#include "res://addons/compute_nodes/include/append.glslinc"
#include "res://addons/compute_nodes/include/flow.glslinc"
#include "res://addons/compute_nodes/include/random.glslinc"

layout(local_size_x = 64) in;

APPEND_BUFFER(0, Enemy, enemies);

layout(push_constant) uniform Parameters {
	int first_id;
	int amount;
	int wave;
	float radius;
};

const float SAFE_DISTANCE = 620.0;

void main() {
	if (int(gl_GlobalInvocationID.x) >= amount) {
		return;
	}
	int id = first_id + int(gl_GlobalInvocationID.x);
	Random random = random_seed(uint(id));
	vec2 place;
	for (int attempt = 0; attempt < 64; attempt++) {
		place = random_vec2(random) * WORLD;
		if (wall_distance(place) > radius && flow_distance(place) > SAFE_DISTANCE) {
			break;
		}
	}
	int health = 2 + int(random_below(random, uint(1 + wave)));
	APPEND(enemies, Enemy(place, vec2(0), random_direction_2d(random), id, health, 0.0, 0.0, 0.0));
}
