#[compute]
#version 450

// Lays out the red channel of a 3D texture as floats, x fastest.

layout(local_size_x = 128) in;

layout(set = 0, binding = 0, std430) restrict writeonly buffer Values {
	float values[];
};

layout(set = 0, binding = 1) uniform sampler3D volume;

layout(push_constant) uniform Pass {
	uvec3 size;
};

void main() {
	uint index = gl_GlobalInvocationID.x;
	uvec3 at = uvec3(index % size.x, index / size.x % size.y, index / size.x / size.y);
	if (at.z < size.z) {
		values[index] = texelFetch(volume, ivec3(at), 0).r;
	}
}
