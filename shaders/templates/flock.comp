#version 450

// A flock. This runs once for each boid in every frame: it steers the boid, moves it and draws it.
// Change a rule and save, and the same boids fly on by the new one.

#include "res://addons/compute_nodes/include/grid.glslinc"
#include "res://addons/compute_nodes/include/multimesh.glslinc"
#include "res://addons/compute_nodes/include/random.glslinc"

layout(local_size_x = 64) in;

struct Boid {
	vec2 position;
	vec2 velocity;
};

// Both find the ComputeBuffer named Boids. `_previous` gets it as the last frame left it, so no
// boid sees a neighbour that has already moved.
layout(binding = 0) restrict readonly buffer BoidsPrevious { Boid boids_previous[]; };
layout(binding = 1) restrict writeonly buffer Boids { Boid boids[]; };

layout(push_constant) uniform Parameters {
	/// The size of the area, in pixels.
	/// @default(1152, 648)
	vec2 world;
	/// Pixels a second.
	/// @range(10, 400, 1) @default(120)
	float speed;
	/// How hard boids keep apart.
	/// @range(0, 10, 0.1) @default(3)
	float separation;
	/// How quickly they take up their neighbours' heading.
	/// @range(0, 10, 0.1) @default(2)
	float alignment;
	/// How hard they keep together.
	/// @range(0, 10, 0.1) @default(4)
	float cohesion;
	float delta;
};

// The force on a boid from those that the ComputeGrid finds near it.
vec2 steering(Boid me) {
	vec2 pull = vec2(0.0);
	vec2 push = vec2(0.0);
	float neighbors = 0.0;
	GRID_FOR_NEIGHBORS(me.position, n) {
		vec2 offset = n.offset.xy;
		pull += (boids_previous[n.index].velocity - me.velocity) * alignment;
		pull += offset * cohesion;
		push -= offset * separation * 50.0 / (dot(offset, offset) + 1.0);
		neighbors += 1.0;
	}
	return pull / max(neighbors, 1.0) + push;
}

void main() {
	uint i = gl_GlobalInvocationID.x;
	Boid me = boids_previous[i];
	// A buffer starts as zeros, so a boid that stands still is a new one.
	if (me.velocity == vec2(0.0)) {
		Random random = random_seed(i);
		me.position = random_vec2(random) * world;
		me.velocity = random_direction_2d(random);
	} else {
		me.velocity += steering(me) * delta;
	}
	me.velocity *= speed / max(length(me.velocity), 0.001);
	me.position = mod(me.position + me.velocity * delta, world);
	boids[i] = me;

	// To print from a kernel, remove the slashes:
	// if (i == 0u) { debugPrintfEXT("at %v2f", me.position); }

	float angle = atan(me.velocity.y, me.velocity.x);
	set_instance_2d(i, me.position, angle);
	set_instance_color(i, vec4(0.62 + 0.38 * cos(angle + vec3(0.0, 2.1, 4.2)), 1.0));
}
