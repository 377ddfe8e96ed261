#[compute]
#version 450

// Marks the player's soldiers who are inside a box on the screen.

#include "battle.glslinc"
#include "res://addons/compute_nodes/include/camera.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict readonly buffer Soldiers { Soldier soldiers[]; };
// Where he stood (xy) and his id (z), or zeros.
layout(binding = 1) restrict writeonly buffer Selected { vec3 selected[]; };
layout(binding = 2) uniform sampler2D heights;

layout(push_constant) uniform Parameters {
	// A corner and a size, with the screen going from 0 to 1.
	vec4 box;
};

void main() {
	Soldier soldier = soldiers[gl_GlobalInvocationID.x];
	vec2 point = camera_to_screen(on_ground(heights, soldier.position) + vec3(0, 1, 0));
	bool is_inside = point == clamp(point, max(box.xy, 0.0), box.xy + box.zw);
	selected[gl_GlobalInvocationID.x] = is_inside && soldier.side == BLUE ? vec3(soldier.position, soldier.id) : vec3(0);
}
