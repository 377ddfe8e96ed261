#[compute]
#version 450

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 0, binding = 0, r32f) uniform restrict writeonly image2D next;
layout(set = 0, binding = 1, r32f) uniform restrict readonly image2D last;
layout(set = 0, binding = 2) uniform sampler2D older;

void main() {
	ivec2 at = ivec2(gl_GlobalInvocationID.xy);
	imageStore(next, at, imageLoad(last, at) + texelFetch(older, at, 0));
}
