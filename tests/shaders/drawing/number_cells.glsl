#[versions]

array = "#define IMAGE image2DArray";
volume = "#define IMAGE image3D";

#[compute]
#version 450

#VERSION_DEFINES

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;

layout(set = 0, binding = 0, r32f) uniform restrict IMAGE cells;

void main() {
	ivec3 at = ivec3(gl_GlobalInvocationID);
	imageStore(cells, at, imageLoad(cells, at) + float(at.x + at.y * 10 + at.z * 100));
}
