#[compute]
#version 450

// Appends what the clock says.
#include "res://addons/compute_nodes/include/append.glslinc"

layout(local_size_x = 1) in;

struct Stamp {
	int frame;
	float time;
	float delta;
	float step_fraction;
	int mark;
};

APPEND_BUFFER(0, Stamp, stamps);

layout(push_constant) uniform Parameters {
	int frame;
	float time;
	float delta;
	float step_fraction;
	int mark;
};

void main() {
	APPEND(stamps, Stamp(frame, time, delta, step_fraction, mark));
}
