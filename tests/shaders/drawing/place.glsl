#[compute]
#version 450

#include "res://addons/compute_nodes/include/multimesh.glslinc"

layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) restrict readonly buffer Places {
	vec2 places[];
};

void main() {
	uint i = gl_GlobalInvocationID.x;
	if (multimesh_is_3d()) {
		set_instance_3d(i, vec3(places[i], 0.0));
	} else {
		set_instance_2d(i, places[i]);
	}
	set_instance_color(i, vec4(1.0, 0.0, 0.0, 1.0));
	set_instance_custom_data(i, vec4(0.0, 0.0, 1.0, 1.0));
}
