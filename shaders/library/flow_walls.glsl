#[compute]
#version 450

// Adds the cells under a texture's red texels to a flow field's other walls.

layout(local_size_x = 128) in;

layout(set = 0, binding = 0, std430) restrict readonly buffer Others {
	uint others[];
};

layout(set = 0, binding = 1, std430) restrict writeonly buffer Walls {
	uint walls[];
};

layout(set = 0, binding = 2) uniform sampler2D obstacles;

layout(push_constant) uniform Pass {
	uvec2 size;
	// A cell's share of the bounds.
	vec2 share;
};

void main() {
	uint cell = gl_GlobalInvocationID.x;
	if (cell < size.x * size.y) {
		ivec2 texels = textureSize(obstacles, 0);
		vec2 middle = (vec2(cell % size.x, cell / size.x) + 0.5) * share;
		ivec2 texel = min(ivec2(middle * vec2(texels)), texels - 1);
		walls[cell] = others[cell] | uint(texelFetch(obstacles, texel, 0).r > 0.5);
	}
}
