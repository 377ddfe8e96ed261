#[compute]
#version 450
#extension GL_ARB_gpu_shader_int64 : require

layout(local_size_x = 64) in;
layout(set = 0, binding = 0, std430) buffer Numbers { float data[]; } numbers;

void main() {
	numbers.data[0] = float(uint64_t(gl_GlobalInvocationID.x) << 40);
}
