extends DrawingCase

const CORNER = Vector2i(2, 2)


func paint(kernel, color):
	kernel.set_shader_parameter("color", color)
	kernel.dispatch()


func show_on_sprite(texture, viewport):
	var sprite := Sprite2D.new()
	sprite.centered = false
	sprite.texture = texture
	viewport.add_child(sprite)
	return sprite


func test_a_view_survives_resizing_rotation_and_its_node(backend):
	if not draws():
		return
	var viewport = make_viewport()
	var texture = make_texture(Vector3i(8, 8, 1))
	texture.history = 1
	var kernel = make_kernel("drawing/paint", backend, {canvas = texture})
	var view = texture.get_texture()
	show_on_sprite(view, viewport)
	paint(kernel, Color.RED)
	await shows(viewport, {CORNER: Color.RED, Vector2i(20, 20): Color.BLACK})
	texture.size = Vector3i(32, 32, 1)
	paint(kernel, Color.GREEN)
	await shows(viewport, {Vector2i(20, 20): Color.GREEN, Vector2i(40, 40): Color.BLACK})
	texture.swap()
	paint(kernel, Color.BLUE)
	await shows(viewport, {CORNER: Color.BLUE})
	texture.swap()
	await shows(viewport, {CORNER: Color.GREEN})
	check(texture.get_texture() == view)
	equal(view.get_image().get_pixel(31, 31), Color.GREEN)
	texture.free()
	await frames(5)
	await shows(viewport, {CORNER: Color.GREEN})


func test_drawing_from_the_main_device_moves_no_bytes():
	if not ComputeServer.has_device():
		skip("there is no main device")
		return
	var viewport = make_viewport()
	var texture = make_texture()
	var kernel = make_kernel("drawing/paint", ComputeServer.BACKEND_FRAME, {canvas = texture})
	show_on_sprite(texture.get_texture(), viewport)
	var before = [stat("bytes_uploaded"), stat("bytes_downloaded")]
	paint(kernel, Color.RED)
	await shows(viewport, {CORNER: Color.RED})
	equal([stat("bytes_uploaded"), stat("bytes_downloaded")], before)


func test_arrays_and_volumes_reach_a_material(backend):
	if not draws():
		return
	var uses = {array = [1, "sampler2DArray", "1.0"], volume = [2, "sampler3D", "0.75"]}
	for version in uses:
		var viewport = make_viewport()
		var texture = make_texture(Vector3i(1, 1, 2), uses[version][0])
		var kernel = make_version("number_cells", version, backend, {cells = texture})
		var material := ShaderMaterial.new()
		material.shader = Shader.new()
		material.shader.code = (
			"shader_type canvas_item; uniform %s cells : filter_nearest;" % uses[version][1]
			+ (
				"void fragment() { COLOR.r = texture(cells, vec3(UV, %s)).r / 200.0; }"
				% uses[version][2]
			)
		)
		material.set_shader_parameter("cells", texture.get_texture())
		viewport.get_child(0).material = material
		kernel.dispatch()
		await shows(viewport, {CORNER: Color(0.5, 0, 0)})
		kernel.dispatch()
		await shows(viewport, {CORNER: Color.RED})


func test_a_volumes_view_gives_its_slices(backend):
	var texture = make_texture(Vector3i(1, 1, 2), 2)
	var view = texture.get_texture()
	make_version("number_cells", "volume", backend, {cells = texture}).dispatch()
	var bytes_of = func(images): return images.map(func(image): return image.get_data())
	var slices = bytes_of.call(await texture.read().wait_async())
	check(slices[0] != slices[1])
	await frames(3)
	equal(bytes_of.call(view.get_data()), slices)

	var copy = add(ComputeTexture.new())
	copy.type = texture.type
	copy.initial_image = view
	equal(bytes_of.call(await copy.read().wait_async()), slices)

	texture.view = null
	equal(bytes_of.call(view.get_data()), [PackedByteArray([0, 0, 0, 0])])


