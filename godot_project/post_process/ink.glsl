#[compute]
#version 450

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 0, binding = 0, rgba16f) uniform restrict image2D color_image;
layout(set = 0, binding = 1) uniform sampler2D depth_texture;

layout(push_constant) uniform Parameters {
	vec2 raster_size;
	float shades;
	float outline;
};

float depth(vec2 pixel) {
	return textureLod(depth_texture, (pixel + 0.5) / raster_size, 0.0).r;
}

void main() {
	vec2 pixel = vec2(gl_GlobalInvocationID.xy);
	vec4 color = imageLoad(color_image, ivec2(pixel));
	// Depth is linear across a flat surface, so only edges and creases bend it.
	float bend = abs(depth(pixel + vec2(outline, 0.0)) + depth(pixel - vec2(outline, 0.0)) - 2.0 * depth(pixel));
	bend += abs(depth(pixel + vec2(0.0, outline)) + depth(pixel - vec2(0.0, outline)) - 2.0 * depth(pixel));
	float brightness = max(max(color.r, color.g), max(color.b, 0.001));
	color.rgb *= ceil(brightness * shades) / shades / brightness;
	color.rgb *= step(bend, depth(pixel) * 0.002);
	imageStore(color_image, ivec2(pixel), color);
}
