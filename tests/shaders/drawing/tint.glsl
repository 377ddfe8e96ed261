#[compute]
#version 450

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 0, binding = 0, rgba16f) uniform restrict writeonly image2D color_image;
layout(set = 0, binding = 1) uniform sampler2D depth_texture;

layout(set = 0, binding = 2, std140) uniform SceneDataBlock {
	mat4 projection;
} scene_data_block;

layout(push_constant) uniform Parameters {
	vec4 tint;
	vec2 raster_size;
};

// The right half gets the tint. Objects become blue if the projection is an orthogonal one.
void main() {
	ivec2 at = ivec2(gl_GlobalInvocationID.xy);
	if (texelFetch(depth_texture, at, 0).r > 0.0) {
		imageStore(color_image, at, vec4(0.0, 0.0, scene_data_block.projection[3][3], 1.0));
	} else if (float(at.x) >= raster_size.x * 0.5) {
		imageStore(color_image, at, tint);
	}
}
