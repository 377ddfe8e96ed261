shader_type spatial;

uniform sampler2D height : filter_linear, repeat_disable;

void vertex() {
	VERTEX.y += texture(height, UV).r * 0.03;
}

void fragment() {
	vec2 texel = 1.0 / vec2(textureSize(height, 0));
	float here = texture(height, UV).r;
	vec2 slope = vec2(texture(height, UV + vec2(texel.x, 0.0)).r, texture(height, UV + vec2(0.0, texel.y)).r) - here;
	NORMAL = normalize((VIEW_MATRIX * vec4(-slope.x * 2.0, 1.0, -slope.y * 2.0, 0.0)).xyz);
	ALBEDO = vec3(0.05, 0.25, 0.4);
	ROUGHNESS = 0.25;
}
