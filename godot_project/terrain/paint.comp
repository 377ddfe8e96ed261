#version 450

// Makes a chunk's normal map and splat map, and the heights of its mesh at half their resolution.

#include "square.glslinc"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0, rgba32f) restrict readonly uniform image2D land;
// Layer 0 is the normal and the light in gullies. Layer 1 is the shares of dry grass, forest, rock and snow.
layout(binding = 1, rgba8) restrict writeonly uniform image2DArray maps;
layout(binding = 2, r32f) restrict writeonly uniform image2D heights;

layout(push_constant) uniform Chunk {
	vec3 square;
	/// In metres.
	/// @range(0, 1500) @default(620)
	float snow_line;
};

float height_at(ivec2 texel) {
	return imageLoad(land, texel).r;
}

void main() {
	ivec2 at = ivec2(gl_GlobalInvocationID.xy);
	if (all(lessThan(at, imageSize(heights)))) {
		imageStore(heights, at, vec4(height_at(at * 2)));
	}
	ivec2 texel = at + MARGIN;
	vec4 here = imageLoad(land, texel);
	vec3 normal = normalize(vec3(
			height_at(texel - ivec2(1, 0)) - height_at(texel + ivec2(1, 0)),
			2.0 * square.z / float(CELLS),
			height_at(texel - ivec2(0, 1)) - height_at(texel + ivec2(0, 1))));
	float height = here.r, crest = here.g, wetness = here.a - crest * 0.12;
	float altitude = height / snow_line;
	float rock = 1.0 - smoothstep(0.68, 0.8, normal.y - altitude * altitude * 0.2 - crest * 0.06);
	float snow = smoothstep(0.95, 1.05, altitude - crest * 0.15 + (normal.y - 0.75) * 0.9) * smoothstep(0.5, 0.7, altitude);
	float forest = smoothstep(0.48, 0.58, wetness) * (1.0 - smoothstep(0.45, 0.7, altitude)) * smoothstep(3.0, 9.0, height);
	float dryness = 1.0 - smoothstep(0.3, 0.5, wetness - altitude * 0.15);
	imageStore(maps, ivec3(at, 0), vec4(normal * 0.5 + 0.5, 0.8 + crest * 0.25));
	imageStore(maps, ivec3(at, 1), vec4(dryness, forest * (1.0 - rock), rock, snow));
}
