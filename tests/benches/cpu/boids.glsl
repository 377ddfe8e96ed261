#[compute]
#version 450

// Steers boids that are stored in the order of their cells, on a grid of 20 x 12.
layout(local_size_x = 64) in;

struct Boid {
	vec2 position;
	vec2 velocity;
};

layout(set = 0, binding = 0, std430) restrict readonly buffer Source { Boid boids[]; };
layout(set = 0, binding = 1, std430) restrict writeonly buffer Results { vec2 results[]; };
layout(set = 0, binding = 2, std430) restrict readonly buffer Starts { uint starts[]; };

const ivec2 CELLS = ivec2(20, 12);
const float RADIUS = 64.0;

void main() {
	uint i = gl_GlobalInvocationID.x;
	Boid self = boids[i];
	ivec2 cell = ivec2(self.position / RADIUS);
	vec2 toward = vec2(0.0);
	vec2 heading = vec2(0.0);
	vec2 away = vec2(0.0);
	float count = 0.0;
	for (int y = max(cell.y - 1, 0); y <= min(cell.y + 1, CELLS.y - 1); y++) {
		uint first = starts[y * CELLS.x + max(cell.x - 1, 0)];
		uint end = starts[y * CELLS.x + min(cell.x + 2, CELLS.x)];
		for (uint n = first; n < end; n++) {
			Boid other = boids[n];
			vec2 offset = other.position - self.position;
			float squared = dot(offset, offset);
			if (squared < RADIUS * RADIUS) {
				toward += offset;
				heading += other.velocity;
				away -= offset / (squared + 1.0);
				count += 1.0;
			}
		}
	}
	results[i] = self.velocity + (toward * 0.01 + heading * 0.1) / count + away;
}
