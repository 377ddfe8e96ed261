#[compute]
#version 450

// Points a cone along each animal's way. Only as many are drawn as are alive.

#include "animal.glslinc"
#include "res://addons/compute_nodes/include/multimesh.glslinc"

layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) restrict readonly buffer Animals {
	Animal animals[];
};

void main() {
	uint me = gl_GlobalInvocationID.x;
	Animal animal = animals[me];
	bool is_predator = animal.is_predator == 1u;
	vec3 tip = normalize(animal.velocity);
	vec3 side = normalize(cross(tip, abs(tip.y) < 0.9 ? vec3(0, 1, 0) : vec3(1, 0, 0)));
	float size = (is_predator ? 2.4 : 1.0) * mix(0.6, 1.1, animal.energy);
	set_instance_3d(me, animal.position, mat3(side, tip, cross(side, tip)) * size);
	vec3 prey_color = mix(vec3(0.1, 0.45, 1.0), vec3(0.5, 1.0, 0.8), tip.y * 0.5 + 0.5);
	set_instance_color(me, vec4(is_predator ? vec3(1.0, 0.16, 0.05) : prey_color, 1.0));
}
