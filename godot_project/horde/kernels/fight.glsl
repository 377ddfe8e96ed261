#[compute]
#version 450

// Each enemy takes the hits of the bullets that touch it, and bites the player if it can.

#include "horde.glslinc"
#include "res://addons/compute_nodes/include/append.glslinc"
#include "res://addons/compute_nodes/include/grid.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict buffer Enemies { Enemy enemies[]; };
layout(binding = 1) restrict buffer Bullets { Bullet bullets[]; };
layout(binding = 2) restrict writeonly buffer Surviving { bool surviving[]; };
layout(binding = 3) restrict writeonly buffer TheBoss { Boss boss[]; };
layout(binding = 4, r8) restrict writeonly uniform image2D stains;
APPEND_BUFFER(5, Event, kills);
APPEND_BUFFER(7, Event, bites);

layout(push_constant) uniform Parameters {
	vec2 player;
	float radius;
	uint frame;
};

const float KNOCK_BACK = 9.0;
const uint STEPS_BETWEEN_BITES = 20u;

void stain(vec2 place, float size) {
	vec2 scale = vec2(imageSize(stains)) / WORLD;
	ivec2 middle = ivec2(place * scale);
	int reach = int(size * scale.x);
	for (int y = -reach; y <= reach; y++) {
		for (int x = -reach; x <= reach; x++) {
			if (x * x + y * y <= reach * reach) {
				imageStore(stains, clamp(middle + ivec2(x, y), ivec2(0), imageSize(stains) - 1), vec4(1));
			}
		}
	}
}

void main() {
	uint me = gl_GlobalInvocationID.x;
	Enemy enemy = enemies[me];
	float size = is_boss(enemy) ? BOSS_RADIUS : radius;
	GRID_FOR_NEIGHBORS_WITHIN(enemy.position, size + BULLET_RADIUS, n) {
		atomicAdd(bullets[n.index].pierce, is_boss(enemy) ? -1000 : -1);
		enemy.health -= 1;
		enemy.pain = 1.0;
		enemy.velocity += at_most(bullets[n.index].velocity, is_boss(enemy) ? 4.0 : KNOCK_BACK * radius);
	}
	if (enemy.health <= 0) {
		APPEND(kills, Event(enemy.position, enemy.id));
		stain(enemy.position, size);
	} else if (distance(enemy.position, player) < PLAYER_RADIUS + size * 1.5 && (frame + uint(enemy.id)) % STEPS_BETWEEN_BITES == 0u) {
		APPEND(bites, Event(enemy.position, enemy.id));
	}
	if (is_boss(enemy)) {
		boss[0] = Boss(enemy.position, enemy.health);
	}
	enemies[me] = enemy;
	surviving[me] = enemy.health > 0;
}
