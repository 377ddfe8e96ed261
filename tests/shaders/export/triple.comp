#version 450
#include "factor.glslinc"

layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };

void main() {
	data[gl_GlobalInvocationID.x] *= FACTOR;
}
