extends DrawingCase


func make_effect():
	var effect := ComputeEffect.new()
	effect.shader = shader("drawing/tint")
	effect.set_shader_parameter("tint", Color.RED)
	return effect


func viewport_with(effect):
	var viewport = make_viewport(true)
	viewport.get_child(0).compositor = Compositor.new()
	viewport.get_child(0).compositor.compositor_effects = [effect]
	var box := MeshInstance3D.new()
	box.mesh = BoxMesh.new()
	box.scale = Vector3(8, 8, 1)
	box.position = Vector3(32, 32, 0)
	viewport.add_child(box)
	return viewport


func halves(side, tint):
	return {
		Vector2i(side / 2 - 2, 2): Color.BLACK,
		Vector2i(side / 2 + 1, 2): tint,
		Vector2i(side - 1, side - 1): tint,
		Vector2i(side / 2, side / 2): Color.BLUE,
	}


func test_it_runs_in_every_viewport_at_every_size_or_says_why_not():
	if not draws():
		return
	var effect = make_effect()
	var viewports = [viewport_with(effect), viewport_with(effect)]
	if RenderingServer.get_current_rendering_method() != "forward_plus":
		expect_error("ComputeEffect (tint.glsl)", "use Forward+")
		await frames(5)
		await shows(viewports[0], {Vector2i(60, 2): Color.BLACK})
		return
	for side in [33, 100, 20]:
		viewports[1].size = Vector2i(side, side)
		await shows(viewports[1], halves(side, Color.RED))
		await shows(viewports[0], halves(64, Color.RED))
	effect.set("shader_parameter/tint", Color.GREEN)
	await shows(viewports[0], halves(64, Color.GREEN))


func test_its_parameters_are_properties_that_save():
	if not ComputeServer.has_device():
		skip("an effect needs a device")
		return
	ResourceSaver.save(make_effect(), "user://effect.tres")
	var effect = ResourceLoader.load("user://effect.tres", "", 0)
	equal(effect.get_shader_parameter("tint"), Color.RED)
	var names = effect.get_property_list().map(func(property): return property.name)
	equal(names.filter(func(name): return "/" in name), ["shader_parameter/tint"])
	expect_error("tnit", "tint")
	check(effect.set_shader_parameter("tnit", 1) != OK)


func compile(declarations, color, image = "rgba16f) uniform image2D color_image"):
	var lines := [
		"#version 450",
		"layout(local_size_x = 8, local_size_y = 8) in;",
		"layout(binding = 0, %s; %s" % [image, declarations],
		"void main() { imageStore(%s, ivec2(gl_GlobalInvocationID.xy), %s); }",
	]
	return ComputeServer.compile("\n".join(lines) % [image.get_slice(" ", 3), color])


func can_store() -> bool:
	var can = RenderingServer.get_current_rendering_method() == "forward_plus"
	if not can:
		skip("only Forward+ stores to the colour buffer")
	return can and draws()


func test_a_matrix_named_view_is_the_users_and_a_reload_keeps_it():
	if not can_store():
		return
	var matrix := "layout(push_constant) uniform Push { mat4 view; };"
	var effect := ComputeEffect.new()
	effect.shader = compile(matrix, "view[0]")
	effect.set_shader_parameter("view", Projection.IDENTITY)
	check(effect.get_property_list().any(func(info): return info.name == "shader_parameter/view"))
	var viewport = viewport_with(effect)
	await shows(viewport, {Vector2i(2, 2): Color.RED})
	effect.shader.set_bytecode(compile(matrix, "view[1]").get_spirv())
	await shows(viewport, {Vector2i(2, 2): Color.GREEN})


func test_it_follows_the_main_viewports_camera():
	if not can_store():
		return
	var camera: Camera2D = add(Camera2D.new())
	var effect := ComputeEffect.new()
	var include := '\n#include "res://addons/compute_nodes/include/camera.glslinc"'
	effect.shader = compile(include, "vec4(camera_position(), 1)")
	var viewport = viewport_with(effect)
	for color in [Color.RED, Color.GREEN]:
		camera.position = Vector2(color.r, color.g)
		await shows(viewport, {Vector2i(2, 2): color})


