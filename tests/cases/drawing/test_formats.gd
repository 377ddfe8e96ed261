extends DrawingCase
## Every format of the engine's, on the way in, on the screen and in a file.

const FILL := """#version 450
layout(local_size_x = 1) in;
layout(binding = 0, %s) writeonly uniform image2D picture;
void main() { imageStore(picture, ivec2(gl_GlobalInvocationID.xy), vec4(0.5, 0.25, 0.75, 1)); }"""
const SHOWN := {
	rgba8 = Image.FORMAT_RGBA8,
	r8 = Image.FORMAT_R8,
	rg8 = Image.FORMAT_RG8,
	rgba16f = Image.FORMAT_RGBAH,
	r32f = Image.FORMAT_RF,
}


## Godot 4.6 added two formats.
func shown():
	var all = SHOWN.duplicate()
	for format in ["r16", "rgba16"]:
		var constant = "FORMAT_" + format.to_upper()
		if ClassDB.class_has_integer_constant("Image", constant):
			all[StringName(format)] = ClassDB.class_get_integer_constant("Image", constant)
	return all


func test_every_image_format_is_converted_or_refused_by_name():
	var names = ClassDB.class_get_enum_constants("Image", "Format")
	var texture = make_texture()
	texture.format = RenderingDevice.DATA_FORMAT_R32G32B32A32_SFLOAT
	for format in Image.FORMAT_MAX:
		var image := Image.create_empty(8, 8, false, format)
		if image.is_compressed():
			continue
		image.fill(Color(3, 2, 1, 1) if names[format].ends_with("I") else Color(0.8, 0.4, 0.2, 0.6))
		for target in [texture, make_texture()]:
			equal(target.write(image), OK, names[format])
			near(
				(await target.read().wait_async()).get_pixel(7, 7),
				image.get_pixel(7, 7),
				0.02,
				names[format]
			)


func show_in(viewport, texture, is_3d):
	var node = MeshInstance3D.new() if is_3d else Sprite2D.new()
	node.scale *= 200
	if is_3d:
		node.mesh = QuadMesh.new()
		node.material_override = StandardMaterial3D.new()
		node.material_override.shading_mode = BaseMaterial3D.SHADING_MODE_UNSHADED
		node.material_override.albedo_texture = texture
	else:
		node.texture = texture
	viewport.add_child(node)
	return node


func test_texels_look_as_they_do_in_an_image_texture(backend):
	if not draws():
		return
	for is_3d in [false, true]:
		var viewports = [make_viewport(is_3d), make_viewport(is_3d)]
		for format in shown():
			var texture = make_texture()
			var kernel = add(ComputeKernel.new())
			kernel.backend = backend
			kernel.shader = ComputeServer.compile(FILL % format)
			kernel.bind("picture", texture)
			kernel.dispatch()
			var plain = ImageTexture.create_from_image(
				plain_image(Color(0.5, 0.25, 0.75), 4, shown()[format])
			)
			var nodes = [
				show_in(viewports[0], plain, is_3d),
				show_in(viewports[1], texture.get_texture(), is_3d)
			]
			await frames(3)
			check(
				await shows(viewports[1], {Vector2i(9, 40): pixel(viewports[0], Vector2i(9, 40))}),
				"%s, 3D: %s" % [format, is_3d]
			)
			nodes.map(func(node): node.free())


func test_it_saves_pictures_and_resources(backend):
	var texture = make_texture()
	texture.mipmaps = true
	var kernel = add(ComputeKernel.new())
	kernel.backend = backend
	kernel.shader = ComputeServer.compile(FILL % "rgba16f")
	kernel.bind("picture", texture)
	kernel.dispatch()
	for extension in ["PNG", "exr", "res", "tres"]:
		var path = "user://baked.%s" % extension
		var is_missing = (
			extension == "exr"
			and plain_image(Color.RED, 2, Image.FORMAT_RF).save_exr_to_buffer().is_empty()
		)
		if is_missing:
			expect_error("cannot write EXR")
		equal(await texture.save(path).wait_async(), null if is_missing else true)
		if not is_missing:
			var is_resource = extension.ends_with("res")
			var image = (
				ResourceLoader.load(path, "", 0).get_image()
				if is_resource
				else Image.load_from_file(path)
			)
			near(image.get_pixel(3, 3), Color(0.5, 0.25, 0.75), 0.01, extension)
			equal(image.has_mipmaps(), is_resource)
			DirAccess.remove_absolute(path)


func test_it_saves_layers_and_slices_as_resources():
	for type in [ComputeTexture.TYPE_2D_ARRAY, ComputeTexture.TYPE_3D]:
		var texture = make_texture(Vector3i.ONE, type)
		texture.mipmaps = true
		texture.write([plain_image(Color.RED), plain_image(Color.BLUE)])
		expect_error("save it as .res")
		refused(texture.save("user://baked.png"))
		if not ComputeServer.has_device():
			expect_error("without a RenderingDevice")
			equal(await texture.save("user://baked.res").wait_async(), null)
			continue
		equal(texture.save("user://baked.res").wait(), true)
		var loaded = ResourceLoader.load("user://baked.res", "", 0)
		await frames(2)
		var second = loaded.get_data()[1] if loaded is Texture3D else loaded.get_layer_data(1)
		equal([second.get_pixel(1, 1), loaded.has_mipmaps()], [Color.BLUE, true])
		DirAccess.remove_absolute("user://baked.res")
		await frames(2)


func test_the_last_save_to_a_path_stays():
	var texture = make_texture()
	var jobs := []
	for side in [700, 4]:
		texture.write(FastNoiseLite.new().get_image(side, side))
		jobs.append(texture.save("user://twice.png"))
	for job in jobs:
		equal(await job.wait_async(), true)
	equal(Image.load_from_file("user://twice.png").get_width(), 4)
	DirAccess.remove_absolute("user://twice.png")


func test_a_bad_path_is_refused():
	expect_error("picture.jpg", ".png")
	refused(make_texture().save("user://picture.jpg"), ERR_INVALID_PARAMETER)
	expect_error("folder does not exist")
	refused(make_texture().save("user://nowhere/picture.png"), ERR_CANT_CREATE)


func test_a_duplicated_branch_shows_its_own_texture():
	var top = add(Node2D.new())
	var texture = make_texture(Vector3i(4, 4, 1), 0, top)
	for sprite in [Sprite2D.new(), TextureRect.new()]:
		top.add_child(sprite)
		sprite.texture = texture.get_texture()
	var copy = add(top.duplicate())
	check(copy.get_child(0).get_texture() != texture.get_texture())
	for branch in [top, copy]:
		for index in [1, 2]:
			equal(branch.get_child(index).texture, branch.get_child(0).get_texture())
