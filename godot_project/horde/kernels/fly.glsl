#[compute]
#version 450

// Bullets fly until they meet a wall or have hit enough enemies.

#include "horde.glslinc"
#include "res://addons/compute_nodes/include/flow.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict buffer Bullets { Bullet bullets[]; };
layout(binding = 1) restrict writeonly buffer Flying { bool flying[]; };

layout(push_constant) uniform Parameters {
	float delta;
};

void main() {
	uint me = gl_GlobalInvocationID.x;
	bullets[me].position += bullets[me].velocity * delta;
	flying[me] = bullets[me].pierce > 0 && wall_distance(bullets[me].position) > 0.0;
}
