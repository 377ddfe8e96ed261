#[compute]
#version 450

#include "res://addons/compute_nodes/include/multimesh.glslinc"
#include "../common/scatter.glslinc"

layout(local_size_x = 64) in;

struct Agent {
	vec2 position;
	vec2 velocity;
	float life;
};

layout(set = 0, binding = 0, std430) restrict buffer Agents {
	Agent agents[];
};

layout(set = 0, binding = 1) uniform sampler2D field;

layout(push_constant) uniform Parameters {
	vec2 world;
	float speed;
	float curl;
	float delta;
	uint frame;
};

void main() {
	uint i = gl_GlobalInvocationID.x;
	Agent agent = agents[i];
	// A new buffer is zero, so every agent starts here.
	if (agent.life <= 0.0) {
		agent.position = vec2(scatter(i, frame * 3u), scatter(i, frame * 3u + 1u)) * world;
		agent.life = 1.0 + 6.0 * scatter(i, frame * 3u + 2u);
	}
	float angle = textureLod(field, agent.position / world, 0.0).r * curl;
	vec2 wanted = vec2(cos(angle), sin(angle)) * speed;
	agent.velocity = mix(agent.velocity, wanted, min(4.0 * delta, 1.0));
	agent.position = mod(agent.position + agent.velocity * delta, world);
	agent.life -= delta;
	agents[i] = agent;

	set_instance_2d(i, agent.position, angle);
	set_instance_color(i, vec4(0.6 + 0.4 * cos(angle + vec3(0.0, 2.1, 4.2)), 0.8));
}
