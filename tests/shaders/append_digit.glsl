#[compute]
#version 450

// The digits of the result spell the order in which dispatches ran.
layout(local_size_x = 1) in;

layout(set = 0, binding = 0, std430) buffer Trace {
	uint trace[];
};

layout(push_constant) uniform Parameters {
	uint digit;
};

void main() {
	trace[gl_GlobalInvocationID.x] = trace[gl_GlobalInvocationID.x] * 10u + digit;
}
