extends DrawingCase

const COLOR := "layout(binding = 0, rgba16f) uniform image2D color_image;"


func configurations() -> Array:
	return ["forward"]


## [param body] has the pixel as [code]at[/code], and its place from 0 to 1 as [code]uv[/code].
func effect_of(declarations, body, scale = 1.0):
	var effect := ComputeEffect.new()
	effect.resolution_scale = scale
	var lines := [
		"#version 450",
		"layout(local_size_x = 8, local_size_y = 8) in;",
		"layout(push_constant) uniform Parameters { vec2 raster_size; };",
		declarations,
		"void main() { ivec2 at = ivec2(gl_GlobalInvocationID.xy);",
		"vec2 uv = (vec2(at) + 0.5) / raster_size;",
		body + "}",
	]
	effect.shader = ComputeServer.compile("\n".join(lines))
	return effect


## It shows a white wall on its left half.
func viewport_with(effects):
	var viewport = make_viewport(true)
	viewport.get_child(0).compositor = Compositor.new()
	viewport.get_child(0).compositor.compositor_effects = effects
	var wall := MeshInstance3D.new()
	wall.mesh = QuadMesh.new()
	wall.scale = Vector3(64, 200, 1)
	wall.material_override = StandardMaterial3D.new()
	wall.material_override.emission_enabled = true
	wall.material_override.emission = Color.WHITE
	wall.material_override.albedo_color = Color.BLACK
	viewport.add_child(wall)
	return viewport


func sides(viewport, left, right):
	var size = viewport.size
	return shows.bind(viewport, {Vector2i(1, 1): left, size - Vector2i(2, 2): right})


func test_a_chain_holds_through_resizes_scaling_and_msaa_in_each_viewport():
	var mirror = effect_of(
		"""layout(binding = 0) uniform sampler2D screen_texture;
		layout(binding = 1, r16f) writeonly uniform image2D temp_half;""",
		"imageStore(temp_half, at, textureLod(screen_texture, 1.0 - uv, 0.0));",
		0.5
	)
	var show = effect_of(
		COLOR + "layout(binding = 1) uniform sampler2D temp_half;",
		"""bool is_half = textureSize(temp_half, 0) == (ivec2(raster_size) + 1) / 2;
		imageStore(color_image, at, vec4(textureLod(temp_half, uv, 0.0).r, is_half, 0, 1));"""
	)
	var viewports = [viewport_with([mirror, show]), viewport_with([mirror, show])]
	for change in [
		["size", Vector2i(33, 35)],
		["scaling_3d_scale", 0.6],
		["msaa_3d", Viewport.MSAA_4X],
		["size", Vector2i(100, 90)]
	]:
		viewports[1].set(change[0], change[1])
		await frames(2)
		for viewport in viewports:
			await sides(viewport, Color.GREEN, Color.YELLOW).call()
	mirror.resolution_scale = 0.25
	await sides(viewports[0], Color.BLACK, Color.RED).call()


func test_the_screen_is_a_copy_that_stores_do_not_change():
	var mirror = effect_of(
		COLOR + "layout(binding = 1) uniform sampler2D screen_texture;",
		"imageStore(color_image, at, textureLod(screen_texture, 1.0 - uv, 0.0));"
	)
	await sides(viewport_with([mirror]), Color.BLACK, Color.WHITE).call()
	mirror.bind("screen_texture", ImageTexture.create_from_image(plain_image(Color.BLUE)))
	await sides(viewport_with([mirror]), Color.BLUE, Color.BLUE).call()


func test_a_temporary_texture_keeps_the_frame_before():
	var show = effect_of(
		COLOR + "layout(binding = 1) uniform sampler2D temp_history;",
		"imageStore(color_image, at, vec4(textureLod(temp_history, uv, 0.0).r > 5.0, 0, 0, 1));"
	)
	var count = effect_of(
		"layout(binding = 0, r32f) uniform image2D temp_history;",
		"imageStore(temp_history, at, imageLoad(temp_history, at) + 1.0);"
	)
	await sides(viewport_with([show, count]), Color.RED, Color.RED).call()


