#[compute]
#version 450

// Archers loose their arrows in an arc that ends near the target.

#include "battle.glslinc"
#include "res://addons/compute_nodes/include/append.glslinc"
#include "res://addons/compute_nodes/include/random.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict readonly buffer Soldiers { Soldier soldiers[]; };
layout(binding = 1) uniform sampler2D heights;
APPEND_BUFFER(2, Arrow, arrows);

layout(push_constant) uniform Parameters {
	uint frame;
};

void main() {
	Soldier soldier = soldiers[gl_GlobalInvocationID.x];
	if (is_at_blow(soldier, SHOOT)) {
		Random random = random_seed(uvec2(soldier.id, frame));
		vec2 miss = random_direction_2d(random) * random_float(random) * length(soldier.aim) * 0.05;
		vec3 from = on_ground(heights, soldier.position + soldier.facing * 0.6) + vec3(0, 1.6, 0);
		vec3 to = on_ground(heights, soldier.position + soldier.aim + miss) + vec3(0, 1.0, 0);
		float seconds = 0.15 + distance(from, to) / 26.0;
		vec3 velocity = (to - from) / seconds + vec3(0, GRAVITY * seconds / 2.0, 0);
		APPEND(arrows, Arrow(from, soldier.army, velocity, 0.0));
	}
}
