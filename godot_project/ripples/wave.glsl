#[compute]
#version 450

#include "../common/scatter.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

// A ring of three: the wave equation needs the last two heights.
layout(set = 0, binding = 0, r32f) uniform restrict writeonly image2D height;
layout(set = 0, binding = 1, r32f) uniform restrict readonly image2D height_previous;
layout(set = 0, binding = 2, r32f) uniform restrict readonly image2D older;

layout(push_constant) uniform Parameters {
	float damping;
	float rain;
	uint frame;
};

float last(ivec2 at) {
	return imageLoad(height_previous, clamp(at, ivec2(0), imageSize(height) - 1)).r;
}

void main() {
	ivec2 at = ivec2(gl_GlobalInvocationID.xy);
	float around = last(at + ivec2(1, 0)) + last(at - ivec2(1, 0)) + last(at + ivec2(0, 1)) + last(at - ivec2(0, 1));
	float next = (around * 0.4 + last(at) * 0.4 - imageLoad(older, at).r) * (1.0 - damping);
	if (scatter(frame, 0u) < rain) {
		vec2 offset = vec2(at) - vec2(scatter(frame, 1u), scatter(frame, 2u)) * vec2(imageSize(height));
		// A dip with a rim, so that the water's level stays.
		float spread = dot(offset, offset) / 12.0;
		next -= (1.0 - spread) * exp(-spread);
	}
	imageStore(height, at, vec4(next));
}
