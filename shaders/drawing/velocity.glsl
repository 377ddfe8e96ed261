#[compute]
#version 450

// Under FSR 2 the renderer draws the velocities of moving objects only, and leaves (-1, -1)
// elsewhere. This fills those in from the depth and the camera's movement.

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 0, binding = 0) uniform sampler2D drawn;
layout(set = 0, binding = 1) uniform sampler2D depth;
layout(set = 0, binding = 2, rgba16f) uniform restrict writeonly image2D whole;

layout(push_constant) uniform Pass {
	// The columns of the matrix from this frame's clip space to the last one's.
	vec4 x;
	vec4 y;
	vec4 z;
	vec4 w;
	uvec2 size;
};

void main() {
	if (any(greaterThanEqual(gl_GlobalInvocationID.xy, size))) {
		return;
	}
	ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
	vec2 velocity = texelFetch(drawn, pixel, 0).xy;
	if (velocity == vec2(-1)) {
		vec2 now = (vec2(pixel) + 0.5) / vec2(size) * 2.0 - 1.0;
		vec4 before = mat4(x, y, z, w) * vec4(now, texelFetch(depth, pixel, 0).x, 1);
		velocity = (before.xy / before.w - now) * 0.5;
	}
	imageStore(whole, pixel, vec4(velocity, 0, 1));
}
