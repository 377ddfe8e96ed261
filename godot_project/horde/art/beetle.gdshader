shader_type canvas_item;

// An instance's custom data holds how far it is through its stride (x), and how white it flashes (y).

const float PICTURES = 6.0;

varying flat vec3 tint;
varying flat float flash;

void vertex() {
	UV.x = (UV.x + floor(INSTANCE_CUSTOM.x * PICTURES)) / PICTURES;
	tint = COLOR.rgb;
	flash = INSTANCE_CUSTOM.y;
}

void fragment() {
	vec4 texel = texture(TEXTURE, UV);
	// Grey takes the tint, and the eyes keep their colour.
	vec3 color = mix(texel.rgb * tint, texel.rgb, min((texel.r - texel.b) * 2.0, 1.0));
	COLOR = vec4(mix(color, vec3(1.0), flash), texel.a);
}