func test_an_arrays_view_gives_its_layers(backend):
	if not ComputeServer.has_device():
		skip("with no device the engine reads any array's layers as 8-bit colours, or not at all")
		return
	var texture = make_texture(Vector3i(1, 1, 2), 1)
	var view = texture.get_texture()
	make_version("number_cells", "array", backend, {cells = texture}).dispatch()
	var layers = await texture.read().wait_async()
	await until(func(): return view.get_layers() == 2)
	await frames(3)
	equal(view.get_layer_data(1).get_data(), layers[1].get_data())


func test_a_saved_scene_draws_with_no_script_and_saves_no_pixels(backend):
	if not draws():
		return
	var root = own(Node2D.new())
	var pipeline = make_pipeline(backend, root)
	pipeline.run_mode = ComputePipeline.RUN_ONCE
	var texture = make_texture(Vector3i(16, 16, 1), 0, pipeline)
	texture.name = "Canvas"
	make_kernel("drawing/paint", 0, {}, pipeline)
	texture.view = ComputeView2D.new()
	show_on_sprite(texture.view, root)
	for node in root.find_children("*", "", true, false):
		node.owner = root
	var scene = PackedScene.new()
	scene.pack(root)
	ResourceSaver.save(scene, "user://view.tscn")
	check(not FileAccess.get_file_as_string("user://view.tscn").contains('type="Image"'))

	var viewport = make_viewport()
	var saved = ResourceLoader.load("user://view.tscn", "", 0)
	for color in [Color.RED, Color.BLUE]:
		var copy = saved.instantiate()
		copy.position.x = 32 * color.b
		copy.get_child(0).set_shader_parameter("color", color)
		viewport.add_child(copy)
	await shows(viewport, {CORNER: Color.RED, Vector2i(34, 2): Color.BLUE})


func test_a_shared_material_shows_the_first_instance(backend):
	if not draws():
		return
	var root = own(ColorRect.new())
	var texture = make_texture(Vector3i(4, 4, 1), 0, root)
	texture.owner = root
	texture.view = ComputeView2D.new()
	var code := Shader.new()
	code.code = "shader_type canvas_item; uniform sampler2D t;"
	code.code += "void fragment() { COLOR = texture(t, UV); }"
	root.size = Vector2(8, 8)
	root.material = ShaderMaterial.new()
	root.material.shader = code
	root.material.set_shader_parameter("t", texture.view)
	var scene = PackedScene.new()
	scene.pack(root)
	ResourceSaver.save(scene, "user://shared.tscn")

	var viewport = make_viewport()
	var saved = ResourceLoader.load("user://shared.tscn", "", 0)
	var copies = []
	for color in [Color.RED, Color.BLUE]:
		copies.append(saved.instantiate())
		viewport.add_child(copies[-1])
		paint(make_kernel("drawing/paint", backend, {canvas = copies[-1].get_child(0)}), color)
	await shows(viewport, {CORNER: Color.RED})
	copies[0].free()
	await shows(viewport, {CORNER: Color.BLUE})
	copies[1].get_child(0).free()
	await frames(5)
	await shows(viewport, {CORNER: Color.BLUE})


func test_a_view_bound_to_a_port_stands_for_its_texture(backend):
	var texture = make_texture()
	var kernel = make_kernel("drawing/paint", backend, {canvas = texture.get_texture()})
	paint(kernel, Color.RED)
	equal(texture.read().wait().get_pixel(0, 0), Color.RED)


func test_a_new_type_gets_a_new_view():
	var texture = make_texture()
	check(texture.get_texture() is Texture2D)
	texture.type = ComputeTexture.TYPE_3D
	check(texture.get_texture() is Texture3D)
	equal(texture.get_texture().get_width(), 4)


func test_a_format_that_cannot_be_displayed_is_an_error():
	var texture = make_texture()
	texture.format = RenderingDevice.DATA_FORMAT_R32_UINT
	expect_error("Texels", "cannot display r32ui")
	check(texture.get_texture() == null)
