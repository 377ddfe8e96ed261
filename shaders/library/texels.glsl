#[compute]
#version 450

// Lays out the first level of a texture as numbers, x fastest. Each invocation combines the texels of
// some rows into one element.

#include "number.glslinc"

#ifndef SAMPLER
#define SAMPLER sampler2D
#define PLACE ivec2
#define WORDS floatBitsToUint
#endif

layout(local_size_x = 16, local_size_y = 8) in;

layout(set = 0, binding = 0, std430) restrict writeonly buffer Values {
	uint values[];
};

layout(set = 0, binding = 1) uniform SAMPLER source;

layout(push_constant) uniform Pass {
	uvec3 size;
	uint rows;
	uint components;
};

uvec4 operands(uvec3 at) {
	uvec4 words = WORDS(texelFetch(source, PLACE(at), 0));
	return uvec4(operand(words.r), operand(words.g), operand(words.b), operand(words.a));
}

void main() {
	uvec3 id = gl_GlobalInvocationID;
	uint bands = (size.y + rows - 1u) / rows;
	if (id.x >= size.x || id.y >= bands) {
		return;
	}
	uvec4 total = operands(uvec3(id.x, id.y * rows, id.z));
	for (uint y = id.y * rows + 1u; y < min(size.y, (id.y + 1u) * rows); y++) {
		uvec4 next = operands(uvec3(id.x, y, id.z));
		total = uvec4(combine(total.r, next.r), combine(total.g, next.g), combine(total.b, next.b), combine(total.a, next.a));
	}
	uint first = (id.x + size.x * (id.y + bands * id.z)) * components;
	for (uint i = 0u; i < components; i++) {
		values[first + i] = total[i];
	}
}
