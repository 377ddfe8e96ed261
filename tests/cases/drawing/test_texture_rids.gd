extends DrawingCase


func configurations():
	return ["forward"]


func make_rid(usage):
	var format := RDTextureFormat.new()
	format.width = 2
	format.height = 2
	format.format = RenderingDevice.DATA_FORMAT_R8G8B8A8_UNORM
	format.usage_bits = usage
	return RenderingServer.get_rendering_device().texture_create(format, RDTextureView.new())


func test_a_lent_texture_is_shared_both_ways():
	var rd := RenderingServer.get_rendering_device()
	var texture = make_texture()
	texture.write(plain_image(Color.RED, 1))
	equal(rd.texture_get_data(texture.get_rid(), 0), PackedByteArray([255, 0, 0, 255]))
	rd.texture_clear(texture.get_rid(), Color.BLUE, 0, 1, 0, 1)
	texture.mark_gpu_modified()
	equal(texture.read().wait().get_pixel(0, 0), Color.BLUE)


func test_a_borrowed_texture_is_written_and_not_freed(backend):
	var rd := RenderingServer.get_rendering_device()
	var rid = make_rid(1 | 8 | 64 | 128 | 256)
	var texture = make_texture()
	equal(texture.borrow_rid(rid), OK)
	equal(texture.size, Vector3i(2, 2, 1))
	var kernel = make_kernel("drawing/paint", backend, {canvas = texture})
	kernel.set_shader_parameter("color", Color.GREEN)
	kernel.dispatch().wait()
	texture.free()
	await frames(3)
	equal(rd.texture_get_data(rid, 0).slice(12), PackedByteArray([0, 255, 0, 255]))
	rd.free_rid(rid)


func test_a_raw_rid_is_checked_before_the_engine_gets_it():
	var rid = make_rid(RenderingDevice.TEXTURE_USAGE_SAMPLING_BIT)
	var kernel = make_kernel("drawing/paint", 0, {canvas = rid})
	expect_error("canvas", "STORAGE_BIT")
	equal(await kernel.dispatch(Vector2i(2, 2)).wait_async(), null)
	expect_error("CAN_COPY_FROM")
	check(make_texture().borrow_rid(rid) != OK)
	RenderingServer.get_rendering_device().free_rid(rid)
	expect_error("canvas", "freed")
	equal(await kernel.dispatch(Vector2i(2, 2)).wait_async(), null)


func test_a_view_of_one_level_or_layer_is_refused_and_a_whole_one_is_not():
	if not ComputeServer.has_device() or not RenderingServer.is_on_render_thread():
		skip("it needs the main device on this thread")
		return
	var rd := RenderingServer.get_rendering_device()
	var layers = make_texture(Vector3i(4, 4, 2), ComputeTexture.TYPE_2D_ARRAY)
	var levels = make_texture()
	levels.mipmaps = true
	for slice in [[layers, 1, 0], [levels, 0, 1]]:
		var view := rd.texture_create_shared_from_slice(
			RDTextureView.new(), slice[0].get_rid(), slice[1], slice[2]
		)
		expect_error("one level or layer")
		check(make_texture().borrow_rid(view) != OK)
	equal(
		make_texture().borrow_rid(rd.texture_create_shared(RDTextureView.new(), layers.get_rid())),
		OK
	)
