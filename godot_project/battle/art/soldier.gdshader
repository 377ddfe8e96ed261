shader_type spatial;

// The model's UV says what a vertex is made of (x) and whose kit it belongs to (y).
// The instance's colour is a shade and the army. Its custom data is the clip, the phase, the kind of
// soldier, and whether he is selected.

#include "baked_animation.gdshaderinc"
#include "color.gdshaderinc"

const float CLOTH = 1.0;
const float METAL = 2.0;
const float SWORD = 1.0;
const float BANNER = 3.0;

varying flat vec3 paint;
varying flat float shine;
varying flat float glow;

void vertex() {
	mat4 pose = baked_pose(BONE_INDICES, BONE_WEIGHTS, INSTANCE_CUSTOM.x, INSTANCE_CUSTOM.y);
	vec2 part = round(UV);
	float kind = INSTANCE_CUSTOM.z;
	bool is_worn = part.y == 0.0 || part.y == kind || (part.y == SWORD && kind == BANNER);
	VERTEX = is_worn ? (pose * vec4(VERTEX, 1.0)).xyz : vec3(0.0);
	NORMAL = normalize(mat3(pose) * NORMAL);
	// The engine multiplies all of the model by the instance's colour, so the army comes as alpha.
	vec3 army = COLOR.a > 0.5 ? vec3(0.62, 0.035, 0.025) : vec3(0.03, 0.16, 0.72);
	paint = from_linear(COLOR.rgb * (part.x == CLOTH ? army : vec3(1.0)));
	shine = float(part.x == METAL);
	glow = INSTANCE_CUSTOM.w;
}

void fragment() {
	ALBEDO = paint;
	METALLIC = shine * 0.55;
	ROUGHNESS = mix(0.9, 0.38, shine);
	SPECULAR = 0.2;
	EMISSION = from_linear(vec3(0.1, 0.55, 0.7) * glow * (0.12 + 0.6 * pow(1.0 - abs(NORMAL.z), 3.0)));
}
