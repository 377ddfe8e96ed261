#[compute]
#version 450
#extension GL_EXT_shader_atomic_float : require

// Each soldier picks his action and moves: to his target, to his place in a formation, or along his
// group's layer of the flow field. He gives way to his neighbours, to boulders and to walls.

#include "battle.glslinc"
#include "res://addons/compute_nodes/include/flow.glslinc"
#include "res://addons/compute_nodes/include/grid.glslinc"

layout(local_size_x = 64) in;

const int BOULDERS = 5;

layout(binding = 0) restrict readonly buffer SoldiersPrevious { Soldier soldiers_previous[]; };
layout(binding = 1) restrict writeonly buffer Soldiers { Soldier soldiers[]; };
// The impulse that each boulder has been given since the script last took them.
layout(binding = 2) restrict buffer Shoves { vec2 shoves[]; };
layout(binding = 3) uniform sampler2D heights;
layout(binding = 4) uniform Boulders {
	// The middle, and the speed.
	vec4 boulders[BOULDERS];
};
GRID(5, crowd);

const float SPEED = 3.2;
const float ELBOW_ROOM = 1.4;
// So near his place, he leaves the group's way and walks straight.
const float FAN_OUT = 14.0;
const float RELOAD_SECONDS = 4.0;
const float BOULDER_RADIUS = 2.0;
const float CRUSHING_SPEED = 5.0;
// In newtons.
const float STRENGTH = 900.0;

// What moves a body out of a circle whose middle is at this offset.
vec2 push_from(vec2 offset, float reach) {
	float apart = max(length(offset), 1e-4);
	return -offset / apart * max(reach - apart, 0.0);
}

// Where he wants to go, as a share of his full speed.
vec2 wish(Soldier soldier) {
	if (is_charging(soldier)) {
		bool is_close = soldier.target != 0 && length(soldier.aim) < 10.0;
		if (is_close) {
			return soldier.kind == ARCHER ? vec2(0) : at_most(soldier.aim, 1.0);
		}
		return flow_direction(soldier.position, soldier.group);
	}
	if (flow_distance(soldier.position, soldier.group) > flow_distance(soldier.goal, soldier.group) + FAN_OUT) {
		return flow_direction(soldier.position, soldier.group);
	}
	vec2 left = soldier.goal - soldier.position;
	return length(left) < 0.3 ? vec2(0) : at_most(left, 1.0);
}

// ATTACK, SHOOT, or else WALK. Under orders, he does not stop for a foe until he is at his place.
int choose(Soldier soldier) {
	bool is_busy = soldier.action == ATTACK || soldier.action == SHOOT;
	if (is_busy && soldier.phase < 1.0) {
		return soldier.action;
	}
	if (soldier.target == 0 || !(is_charging(soldier) || distance(soldier.position, soldier.goal) < 4.0)) {
		return WALK;
	}
	if (length(soldier.aim) < SWORD_REACH) {
		return ATTACK;
	}
	return soldier.kind == ARCHER && soldier.reload <= 0.0 ? SHOOT : WALK;
}

vec2 meet_boulders(inout Soldier soldier) {
	vec3 chest = on_ground(heights, soldier.position) + vec3(0, 1.4, 0);
	vec2 push = vec2(0);
	for (int boulder = 0; boulder < BOULDERS; boulder++) {
		vec3 offset = boulders[boulder].xyz - chest;
		if (length(offset) < BOULDER_RADIUS + BODY_RADIUS) {
			vec2 shove = offset.xz / max(length(offset.xz), 1e-4) * STRENGTH * STEP_SECONDS;
			atomicAdd(shoves[boulder].x, shove.x);
			atomicAdd(shoves[boulder].y, shove.y);
			push += push_from(offset.xz, BOULDER_RADIUS + BODY_RADIUS) * 0.6;
			soldier.health -= int(max(boulders[boulder].w - CRUSHING_SPEED, 0.0) * 6.0);
		}
	}
	return push;
}

void main() {
	uint me = gl_GlobalInvocationID.x;
	Soldier soldier = soldiers_previous[me];
	soldier.phase += rounds_a_second(soldier.action) * STEP_SECONDS;
	soldier.reload -= STEP_SECONDS;
	vec2 from = soldier.position;
	vec2 move = vec2(0);
	if (soldier.side == NOBODY) {
		move = soldier.velocity * STEP_SECONDS * 0.85;
	} else {
		int action = choose(soldier);
		vec2 way = action == WALK ? wish(soldier) : vec2(0);
		// One who has another just ahead waits. Pushing apart alone would let the rear crush the front.
		float room = 1.0;
		vec2 crowding = vec2(0);
		GRID_FOR_NEIGHBORS_IN(crowd, from, ELBOW_ROOM, n) {
			if (n.index != me && soldiers_previous[n.index].side != NOBODY) {
				// Two at the very same place part by their order.
				vec2 offset = n.offset.xy + vec2(n.index > me ? 0.01 : -0.01, 0);
				float apart = max(length(offset), 1e-4);
				// Swordsmen pass through the archers, who stop to shoot.
				bool is_passed = soldier.kind != ARCHER && soldiers_previous[n.index].kind == ARCHER;
				float is_ahead = smoothstep(0.4, 0.8, dot(offset, way) / apart) * (is_passed ? 0.5 : 1.0);
				room = min(room, 1.0 - is_ahead * (1.0 - smoothstep(2.3 * BODY_RADIUS, ELBOW_ROOM, apart)));
				crowding += push_from(offset, 2.5 * BODY_RADIUS) * 0.3;
			}
		}
		// Under orders he shoulders through, as others may be standing at their places.
		room = max(room, is_charging(soldier) ? 0.0 : 0.45);
		move = mix(soldier.velocity, way * room * SPEED, 0.5) * STEP_SECONDS;
		move += at_most(crowding, 0.1) + meet_boulders(soldier);

		vec2 look = action == WALK ? way : at_most(soldier.aim, 1.0);
		soldier.facing = normalize(soldier.facing + look * 0.25 + vec2(look.y, -look.x) * 0.002);
		if (action == WALK) {
			action = dot(soldier.velocity, way) > (soldier.action == WALK ? 0.3 : 0.8) ? WALK : IDLE;
		}
		if (action != soldier.action) {
			// So that a rank neither marches nor strikes as one.
			soldier.phase = fract(float(soldier.id) * 0.618) * (action <= WALK ? 1.0 : 0.2);
		}
		soldier.reload = action == SHOOT ? RELOAD_SECONDS : soldier.reload;
		soldier.phase = fract(soldier.phase);
		soldier.action = action;
	}
	// No step is long enough to pass through a wall, and a corner has two walls.
	soldier.position += at_most(move, 0.5);
	for (int wall = 0; wall < 2; wall++) {
		soldier.position += wall_normal(soldier.position) * max(0.1 - wall_distance(soldier.position), 0.0);
	}
	soldier.velocity = at_most((soldier.position - from) / STEP_SECONDS, 3.0 * SPEED);
	soldiers[me] = soldier;
}
