#[compute]
#version 450

// Each soldier takes the wounds that others have dealt him. The living are counted, and the dead
// lie for a while before they are removed.

#include "battle.glslinc"

layout(local_size_x = 64) in;

layout(binding = 0) restrict buffer Soldiers { Soldier soldiers[]; };
layout(binding = 1) restrict buffer Wounds { int wounds[]; };
layout(binding = 2) restrict writeonly buffer Present { bool present[]; };
// Each army's strength, and then its soldiers in each sector of the field.
layout(binding = 3) restrict buffer Census { int census[]; };

const int SECTORS = 32;

void main() {
	uint me = gl_GlobalInvocationID.x;
	Soldier soldier = soldiers[me];
	soldier.health = max(soldier.health - wounds[me], 0);
	wounds[me] = 0;
	if (soldier.health > 0) {
		ivec2 sector = clamp(ivec2((soldier.position / FIELD + 0.5) * SECTORS), 0, SECTORS - 1);
		atomicAdd(census[soldier.army], 1);
		atomicAdd(census[2 + (soldier.army * SECTORS + sector.y) * SECTORS + sector.x], 1);
	} else if (soldier.side != NOBODY) {
		soldier.side = NOBODY;
		soldier.action = DIE;
		soldier.phase = 0.0;
	}
	soldiers[me] = soldier;
	present[me] = soldier.phase < SECONDS_DEAD;
}
