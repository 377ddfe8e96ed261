#[compute]
#version 450

// Enemies follow the flow field to the player. One that has another just ahead of it waits, as a
// car does. Pushing apart alone would not do, since the weight of a crowd presses its front together.

#include "horde.glslinc"
#include "res://addons/compute_nodes/include/flow.glslinc"
#include "res://addons/compute_nodes/include/grid.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict readonly buffer EnemiesPrevious { Enemy enemies_previous[]; };
layout(binding = 1) restrict writeonly buffer Enemies { Enemy enemies[]; };
layout(binding = 2) restrict readonly buffer TheBoss { Boss boss[]; };

layout(push_constant) uniform Parameters {
	vec2 player;
	float radius;
	float delta;
};

// In body radii a second.
const float SPEED = 12.0;
const float BOSS_SPEED = 55.0;

// What moves a body out of a circle whose middle is at this offset.
vec2 push_from(vec2 offset, float reach) {
	float apart = max(length(offset), 1e-4);
	return -offset / apart * max(reach - apart, 0.0);
}

void main() {
	uint me = grid_agent(gl_GlobalInvocationID.x);
	Enemy enemy = enemies_previous[me];
	float size = is_boss(enemy) ? BOSS_RADIUS : radius;
	vec2 way = flow_direction(enemy.position);
	float weave = is_boss(enemy) ? 0.0 : sin(enemy.age * 2.3 + float(enemy.id % 64)) * 0.4;
	way = way * cos(weave) + vec2(-way.y, way.x) * sin(weave);

	vec2 push = push_from(player - enemy.position, size + PLAYER_RADIUS);
	float speed = BOSS_SPEED;
	if (!is_boss(enemy)) {
		float room = 1.0;
		vec2 crowding = vec2(0);
		GRID_FOR_NEIGHBORS(enemy.position, n) {
			// Two at the very same place part by their order.
			vec2 offset = n.offset.xy + vec2(float(n.index > me) - float(n.index < me), 0) * 0.01;
			float apart = max(length(offset), 1e-4);
			float is_ahead = smoothstep(0.1, 0.6, dot(offset, way) / apart);
			room = min(room, 1.0 - is_ahead * (1.0 - smoothstep(1.7 * radius, grid_radius(), apart)));
			crowding += push_from(offset, 2.0 * radius) * 0.4;
		}
		if (boss[0].health > 0) {
			push += push_from(boss[0].position - enemy.position, radius + BOSS_RADIUS);
		}
		push += at_most(crowding, radius);
		speed = SPEED * radius * room * (0.8 + float(enemy.id % 5) * 0.1);
	}

	enemy.velocity = mix(enemy.velocity, way * speed * min(enemy.age, 1.0), 0.45);
	// No step is long enough to pass through a wall.
	enemy.position += at_most(enemy.velocity * delta + push, 20.0);
	// A corner has two walls.
	for (int wall = 0; wall < 2; wall++) {
		enemy.position += wall_normal(enemy.position) * max(size - wall_distance(enemy.position), 0.0);
	}
	vec2 facing = mix(enemy.facing, way, 0.2);
	enemy.facing = length(facing) > 0.01 ? normalize(facing) : way;
	enemy.stride += (length(enemy.velocity) / size + 2.0) * delta;
	enemy.age += delta;
	enemy.pain *= 0.7;
	enemies[me] = enemy;
}
