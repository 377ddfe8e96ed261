#[compute]
#version 450

#include "res://addons/compute_nodes/include/random.glslinc"

layout(local_size_x = 64) in;

struct Draw {
	vec3 direction;
	float first;
	float second;
	float normal;
	int die;
};

layout(set = 0, binding = 0, std430) writeonly buffer Draws {
	Draw draws[];
};

layout(push_constant) uniform Parameters {
	uint seed;
};

void main() {
	uint i = gl_GlobalInvocationID.x;
	Random random = random_seed(uvec2(i, seed));
	draws[i].first = random_float(random);
	draws[i].second = random_float(random);
	draws[i].direction = random_direction_3d(random);
	draws[i].normal = random_normal(random);
	draws[i].die = int(random_below(random, 6u));
}
