shader_type spatial;
render_mode unshaded, fog_disabled;

// A health bar that faces the camera. Its custom data is the health, and whether it is selected.

#include "color.gdshaderinc"

varying flat vec2 state;

void vertex() {
	MODELVIEW_MATRIX = mat4(vec4(1, 0, 0, 0), vec4(0, 1, 0, 0), vec4(0, 0, 1, 0), MODELVIEW_MATRIX[3]);
	state = INSTANCE_CUSTOM.xy;
}

void fragment() {
	vec3 full = mix(vec3(0.9, 0.25, 0.02), vec3(0.25, 0.8, 0.08), smoothstep(0.25, 0.7, state.x));
	vec3 frame = mix(vec3(0.01), vec3(1.0, 0.8, 0.25), state.y);
	bool is_frame = abs(UV.x - 0.5) > 0.47 || abs(UV.y - 0.5) > 0.3;
	ALBEDO = from_linear(is_frame ? frame : (UV.x < state.x ? full : vec3(0.02)));
}