func test_normals_and_velocities_are_filled():
	var effect = effect_of(
		(
			COLOR
			+ """layout(binding = 1) uniform sampler2D normal_roughness_texture;
			layout(binding = 2) uniform sampler2D velocity_texture;"""
		),
		"""bool faces_us = textureLod(normal_roughness_texture, uv, 0.0).z > 0.9;
		bool moves = abs(textureLod(velocity_texture, uv, 0.0).y) > 1e-3;
		imageStore(color_image, at, vec4(faces_us, faces_us && moves, 0, 1));"""
	)
	var viewport = viewport_with([effect])
	await sides(viewport, Color.RED, Color.BLACK).call()
	var wall = viewport.get_child(1)
	var shake := func(): wall.position.y = 1.0 - wall.position.y
	get_tree().process_frame.connect(shake)
	viewport.msaa_3d = Viewport.MSAA_4X
	await sides(viewport, Color.YELLOW, Color.BLACK).call()
	get_tree().process_frame.disconnect(shake)


func test_velocities_under_fsr_2_are_those_without_it():
	if OS.has_environment("TEST_TARGET"):
		skip("the engine's FSR 2 needs a desktop GPU's limits")
		return
	var effect = effect_of(
		COLOR + "layout(binding = 1) uniform sampler2D velocity_texture;",
		"""vec2 pixels = textureLod(velocity_texture, uv, 0.0).xy * raster_size;
		bvec2 is = bvec2(length(pixels) < 0.2, distance(pixels, vec2(0, -1)) < 0.2);
		imageStore(color_image, at, vec4(is, 0, 1));"""
	)
	for mode in [Viewport.SCALING_3D_MODE_BILINEAR, Viewport.SCALING_3D_MODE_FSR2]:
		var viewport = viewport_with([effect])
		viewport.scaling_3d_mode = mode
		viewport.get_child(1).scale.y = 1e4
		await shows(viewport, {Vector2i(8, 32): Color.RED})
		var rise := func(): viewport.get_child(0).position.y += 1.0
		get_tree().process_frame.connect(rise)
		await shows(viewport, {Vector2i(8, 32): Color.GREEN})
		get_tree().process_frame.disconnect(rise)
		viewport.free()


func test_a_temporary_texture_goes_with_its_effects_and_has_a_limit():
	var viewport = viewport_with([])
	var compositor = viewport.get_child(0).compositor
	var device := RenderingServer.get_rendering_device()
	var used := func(): return device.get_memory_usage(RenderingDevice.MEMORY_TEXTURES)
	var port := "layout(binding = 0, rgba16f) uniform image2D temp_own;"
	await frames(10)
	var before = used.call()
	compositor.compositor_effects = [effect_of(port, "imageStore(temp_own, at, vec4(1));", 4.0)]
	await until(func(): return used.call() > before)
	compositor.compositor_effects = []
	await until(func(): return used.call() <= before)
	viewport.size = Vector2i(ComputeServer.get_limits().max_texture_size / 4 + 8, 4)
	expect_error("temp_own", "past the device's limit", "resolution_scale")
	compositor.compositor_effects = [effect_of(port, "imageStore(temp_own, at, vec4(1));", 4.0)]
	await frames(10)


func test_an_effect_that_cannot_take_hold_says_so_once():
	var red := "imageStore(color_image, at, vec4(1, 0, 0, 1));"
	var early = effect_of(COLOR, red)
	early.effect_callback_type = CompositorEffect.EFFECT_CALLBACK_TYPE_PRE_TRANSPARENT
	var viewport = viewport_with([early])
	await sides(viewport, Color.RED, Color.RED).call()
	expect_warning("MSAA", "Post Transparent")
	viewport.msaa_3d = Viewport.MSAA_4X
	await sides(viewport, Color.WHITE, Color.BLACK).call()
	expect_warning("draws over")
	viewport.msaa_3d = Viewport.MSAA_DISABLED
	early.effect_callback_type = CompositorEffect.EFFECT_CALLBACK_TYPE_PRE_OPAQUE
	await frames(4)
	expect_warning("no effect", "temp_typo")
	viewport_with([effect_of(COLOR + "layout(binding = 1) uniform sampler2D temp_typo;", red)])
	await frames(8)
	expect_error("temp_cube", "sampler2D or image2D")
	viewport_with([effect_of(COLOR + "layout(binding = 1) uniform samplerCube temp_cube;", red)])
	await frames(4)
	expect_error("resolution_scale")
	early.resolution_scale = 0.0
