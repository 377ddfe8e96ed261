#[versions]

double = "#define FACTOR 2.0";
triple = "#define FACTOR 3.0";

#[compute]
#version 450

#VERSION_DEFINES

layout(local_size_x = 8) in;

layout(set = 0, binding = 0, std430) buffer Numbers {
	float data[];
};

void main() {
	data[gl_GlobalInvocationID.x] *= FACTOR;
}