func test_shader_version_picks_the_code_and_is_saved():
	if not can_store():
		return
	var image := "rgba16f) uniform image2D color_image"
	var effect := ComputeEffect.new()
	var file := RDShaderFile.new()
	file.set_bytecode(compile("", "vec4(1, 0, 0, 1)", image).get_spirv(), "red")
	file.set_bytecode(compile("", "vec4(0, 1, 0, 1)", image).get_spirv(), "green")
	effect.shader_version = "red"
	effect.shader = file
	var viewport = viewport_with(effect)
	await shows(viewport, {Vector2i(2, 2): Color.RED})
	effect.shader_version = "green"
	await shows(viewport, {Vector2i(2, 2): Color.GREEN})
	equal(effect.duplicate().shader_version, &"green")


func test_mistakes_in_the_filled_ports_are_named_once():
	if not can_store():
		return
	var effect := ComputeEffect.new()
	expect_warning('"color_image" declares rgba8', "rgba16f")
	effect.shader = compile("", "vec4(1)", "rgba8) uniform image2D color_image")
	await frames(3)
	expect_error('"screen"', 'must be named "color_image"')
	effect.shader = compile("", "vec4(1)", "rgba16f) uniform image2D screen")
	var viewport = viewport_with(effect)
	await frames(3)
	for attempt in 2:
		expect_error('"depth_texture" must be a sampler2D')
		effect.shader = compile(
			"layout(binding = 1) buffer B { vec4 depth; } depth_texture;", "vec4(1)"
		)
		await shows(viewport, {Vector2i(2, 2): Color.BLACK})
		effect.shader = compile("", "vec4(1)")
		await shows(viewport, {Vector2i(2, 2): Color.WHITE})


func test_a_server_ignores_it():
	if DisplayServer.get_name() != "headless":
		skip("this is no server")
		return
	var effect = make_effect()
	await frames(3)
	equal(effect.get_shader_parameter("tint"), Color.RED)


func test_it_prints_and_asserts():
	if RenderingServer.get_current_rendering_method() != "forward_plus" or not OS.is_debug_build():
		skip("it needs Forward+ and a debug build")
		return
	if not draws():
		return
	var effect := ComputeEffect.new()
	effect.shader = (
		ComputeServer
		. compile(
			"""#version 450
		#include "res://addons/compute_nodes/include/debug.glslinc"
		layout(binding = 0, rgba16f) uniform image2D color_image;
		layout(push_constant) uniform P { bool fails; };
		void main() {
			if (gl_GlobalInvocationID.xy == uvec2(3)) { debugPrintfEXT("here"); ASSERT(!fails); }
		}"""
		)
	)
	var lines := record_prints()
	viewport_with(effect)
	await until(func(): return lines.size() > 2)
	check(lines[0].ends_with("invocation (3, 3, 0): here"), lines[0])
	expect_error("invocation (3, 3, 0) failed the ASSERT at line 6")
	effect.set_shader_parameter("fails", true)
	await frames(12)
	effect.enabled = false
	await frames(6)


func test_it_follows_a_noise_and_a_gradient():
	if not can_store():
		return
	var declarations = """
		#include "res://addons/compute_nodes/include/noise.glslinc"
		layout(binding = 1) uniform sampler2D colors;
		layout(binding = 2) uniform Layers { Noise grain; };"""
	var effect := ComputeEffect.new()
	effect.shader = compile(
		declarations, "texture(colors, vec2(grain.seed + grain.noise_type - 1))"
	)
	var noise := FastNoiseLite.new()
	var gradient := Gradient.new()
	effect.set_shader_parameter("grain", noise)
	effect.bind("colors", gradient)
	var viewport = viewport_with(effect)
	var changes = [
		[gradient.set_color.bind(0, Color.RED), Color.RED],
		[noise.set.bind("seed", 1), Color.WHITE],
		[gradient.set_color.bind(1, Color.GREEN), Color.GREEN],
		[noise.set.bind("noise_type", FastNoiseLite.TYPE_SIMPLEX), Color.RED],
	]
	for change in changes:
		change[0].call()
		await shows(viewport, {Vector2i(60, 2): change[1]})
