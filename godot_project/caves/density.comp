#version 450

// One chunk's samples. Below zero is rock.

#include "ground.glslinc"

layout(local_size_x = 64) in;

layout(binding = 1) restrict writeonly buffer Density { float density[]; };

layout(push_constant) uniform Parameters {
	vec3 origin;
};

// 32 cells, and a margin of one at each side.
const uint SIDE = 35u;

void main() {
	uint me = gl_GlobalInvocationID.x;
	vec3 place = origin + vec3(me % SIDE, me / SIDE % SIDE, me / SIDE / SIDE);
	density[me] = max(place.y - height_at(place.xz), hollow_at(place));
}
