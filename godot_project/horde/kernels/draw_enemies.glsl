#[compute]
#version 450

// Runs in every frame, and shows each enemy between its last two steps.

#include "horde.glslinc"
#include "res://addons/compute_nodes/include/multimesh.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict readonly buffer EnemiesPrevious { Enemy enemies_previous[]; };
layout(binding = 1) restrict readonly buffer Enemies { Enemy enemies[]; };

layout(push_constant) uniform Parameters {
	float radius;
	float step_fraction;
	int picked;
};

// The picture is this many body radii wide, legs included.
const float PICTURE = 3.6;
const vec3 WEAK = vec3(0.15, 0.85, 0.75);
const vec3 STRONG = vec3(0.5, 0.35, 1.0);
const vec3 BOSS_COLOR = vec3(1.0, 0.25, 0.3);

void main() {
	uint me = gl_GlobalInvocationID.x;
	Enemy old = enemies_previous[me];
	Enemy enemy = enemies[me];
	vec2 facing = mix(old.facing, enemy.facing, step_fraction);
	float size = (is_boss(enemy) ? BOSS_RADIUS : radius) * PICTURE * smoothstep(0.0, 0.6, enemy.age);
	vec3 color = mix(WEAK, STRONG, clamp(float(enemy.health - 2) / 3.0 + float(enemy.id % 7) * 0.05, 0.0, 1.0));
	color = is_boss(enemy) ? BOSS_COLOR : color * (0.7 + float(enemy.id % 11) * 0.03);
	if (enemy.id == picked) {
		color = vec3(1.0, 0.85, 0.2);
		size *= is_boss(enemy) ? 1.0 : 1.6;
	}
	set_instance_2d(me, mix(old.position, enemy.position, step_fraction), mat2(facing, -facing.y, facing.x) * size);
	set_instance_color(me, vec4(color, 1));
	float flash = enemy.pain * (is_boss(enemy) ? 0.25 : 0.9);
	set_instance_custom_data(me, vec4(fract(mix(old.stride, enemy.stride, step_fraction) * 0.35), flash, 0, 0));
}
