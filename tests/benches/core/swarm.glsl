#[compute]
#version 450

#include "res://addons/compute_nodes/include/multimesh.glslinc"

layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) restrict buffer Places {
	vec2 places[];
};

layout(set = 0, binding = 1, rgba8) uniform restrict writeonly image2D trail;

void main() {
	uint i = gl_GlobalInvocationID.x;
	places[i] = mod(places[i] + vec2(i % 7u, i % 11u), 128.0);
	set_instance_2d(i, places[i]);
	imageStore(trail, ivec2(places[i]), vec4(1.0));
}
