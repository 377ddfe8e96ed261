#[compute]
#version 450

// Copies a texture or a mip level, at the same size or at half.

#ifndef FORMAT
#define FORMAT rgba32f
#define FLAT
#define FLOATS
#endif

#if defined(UINTS)
#define TYPED(type) u##type
#elif defined(INTS)
#define TYPED(type) i##type
#else
#define TYPED(type) type
#endif

layout(local_size_x = 8, local_size_y = 8) in;

layout(constant_id = 0) const bool HALVES = false;

#if defined(VOLUME)
#define PLACE ivec3
const ivec3 BLOCK = ivec3(2, 2, 2);
layout(set = 0, binding = 0) uniform TYPED(sampler3D) source;
layout(set = 0, binding = 1, FORMAT) uniform restrict writeonly TYPED(image3D) copy;
#elif defined(LAYERS)
#define PLACE ivec3
const ivec3 BLOCK = ivec3(2, 2, 1);
layout(set = 0, binding = 0) uniform TYPED(sampler2DArray) source;
layout(set = 0, binding = 1, FORMAT) uniform restrict writeonly TYPED(image2DArray) copy;
#else
#define PLACE ivec2
const ivec3 BLOCK = ivec3(2, 2, 1);
layout(set = 0, binding = 0) uniform TYPED(sampler2D) source;
layout(set = 0, binding = 1, FORMAT) uniform restrict writeonly TYPED(image2D) copy;
#endif

layout(push_constant) uniform Pass {
	uvec3 size;
	int level;
};

TYPED(vec4) texel_at(ivec3 at) {
	return texelFetch(source, min(PLACE(at), textureSize(source, level) - 1), level);
}

vec4 mean_at(ivec3 at) {
	return (vec4(texel_at(at)) + vec4(texel_at(at + ivec3(1, 0, 0)))) * 0.25
		+ (vec4(texel_at(at + ivec3(0, 1, 0))) + vec4(texel_at(at + ivec3(1, 1, 0)))) * 0.25;
}

void main() {
	if (any(greaterThanEqual(gl_GlobalInvocationID, size))) {
		return;
	}
	ivec3 at = ivec3(gl_GlobalInvocationID);
	// Integers are often ids or bits, whose mean means nothing.
	TYPED(vec4) texel = texel_at(HALVES ? at * BLOCK : at);
#ifdef FLOATS
	if (HALVES) {
		texel = mean_at(at * BLOCK);
#ifdef VOLUME
		texel = mix(texel, mean_at(at * BLOCK + ivec3(0, 0, 1)), 0.5);
#endif
	}
#endif
	imageStore(copy, PLACE(at), texel);
}
