#[compute]
#version 450

// Prey school, graze and flee; predators chase the nearest prey. Both sides of a catch see the same
// distance, so the one dies and the other eats with no message between them.

#include "animal.glslinc"
#include "res://addons/compute_nodes/include/grid.glslinc"

layout(local_size_x = 64) in;

layout(set = 0, binding = 0, std430) restrict readonly buffer AnimalsPrevious {
	Animal animals_previous[];
};

layout(set = 0, binding = 1, std430) restrict writeonly buffer Animals {
	Animal animals[];
};

layout(set = 0, binding = 2, std430) restrict writeonly buffer Survives {
	bool survives[];
};

layout(push_constant) uniform Parameters {
	float food;
	float hunger;
	float fear;
	float predator_speed;
	float delta;
};

const float BITE = 0.7;
const float MEAL = 0.06;
const float ELBOW_ROOM = 1.3;
const float PREY_SPEED = 9.0;

void main() {
	uint me = grid_agent(gl_GlobalInvocationID.x);
	Animal animal = animals_previous[me];
	bool is_predator = animal.is_predator == 1u;
	vec3 school = vec3(0);
	vec3 away = vec3(0);
	vec3 to_foe = vec3(0);
	float foe_distance = grid_radius();
	float kin = 0.0;
	float bites = 0.0;
	GRID_FOR_NEIGHBORS(animal.position, n) {
		float apart = max(length(n.offset), 0.01);
		if (animals_previous[n.index].is_predator == animal.is_predator) {
			school += animals_previous[n.index].velocity - animal.velocity + n.offset * 2.5;
			away -= n.offset / apart * max(1.0 - apart / (is_predator ? grid_radius() : ELBOW_ROOM), 0.0);
			kin += 1.0;
		} else {
			bites += float(apart < BITE);
			if (apart < foe_distance) {
				to_foe = n.offset / apart;
				foe_distance = apart;
			}
		}
	}

	float seconds = min(delta, 1.0 / 30.0);
	vec3 past_glass = animal.position - clamp(animal.position, 6.0 - TANK, TANK - 6.0);
	vec3 force = away * 25.0 - past_glass * 4.0;
	if (is_predator) {
		force += to_foe * 30.0;
		// Rivals share a meal.
		animal.energy += min(bites, 1.0) * MEAL / kin - hunger * seconds;
	} else {
		force += school / kin * 3.0 - to_foe * fear;
		animal.energy += food * seconds / (1.0 + kin / 30.0);
	}
	vec3 heading = animal.velocity + force * seconds;
	animal.velocity = heading / max(length(heading), 0.001) * (is_predator ? predator_speed : PREY_SPEED);
	animal.position += animal.velocity * seconds;
	animal.energy = min(animal.energy, 1.0);
	animals[me] = animal;
	survives[me] = animal.energy > 0.0 && (is_predator || bites == 0.0);
}
