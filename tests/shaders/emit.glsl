#[compute]
#version 450

// Each agent whose number divides by `every` tells of itself, and of the step.
#include "res://addons/compute_nodes/include/append.glslinc"

layout(local_size_x = 64) in;

struct Event {
	int agent;
	int frame;
	vec2 place;
};

layout(set = 0, binding = 0, std430) restrict readonly buffer Agents {
	int agents[];
};

APPEND_BUFFER(1, Event, events);

layout(push_constant) uniform Parameters {
	int frame;
	int every;
};

void main() {
	int agent = agents[gl_GlobalInvocationID.x];
	if (agent % max(every, 1) == 0) {
		APPEND(events, Event(agent, frame, vec2(agent, 0.5)));
	}
}
