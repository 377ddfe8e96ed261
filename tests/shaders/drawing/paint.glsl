#[compute]
#version 450

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 0, binding = 0, rgba8) uniform restrict writeonly image2D canvas;

layout(push_constant) uniform Parameters {
	vec4 color;
};

void main() {
	imageStore(canvas, ivec2(gl_GlobalInvocationID.xy), color);
}
