@tool
extends EditorCase

const SOURCE := """#version 450
#include "res://addons/compute_nodes/include/noise.glslinc"
layout(local_size_x = 8) in;
layout(binding = 0, r32f) writeonly uniform image2D picture;
layout(binding = 1) uniform sampler2D profile;
layout(binding = 2) uniform Layers { Noise hills; };
void main() {
	float height = noise_2d(hills, vec2(30)) + texture(profile, vec2(0)).r;
	imageStore(picture, ivec2(gl_GlobalInvocationID.xy), vec4(height));
}"""


func shows(image, noise, lift):
	return image and absf(image.get_pixel(0, 0).r - noise.get_noise_2d(30, 30) - lift) < 1e-4


func test_a_picked_noise_and_curve_are_previewed_undone_and_saved():
	var root := ComputePipeline.new()
	root.name = "Land"
	root.run_mode = ComputePipeline.RUN_ONCE
	child(root, ComputeTexture.new(), "Picture", {size = Vector3i(8, 1, 1)})
	child(root, ComputeKernel.new(), "Shape", {shader = await import("shape.comp", SOURCE)})
	root = await open(root)
	var kernel = root.get_node("Shape")
	kernel.only_when_changed = true
	await inspect(kernel)
	var noise := FastNoiseLite.new()
	var curve := Curve.new()
	curve.add_point(Vector2.ZERO)
	editor_of("binding_texture/profile").emit_changed("binding_texture/profile", curve)
	await inspect(kernel)
	var picker = editor_of("shader_parameter/hills")
	equal(find(picker, "EditorResourcePicker")[0].base_type, "FastNoiseLite")
	picker.emit_changed("shader_parameter/hills", noise)
	history().undo()
	equal(kernel.get("shader_parameter/hills"), null)
	history().redo()
	root.run_in_editor = true
	for lift in [0.0, 0.5, 1.0]:
		if lift == 0.5:
			noise.seed = 12
		else:
			curve.set_point_value(0, lift)
		var expected = curve.sample(0)
		await frames(10)
		await until(func(): return shows(root.get_node("Picture").read().wait(), noise, expected))
	editor.save_scene()
	check("seed = 12" in read(root.scene_file_path) and '"Curve"' in read(root.scene_file_path))


func test_a_shader_texture_follows_its_file_and_shows_its_error():
	var texture := ComputeShaderTexture2D.new()
	var noise := FastNoiseLite.new()
	texture.shader = await import("sky.comp", SOURCE)
	texture.size = Vector2i(8, 8)
	# The inspector's history keeps the texture, and on a device its RIDs, past this test.
	texture.backend = ComputeServer.BACKEND_CPU
	texture.set_shader_parameter("hills", noise)
	texture.bind("profile", Curve.new())
	editor.edit_resource(texture)
	await until(func(): return shows(texture.get_image(), noise, 0))
	check(editor_of("shader_parameter/hills") and editor_of("binding/profile"))
	allow_refusals("sky.comp")
	await import("sky.comp", SOURCE.replace("vec4(height)", "vec4(hight)"))
	await until(func(): return texture.get_image() == null)
	var label = await control("Warnings")
	await until(func(): return is_instance_valid(label) and "hight" in label.text)
	await import("sky.comp", SOURCE.replace("vec4(height)", "vec4(height + 2)"))
	await until(func(): return shows(texture.get_image(), noise, 2))
