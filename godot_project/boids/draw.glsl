#[compute]
#version 450

// Places an instance for each boid, coloured by its heading.

#include "boid.glslinc"
#include "res://addons/compute_nodes/include/multimesh.glslinc"

layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) restrict readonly buffer Boids {
	Boid boids[];
};

void main() {
	uint me = gl_GlobalInvocationID.x;
	float angle = atan(boids[me].velocity.y, boids[me].velocity.x);
	set_instance_2d(me, boids[me].position, angle);
	set_instance_color(me, vec4(0.62 + 0.38 * cos(angle + vec3(0.0, 2.1, 4.2)), 1.0));
}
