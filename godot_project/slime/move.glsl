#[compute]
#version 450

#include "../common/scatter.glslinc"

layout(local_size_x = 64) in;

struct Spore {
	vec2 position;
	float heading;
	// Its share of `reach`, or 0 until it is placed. Far-sighted spores make the large veins.
	float sight;
};

layout(set = 0, binding = 0, std430) restrict buffer Spores {
	Spore spores[];
};

layout(set = 0, binding = 1, rgba16f) uniform restrict image2D trail;

layout(push_constant) uniform Parameters {
	float reach;
	float spread;
	float turn;
	float deposit;
	float crowding;
	float rebirth;
	uint frame;
	uint iteration;
};

vec2 direction(float angle) {
	return vec2(cos(angle), sin(angle));
}

float smell(Spore spore, float side) {
	vec2 size = vec2(imageSize(trail));
	vec2 at = spore.position + direction(spore.heading + side * spread) * reach * spore.sight;
	float scent = imageLoad(trail, min(ivec2(mod(at, size)), imageSize(trail) - 1)).a;
	// Too strong a scent repels, so a crowded vein branches. Otherwise all would join into a few.
	return scent * exp(-scent * crowding);
}

void main() {
	uint i = gl_GlobalInvocationID.x;
	vec2 size = vec2(imageSize(trail));
	Spore spore = spores[i];
	uint draw = (frame * 8u + iteration) * 5u;
	// A few start anew in each step, and grow fine threads between the veins.
	if (spore.sight == 0.0 || scatter(i, draw) < rebirth) {
		vec2 position = vec2(scatter(i, draw + 1u), scatter(i, draw + 2u)) * size;
		spore = Spore(position, scatter(i, draw + 3u) * 6.2832, i % 3u == 0u ? 1.0 : 0.25);
	}
	float left = smell(spore, -1.0);
	float right = smell(spore, 1.0);
	if (smell(spore, 0.0) < max(left, right)) {
		spore.heading += sign(right - left) * turn;
	}
	spore.heading += (scatter(i, draw + 4u) - 0.5) * 0.3;
	spore.position = mod(spore.position + direction(spore.heading), size);
	spores[i] = spore;

	// Two spores on one texel may leave one deposit, which the picture forgives.
	ivec2 at = min(ivec2(spore.position), imageSize(trail) - 1);
	imageStore(trail, at, imageLoad(trail, at) + vec4(0.0, 0.0, 0.0, deposit));
}
