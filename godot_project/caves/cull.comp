#version 450

// Keeps the tufts that are near and in view. They shrink towards the edge, so none pops up.

#include "res://addons/compute_nodes/include/append.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict readonly buffer Tufts { vec4 tufts[]; };
APPEND_BUFFER(1, vec4, seen);

layout(push_constant) uniform Parameters {
	mat4 world_to_clip;
};

const float REACH = 30.0;
const float MARGIN = 2.0;

void main() {
	vec4 tuft = tufts[gl_GlobalInvocationID.x];
	vec4 clip = world_to_clip * vec4(tuft.xyz, 1);
	if (clip.w < REACH && all(lessThan(abs(clip.xy), vec2(clip.w + MARGIN)))) {
		APPEND(seen, vec4(tuft.xyz, tuft.w * (1.0 - smoothstep(REACH * 0.6, REACH, clip.w))));
	}
}
