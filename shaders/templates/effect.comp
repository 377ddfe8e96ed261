#version 450

// A vignette, for a ComputeEffect. This runs once for each pixel of the screen.

layout(local_size_x = 8, local_size_y = 8) in;

// The effect fills in this port, and `raster_size`.
layout(binding = 0, rgba16f) restrict uniform image2D color_image;

layout(push_constant) uniform Parameters {
	/// The colour of the screen's corners.
	/// @color @default(0.2, 0, 0.3)
	vec3 tint;
	/// @range(0, 4) @default(2)
	float strength;
	vec2 raster_size;
};

void main() {
	ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
	vec2 from_center = vec2(pixel) / raster_size - 0.5;
	vec4 color = imageLoad(color_image, pixel);
	float share = min(dot(from_center, from_center) * strength, 1.0);
	imageStore(color_image, pixel, vec4(mix(color.rgb, tint, share), color.a));
}
