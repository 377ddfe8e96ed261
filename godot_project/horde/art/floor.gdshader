shader_type canvas_item;

// Flagstones, with the texture's stains on them and the player's light.

uniform vec2 player;

varying vec2 place;

float hash(vec2 cell) {
	return fract(sin(dot(cell, vec2(12.99, 78.23))) * 437.585);
}

void vertex() {
	place = (MODEL_MATRIX * vec4(VERTEX, 0.0, 1.0)).xy;
}

void fragment() {
	vec2 stones = place / 64.0;
	vec2 to_joint = 0.5 - abs(fract(stones) - 0.5);
	float stone = mix(0.6, 0.9 + 0.2 * hash(floor(stones)), smoothstep(0.0, 0.04, min(to_joint.x, to_joint.y)));
	float light = 1.0 / (1.0 + dot(place - player, place - player) / 60000.0);
	vec3 color = stone * mix(vec3(0.055, 0.065, 0.11), vec3(0.42, 0.3, 0.2), light);
	float stain = smoothstep(0.2, 0.55, texture(TEXTURE, UV).r);
	COLOR = vec4(mix(color, vec3(0.3, 0.05, 0.2) * (0.5 + light), stain * 0.7), 1.0);
}
