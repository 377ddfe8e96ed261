#[compute]
#version 450

// Each soldier keeps or finds a target in the other army's grid, and strikes it. He remembers it by
// its id, since indices change in every step.

#include "battle.glslinc"
#include "res://addons/compute_nodes/include/grid.glslinc"
#include "res://addons/compute_nodes/include/index.glslinc"
#include "res://addons/compute_nodes/include/random.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) buffer Soldiers { Soldier soldiers[]; };
layout(binding = 1) restrict buffer Wounds { int wounds[]; };
GRID(2, blues);
GRID(4, reds);
INDEX(6, roster);

layout(push_constant) uniform Parameters {
	uint frame;
};

const float SIGHT = 9.0;
const float BOW_RANGE = 48.0;
const uint STEPS_BETWEEN_LOOKS = 8u;

// The index of the foe who is nearest to a place, or -1.
int nearest_foe(int army, vec2 place, float radius) {
	vec2 best = vec2(radius, -1);
	if (army == BLUE) {
		GRID_FOR_NEIGHBORS_IN(reds, place, radius, n) {
			best = length(n.offset) < best.x ? vec2(length(n.offset), n.index) : best;
		}
	} else {
		GRID_FOR_NEIGHBORS_IN(blues, place, radius, n) {
			best = length(n.offset) < best.x ? vec2(length(n.offset), n.index) : best;
		}
	}
	return int(best.y);
}

void main() {
	uint me = gl_GlobalInvocationID.x;
	Soldier soldier = soldiers[me];
	if (soldier.side == NOBODY) {
		return;
	}
	Random random = random_seed(uvec2(soldier.id, frame));
	int foe = INDEX_OF(roster, soldier.target);
	if (foe >= 0 && soldiers[foe].side == NOBODY) {
		foe = -1;
	}
	if ((frame + uint(soldier.id)) % STEPS_BETWEEN_LOOKS == 0u && soldier.action != SHOOT) {
		foe = nearest_foe(soldier.army, soldier.position, SIGHT);
		// A search of a bow's whole range would visit thousands, so he looks at one spot in it.
		if (foe < 0 && soldier.kind == ARCHER && soldier.reload <= 0.0) {
			vec2 way = normalize(random_direction_2d(random) + soldier.facing * 0.9);
			foe = nearest_foe(soldier.army, soldier.position + way * random_range(random, SIGHT, BOW_RANGE), 6.0);
		}
	}
	vec2 aim = foe >= 0 ? soldiers[foe].position - soldier.position : soldier.aim;
	if (foe >= 0 && is_at_blow(soldier, ATTACK) && length(aim) < SWORD_REACH * 1.3) {
		atomicAdd(wounds[foe], (soldier.kind == ARCHER ? 4 : 10) + int(random_below(random, 16u)));
	}
	// Others are reading the rest of him.
	soldiers[me].target = foe >= 0 ? soldiers[foe].id : 0;
	soldiers[me].aim = aim;
}
