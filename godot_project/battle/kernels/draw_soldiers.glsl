#[compute]
#version 450

// Runs in every frame. Each soldier whom the camera sees is added, between his last two steps, to
// the detailed MultiMesh or to the coarse one.

#include "battle.glslinc"
#include "res://addons/compute_nodes/include/camera.glslinc"
#include "res://addons/compute_nodes/include/multimesh.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict readonly buffer SoldiersPrevious { Soldier soldiers_previous[]; };
layout(binding = 1) restrict readonly buffer Soldiers { Soldier soldiers[]; };
layout(binding = 2) restrict readonly buffer Selected { vec3 selected[]; };
layout(binding = 3) uniform sampler2D heights;
MULTIMESH(4, near);
MULTIMESH(6, far);
MULTIMESH(8, bars);

layout(push_constant) uniform Parameters {
	float step_fraction;
	float detail_distance;
};

// Enough for a banner, and for a shadow that falls into view.
const float SEEN_RADIUS = 3.0;

void main() {
	uint me = gl_GlobalInvocationID.x;
	vec3 position = on_ground(heights, mix(soldiers_previous[me].position, soldiers[me].position, step_fraction));
	if (!camera_sees(position + vec3(0, 1, 0), SEEN_RADIUS)) {
		return;
	}
	Soldier soldier = soldiers[me];
	vec2 facing = normalize(mix(soldiers_previous[me].facing, soldier.facing, step_fraction));
	vec3 forward = vec3(facing.x, 0, facing.y);
	float phase = soldier.phase + rounds_a_second(soldier.action) * STEP_SECONDS * step_fraction;
	bool is_alive = soldier.side != NOBODY;
	if (!is_alive) {
		// He lies along the slope, and at last sinks into it.
		forward = normalize(position - on_ground(heights, position.xz - facing));
		position.y -= 0.6 * smoothstep(SECONDS_DEAD - 3.0, SECONDS_DEAD, phase);
	}
	float is_selected = float(is_alive && selected[me].z > 0.0);
	float shade = (0.8 + 0.2 * fract(float(soldier.id) * 0.618)) * (is_alive ? 1.0 : 0.55);
	mat4 transform = placed(position, forward);
	vec4 color = vec4(vec3(shade), soldier.army);
	vec4 custom = vec4(soldier.action, is_alive ? fract(phase) : min(phase, 1.0), soldier.kind, is_selected);
	float away = distance(position, camera_position());
	if (away < detail_distance) {
		APPEND_INSTANCE(near, transform, color, custom);
	} else {
		APPEND_INSTANCE(far, transform, color, custom);
	}
	if (is_alive && away < 70.0 && (soldier.health < FULL_HEALTH || is_selected > 0.0)) {
		vec4 state = vec4(float(soldier.health) / float(FULL_HEALTH), is_selected, 0, 0);
		APPEND_INSTANCE(bars, placed(position + vec3(0, 2.2, 0), vec3(0, 0, 1)), vec4(1), state);
	}
}
