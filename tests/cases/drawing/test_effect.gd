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
