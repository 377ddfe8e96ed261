#[compute]
#version 450

// Copies a texture that the engine keeps drawing to, so that another backend can have it.

#ifndef FORMAT
#define FORMAT rgba32f
#endif

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 0, binding = 0) uniform sampler2D source;
layout(set = 0, binding = 1, FORMAT) uniform restrict writeonly image2D copy;

void main() {
	ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
	imageStore(copy, texel, texelFetch(source, min(texel, textureSize(source, 0) - 1), 0));
}
