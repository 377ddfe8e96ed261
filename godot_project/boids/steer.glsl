#[compute]
#version 450

// Each boid keeps apart from, flies along with and stays among the boids that it can see.

#include "boid.glslinc"
#include "res://addons/compute_nodes/include/grid.glslinc"

layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) restrict readonly buffer BoidsPrevious {
	Boid boids_previous[];
};

layout(set = 0, binding = 1, std430) restrict writeonly buffer Boids {
	Boid boids[];
};

layout(push_constant) uniform Parameters {
	float separation;
	float alignment;
	float cohesion;
	float speed;
	float delta;
};

const float ELBOW_ROOM = 6.0;

void main() {
	uint me = grid_agent(gl_GlobalInvocationID.x);
	Boid boid = boids_previous[me];
	vec2 away = vec2(0);
	vec2 heading = vec2(0);
	vec2 center = vec2(0);
	float seen = 0.0;
	GRID_FOR_NEIGHBORS(boid.position, n) {
		float apart = max(length(n.offset.xy), 0.01);
		away -= n.offset.xy / apart * max(1.0 - apart / ELBOW_ROOM, 0.0);
		heading += boids_previous[n.index].velocity;
		center += n.offset.xy;
		seen += 1.0;
	}

	// A slow frame must not make the flock explode.
	float seconds = min(delta, 1.0 / 30.0);
	vec2 force = away * separation * speed +
			(heading / seen - boid.velocity) * alignment +
			center / (seen * grid_radius()) * cohesion * speed;
	vec2 velocity = boid.velocity + force * seconds;
	float pace = max(length(velocity), 0.001);
	velocity *= clamp(pace, speed * 0.7, speed * 1.3) / pace;
	boids[me] = Boid(grid_wrap(boid.position + velocity * seconds), velocity);
}
