#[versions]
thin = "#define DENSITY 0.5";
thick = "#define DENSITY 2.0";

#[compute]
#version 450

#VERSION_DEFINES

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;
layout(binding = 0, r32f) writeonly uniform image3D fog;

void main() {
	imageStore(fog, ivec3(gl_GlobalInvocationID), vec4(gl_GlobalInvocationID.z * DENSITY));
}
