#[compute]
#version 450

// An arrow's velocity tells where it was, so it needs no history to be drawn between two steps.

#include "battle.glslinc"
#include "res://addons/compute_nodes/include/camera.glslinc"
#include "res://addons/compute_nodes/include/multimesh.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict readonly buffer Arrows { Arrow arrows[]; };
MULTIMESH(1, shafts);

layout(push_constant) uniform Parameters {
	float step_fraction;
};

void main() {
	Arrow arrow = arrows[gl_GlobalInvocationID.x];
	vec3 position = arrow.position - arrow.velocity * (arrow.stuck > 0.0 ? 0.0 : 1.0 - step_fraction) * STEP_SECONDS;
	if (camera_sees(position, 1.0)) {
		APPEND_INSTANCE(shafts, placed(position, normalize(arrow.velocity)), vec4(1), vec4(0));
	}
}
