#[compute]
#version 450

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 0, binding = 0, rgba8) uniform restrict readonly image2D source;
layout(set = 0, binding = 1, rgba8) uniform restrict writeonly image2D inverted;

void main() {
	ivec2 at = ivec2(gl_GlobalInvocationID.xy);
	imageStore(inverted, at, vec4(1.0 - imageLoad(source, at).rgb, 1.0));
}
