#version 450

// How many invocations make one workgroup. A multiple of 64 suits every GPU.
layout(local_size_x = 64) in;

// A port. In a ComputePipeline it finds the ComputeBuffer named Values.
layout(set = 0, binding = 0, std430) restrict buffer Values {
	float values[];
};

// Parameters. They appear in the inspector, and a pipeline fills in `time`.
layout(push_constant, std430) uniform Parameters {
	float time;
	float offset;
};

// Runs once for each element of `values`.
void main() {
	uint i = gl_GlobalInvocationID.x;
	values[i] = float(i) + offset + sin(time);
}
