// The ready material of a ComputeMesh. The add-on puts the shader's type, its render modes and
// mesh.gdshaderinc before this.

uniform vec4 albedo_color : source_color = vec4(0.8, 0.8, 0.8, 1.0);
uniform sampler2D albedo_texture : source_color, hint_default_white, filter_linear_mipmap, repeat_enable;
uniform bool vertex_color_use_as_albedo = true;
uniform float roughness = 0.8;
uniform float metallic = 0.2;

void vertex() {
	COMPUTE_MESH_VERTEX;
}

void fragment() {
	ALBEDO = albedo_color.rgb * texture(albedo_texture, UV).rgb * (vertex_color_use_as_albedo ? COLOR.rgb : vec3(1.0));
	ROUGHNESS = roughness;
	METALLIC = metallic;
}
