#[compute]
#version 450

layout(local_size_x = 16) in;

struct Agent {
	vec3 position;
	float age;
	vec2 velocity;
};

layout(set = 0, binding = 0, std430) restrict readonly buffer Before {
	Agent data[];
} agent_data_previous;

layout(set = 0, binding = 1, std430) restrict writeonly buffer After {
	Agent data[];
} agent_data;

layout(set = 1, binding = 0, std140) uniform Settings {
	float speed;
	float delta;
} settings;

void main() {
	Agent agent = agent_data_previous.data[gl_GlobalInvocationID.x];
	agent.position.xy += agent.velocity * settings.speed;
	agent.age += 1.0;
	agent_data.data[gl_GlobalInvocationID.x] = agent;
}
