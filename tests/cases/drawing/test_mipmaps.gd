extends DrawingCase

const STRIPES := """#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba8) writeonly uniform image%s picture;
layout(push_constant) uniform Parameters { float blue; };
void main() {
	ivec3 at = ivec3(gl_GlobalInvocationID);
	imageStore(picture, at.%s, vec4(at.x & 1, at.z & 1, blue, 1));
}"""
const PROBE := """#version 450
layout(local_size_x = 1) in;
layout(binding = 0) uniform sampler%s picture;
layout(binding = 1) writeonly buffer Levels { vec4 levels[]; };
void main() {
	int level = int(gl_GlobalInvocationID.x);
	levels[level] = texelFetch(picture, ivec%d(0), level);
}"""
const SUFFIXES := ["2D", "2DArray", "3D"]


func striper(backend, texture):
	var kernel = add(ComputeKernel.new())
	kernel.backend = backend
	kernel.shader = ComputeServer.compile(
		STRIPES % [SUFFIXES[texture.type], "xyz" if texture.type else "xy"]
	)
	kernel.bind("picture", texture)
	return kernel


## The first texel of each level, as a shader sees it.
func probe(backend, picture, count, type = 0):
	var file = ComputeServer.compile(PROBE % [SUFFIXES[type], 3 if type else 2])
	return (
		(await (
			ComputeServer
			. run(file, {picture = picture, levels = count}, count, backend)
			. wait_async()
		))
		. levels
	)


## Red, with levels that no filter would give.
func painted_levels(side = 4):
	var image = plain_image(Color.RED, side)
	var data = image.get_data()
	while side > 1:
		side /= 2
		data.append_array(plain_image(Color.GREEN, side).get_data())
	return Image.create_from_data(
		image.get_width(), image.get_height(), true, Image.FORMAT_RGBA8, data
	)


func test_levels_follow_each_write_on_any_backend(backend):
	for type in 3:
		var texture = make_texture(Vector3i(8, 4, 2), type)
		texture.mipmaps = true
		var kernel = striper(backend, texture)
		for blue in [0.0, 1.0]:
			kernel.set_shader_parameter("blue", blue)
			kernel.dispatch()
			var mean := Vector4(0.5, 0.5 * int(type == 2), blue, 1)
			for reader in [backend, ComputeServer.BACKEND_CPU]:
				near(
					await probe(reader, texture, 4, type),
					[Vector4(0, 0, blue, 1), mean, mean, mean],
					0.01
				)


func test_they_are_the_engines_at_any_size(backend):
	var noise := FastNoiseLite.new()
	noise.frequency = 0.3
	for size in [Vector2i(16, 16), Vector2i(13, 6), Vector2i(1, 9), Vector2i(1, 1)]:
		var image = noise.get_image(size.x, size.y)
		image.convert(Image.FORMAT_RGBA8)
		var texture = make_texture()
		texture.mipmaps = true
		texture.write(image)
		await probe(backend, texture, 1)
		equal(await texture.read_bytes().wait_async(), image.get_data())
		image.generate_mipmaps()
		near(Array((await texture.read().wait_async()).get_data()), Array(image.get_data()), 2.0)
		check(texture.mipmaps)


func test_an_images_own_levels_survive_wherever_it_is_given(backend):
	var expected := [Vector4(1, 0, 0, 1), Vector4(0, 1, 0, 1), Vector4(0, 1, 0, 1)]
	var texture = make_texture()
	texture.history = 1
	texture.write(painted_levels())
	check(texture.mipmaps)
	for picture in [texture, painted_levels(), ImageTexture.create_from_image(painted_levels())]:
		near(await probe(backend, picture, 3), expected)
	equal((await texture.read().wait_async()).get_data(), painted_levels().get_data())
	var layers = make_texture(Vector3i.ONE, ComputeTexture.TYPE_2D_ARRAY)
	layers.write([painted_levels(), plain_image(Color.BLUE, 4)])
	near(await probe(backend, layers, 3, 1), expected)
	equal(
		(await layers.read().wait_async())[1].get_data().slice(-4),
		PackedByteArray([0, 0, 255, 255])
	)


func test_turning_them_on_and_off_keeps_the_picture(backend):
	var texture = make_texture()
	striper(backend, texture).dispatch()
	for has_mipmaps in [true, false, true]:
		texture.mipmaps = has_mipmaps
		var image = await texture.read().wait_async()
		equal([image.has_mipmaps(), image.get_pixel(1, 3)], [has_mipmaps, Color.RED])
	near((await probe(backend, texture, 3))[2], Vector4(0.5, 0, 0, 1), 0.01)
	texture.size = Vector3i(32, 2, 1)
	texture.clear(Color.BLUE)
	near((await probe(backend, texture, 6))[5], Vector4(0, 0, 1, 1))


func test_a_large_one_is_uploaded_and_read_whole():
	var texture = make_texture()
	var image = painted_levels(2048)
	texture.write(image)
	near((await probe(0, texture, 12)).slice(-2), [Vector4(0, 1, 0, 1), Vector4(0, 1, 0, 1)])
	if ComputeServer.has_device():
		check(
			(
				RenderingServer.is_on_render_thread() == false
				or (
					RenderingServer.get_rendering_device().texture_get_data(texture.get_rid(), 0)
					== image.get_data()
				)
			)
		)


func test_a_state_loads_with_them_on_or_off():
	var pipeline = make_pipeline()
	var texture = make_texture(Vector3i(4, 4, 1), 0, pipeline)
	for was_on in [true, false]:
		texture.mipmaps = was_on
		striper(0, texture).dispatch()
		var state = await pipeline.save_state().wait_async()
		texture.clear()
		texture.mipmaps = not was_on
		equal(pipeline.load_state(state), OK)
		equal((await texture.read().wait_async()).get_pixel(1, 0), Color.RED)
	near((await probe(0, texture, 3))[2], Vector4(0.5, 0, 0, 1), 0.01)


func test_they_are_shown(backend):
	if not draws():
		return
	var viewport = make_viewport()
	var texture = make_texture(Vector3i(64, 64, 1))
	texture.mipmaps = true
	var sprite := Sprite2D.new()
	sprite.texture = texture.get_texture()
	sprite.texture_filter = CanvasItem.TEXTURE_FILTER_NEAREST_WITH_MIPMAPS
	sprite.scale = Vector2.ONE / 4.0
	viewport.add_child(sprite)
	var kernel = striper(backend, texture)
	for blue in [0.0, 1.0]:
		kernel.set_shader_parameter("blue", blue)
		kernel.dispatch()
		await shows(
			viewport, {Vector2i(2, 2): Color(0.5, 0, blue), Vector2i(3, 2): Color(0.5, 0, blue)}
		)
