#[compute]
#version 450

// A bullet flies straight, so it needs no history to be drawn between two steps.

#include "horde.glslinc"
#include "res://addons/compute_nodes/include/multimesh.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict readonly buffer Bullets { Bullet bullets[]; };

layout(push_constant) uniform Parameters {
	float step_fraction;
};

const float STEP_RATE = 30.0;

void main() {
	Bullet bullet = bullets[gl_GlobalInvocationID.x];
	vec2 place = bullet.position - bullet.velocity * (1.0 - step_fraction) / STEP_RATE;
	set_instance_2d(gl_GlobalInvocationID.x, place, atan(bullet.velocity.y, bullet.velocity.x), vec2(46, 15));
}
