#version 450

// Tries one tree in each plot of 8 m. The plots are the world's, so a tree stays where it is when a
// chunk gives way to its quarters. In a chunk with more plots than invocations the splat map stands for them.

#include "res://addons/compute_nodes/include/random.glslinc"
#include "square.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0, rgba32f) restrict readonly uniform image2D land;
layout(binding = 1) uniform sampler2DArray maps;

// As a MultiMesh's buffer: twelve floats for each tree.
layout(binding = 2) restrict writeonly buffer Trees {
	float trees[];
};

layout(binding = 3) restrict buffer Planted {
	uint planted;
};

layout(push_constant) uniform Chunk {
	vec3 square;
};

const float PLOT = 8.0;
const float MOST_PLOTS = 64.0;

void main() {
	vec2 plot = vec2(gl_GlobalInvocationID.xy);
	if (square.z > PLOT * MOST_PLOTS || max(plot.x, plot.y) * PLOT >= square.z) {
		return;
	}
	Random random = random_seed(uvec2(ivec2(square.xy / PLOT + plot)));
	vec2 place = (plot + random_vec2(random)) * PLOT;
	vec2 cell = place / square.z * float(CELLS);
	float forest = texture(maps, vec3((cell + 0.5) / float(CELLS + 1), 1)).g;
	if (random_float(random) >= forest * 0.7) {
		return;
	}
	float height = imageLoad(land, ivec2(round(cell)) + MARGIN).r;
	float size = random_range(random, 0.6, 1.3);
	vec2 turn = random_direction_2d(random) * size;
	float rows[12] = { turn.x, 0.0, turn.y, place.x, 0.0, size, 0.0, height, -turn.y, 0.0, turn.x, place.y };
	uint first = atomicAdd(planted, 12u);
	for (uint i = 0u; i < 12u; i++) {
		trees[first + i] = rows[i];
	}
}
