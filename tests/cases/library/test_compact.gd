extends LibraryCase


func test_every_boundary(backend):
	var input = make_buffer()
	var output = make_buffer()
	var compact = make_stage(ComputeCompact, backend, {input = input, output = output})
	for length in LENGTHS:
		var vectors = PackedVector3Array(range(length).map(func(i): return Vector3(i, -i, 1)))
		input.set_data(vectors)
		var all = [ints(length, -1, 1), ints(length, 0, 0), ints(length, 1, 9), floats(length)]
		for flags in all:
			compact.flags = make_buffer(flags)
			compact.run()
			var kept = range(length).filter(func(i): return flags[i] != 0)
			equal(output.get_data(), picked(vectors, kept), str(length))
			equal(output.counter.get_data()[0], kept.size())
			equal(output.count, length)


func test_in_place_in_a_steady_pipeline(backend):
	var pipeline = make_pipeline(backend)
	var particles = make_buffer(null, pipeline, "Particles")
	var flags = make_buffer(5000, pipeline, "Flags")
	make_kernel("library/particles", 0, {}, pipeline).size_port = "particles"
	make_stage(ComputeCompact, 0, {input = particles, flags = flags, output = particles}, pipeline)
	var lives = ints(5000, 1, 9)
	particles.set_data(range(5000).map(func(i): return {life = lives[i], mass = i}))
	await pipeline.run().wait_async()
	var steady = [stat("live_rids"), stat("gpu_bytes"), stat("bytes_downloaded")]
	for _step in 4:
		await pipeline.run().wait_async()
	# A dispatch that a slow device has cut into slices takes up to two more copies of its parameters.
	var is_sliced = backend == ComputeServer.BACKEND_BACKGROUND
	near(stat("live_rids"), steady[0], 4 if is_sliced else 0)
	near(stat("gpu_bytes"), steady[1], 96 if is_sliced else 0)
	equal(stat("bytes_downloaded"), steady[2])
	near(particles.read_field("mass").wait(), range(5000).filter(func(i): return lives[i] > 5))
	pipeline.iterations = 5
	pipeline.run()
	equal(particles.get_data(), [])


func test_the_flags_may_be_the_input_and_a_counter_is_kept(backend):
	var numbers = make_buffer(PackedInt32Array([0, 4, 0, -2, 7]))
	var counter = make_counter(numbers, 4)
	make_stage(ComputeCompact, backend, {input = numbers, flags = numbers, output = numbers}).run()
	equal(numbers.get_data(), PackedInt32Array([4, -2]))
	equal(numbers.counter, counter)


func test_refusals(backend):
	var input = make_buffer(PackedInt32Array([1, 2]))
	var flags = make_buffer(PackedInt32Array([1]))
	var output = make_buffer(PackedFloat32Array([5]))
	var compact = make_stage(
		ComputeCompact, backend, {input = input, flags = flags, output = output}
	)
	expect_error("flags", "each of the 2 in input")
	refused(compact.run())
	flags.count = 2
	output.element_type = ComputeBuffer.ELEMENT_FLOAT
	expect_error("output", "int", "float")
	refused(compact.run())
	equal(output.get_data(), PackedFloat32Array([5]))
