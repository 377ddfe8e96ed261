#[compute]
#version 450

layout(local_size_x = 1024, local_size_y = 64) in;

layout(set = 0, binding = 0, std430) buffer Numbers { float data[]; };

void main() {
	data[0] = 1.0;
}
