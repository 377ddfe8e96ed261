#version 450

#include "res://addons/compute_nodes/include/multimesh.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict readonly buffer Seen { vec4 seen[]; };

void main() {
	vec4 tuft = seen[gl_GlobalInvocationID.x];
	vec2 turn = vec2(cos(tuft.x * 97.0), sin(tuft.x * 97.0));
	set_instance_3d(gl_GlobalInvocationID.x, tuft.xyz, mat3(turn.x, 0, turn.y, 0, 1, 0, -turn.y, 0, turn.x) * tuft.w);
}
