#[compute]
#version 450

#include "../common/scatter.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 0, binding = 0, r16f) uniform restrict writeonly image2D field;

// Value noise that tiles, with this many cells a side.
float octave(vec2 uv, uint cells) {
	uvec2 low = uvec2(uv * float(cells));
	uvec2 high = (low + 1u) % cells;
	vec2 blend = smoothstep(0.0, 1.0, fract(uv * float(cells)));
	return mix(
			mix(scatter(low.x + low.y * cells, cells), scatter(high.x + low.y * cells, cells), blend.x),
			mix(scatter(low.x + high.y * cells, cells), scatter(high.x + high.y * cells, cells), blend.x),
			blend.y);
}

void main() {
	vec2 uv = vec2(gl_GlobalInvocationID.xy) / vec2(imageSize(field));
	float value = (octave(uv, 4u) * 4.0 + octave(uv, 8u) * 2.0 + octave(uv, 16u)) / 7.0;
	imageStore(field, ivec2(gl_GlobalInvocationID.xy), vec4(value));
}
