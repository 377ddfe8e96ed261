#[compute]
#version 450

layout(local_size_x = 1) in;

struct Tick {
	float delta;
	float time;
	uint frame;
	uint iteration;
};

layout(set = 0, binding = 0, std430) buffer Ticks {
	uint used;
	Tick data[];
} ticks;

layout(push_constant) uniform Parameters {
	float delta;
	float time;
	uint frame;
	uint iteration;
};

void main() {
	if (ticks.used < ticks.data.length()) {
		ticks.data[ticks.used++] = Tick(delta, time, frame, iteration);
	}
}
