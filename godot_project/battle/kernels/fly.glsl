#[compute]
#version 450

// An arrow flies until it wounds a foe, meets a wall, or sticks in the ground.

#include "battle.glslinc"
#include "res://addons/compute_nodes/include/flow.glslinc"
#include "res://addons/compute_nodes/include/grid.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict buffer Arrows { Arrow arrows[]; };
layout(binding = 1) restrict writeonly buffer Flying { bool flying[]; };
layout(binding = 2) restrict buffer Wounds { int wounds[]; };
layout(binding = 3) restrict readonly buffer Soldiers { Soldier soldiers[]; };
layout(binding = 4) uniform sampler2D heights;
GRID(5, crowd);

const int DAMAGE = 22;
const float SECONDS_STUCK = 3.0;

void main() {
	uint me = gl_GlobalInvocationID.x;
	Arrow arrow = arrows[me];
	float above = arrow.position.y - height_at(heights, arrow.position.xz);
	bool is_spent = false;
	if (above < 0.3) {
		arrow.stuck += STEP_SECONDS;
	} else {
		is_spent = above < 3.0 && wall_distance(arrow.position.xz) < -1.0;
		if (above < 1.9) {
			GRID_FOR_NEIGHBORS_IN(crowd, arrow.position.xz, BODY_RADIUS * 1.3, n) {
				if (!is_spent && soldiers[n.index].side == 1 - arrow.army) {
					atomicAdd(wounds[n.index], DAMAGE);
					is_spent = true;
				}
			}
		}
		arrow.position += (arrow.velocity - vec3(0, GRAVITY * STEP_SECONDS / 2.0, 0)) * STEP_SECONDS;
		arrow.velocity.y -= GRAVITY * STEP_SECONDS;
	}
	arrows[me] = arrow;
	flying[me] = !is_spent && arrow.stuck < SECONDS_STUCK;
}
