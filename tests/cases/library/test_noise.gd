extends LibraryCase

const SIZES := [Vector2i(37, 23), Vector3i(11, 9, 8)]


func timeout_seconds():
	return 120.0


func make_noise(properties):
	var noise = FastNoiseLite.new()
	for property in properties:
		noise.set(property, properties[property])
	return noise


func engine_values(noise, size, origin = Vector3.ZERO, step = 1.0):
	var values = PackedFloat32Array()
	for z in size.z if size is Vector3i else 1:
		for y in size.y:
			for x in size.x:
				var at = Vector3(origin.x + x * step, origin.y + y * step, origin.z + z * step)
				var flat = noise.get_noise_2d(at.x, at.y)
				values.append(noise.get_noise_3dv(at) if size is Vector3i else flat)
	return values


func compare(backend, properties):
	var noise = make_noise({seed = ints(1)[0], frequency = 0.037, offset = Vector3(3.3, -8, 0.7)})
	for property in properties:
		noise.set(property, properties[property])
	for size in SIZES:
		var origin = Vector3(-41.5, -17, -20.25)
		var values = ComputeNoise.generate(noise, size, origin, 4.1, backend).wait()
		near(values, engine_values(noise, size, origin, 4.1), 1e-3, "%s %s" % [properties, size])


func test_every_type_with_its_defaults(backend):
	for type in 6:
		var noise = make_noise({noise_type = type})
		for size in SIZES:
			# Whole cells of the lattice, on both sides of zero, are where ties are broken.
			var values = ComputeNoise.generate(noise, size, Vector3.ONE * -100, 25, backend).wait()
			near(values, engine_values(noise, size, Vector3.ONE * -100, 25), 1e-4, str(type))
		compare(backend, {noise_type = type})


func test_cells_far_from_the_origin(backend):
	for type in 6:
		var noise = make_noise({noise_type = type, frequency = 1.0, fractal_octaves = 1})
		for far in [65530.25, -65541.75, 4194300.5, -1e8]:
			var origin = Vector3(far, -far, 3.25)
			for size in [Vector2i(12, 3), Vector3i(12, 3, 1)]:
				var values = ComputeNoise.generate(noise, size, origin, 1.0, backend).wait()
				near(values, engine_values(noise, size, origin), 1e-3, "%d at %s" % [type, far])


func test_every_fractal(backend):
	var shape = {fractal_lacunarity = 2.3, fractal_gain = -0.6, fractal_weighted_strength = 0.7}
	for fractal in 4:
		var own = {noise_type = [0, 2, 3, 1][fractal], fractal_ping_pong_strength = 1.7}
		compare(backend, shape.merged(own).merged({fractal_type = fractal, fractal_octaves = 4}))


func test_every_cellular_option(backend):
	for result in 7:
		var options = {cellular_return_type = result, cellular_distance_function = result % 4}
		compare(backend, options.merged({noise_type = 2, cellular_jitter = 0.3 * result + 0.4}))


func test_every_domain_warp(backend):
	for type in 3:
		for fractal in 3:
			var warp = {domain_warp_type = type, domain_warp_fractal_type = fractal}
			compare(backend, warp.merged({domain_warp_enabled = true, noise_type = 5}))


func test_chunks_meet_exactly(backend):
	var noise = make_noise({frequency = 0.3})
	for step in [1.0, 0.1, 1.0 / 3.0]:
		var edges = []
		for chunk in [-1000, -999]:
			var origin = Vector3(0.77, chunk * 32 * step, 0)
			edges.append(
				ComputeNoise.generate(noise, Vector2i(9, 33), origin, step, backend).wait()
			)
		equal(edges[0].slice(-9), edges[1].slice(0, 9), str(step))


func test_a_changed_resource_regenerates(backend):
	var noise = make_noise({})
	var output = make_buffer()
	var properties = {noise = noise, output = output, size = SIZES[0], only_when_changed = true}
	var stage = make_stage(ComputeNoise, backend, properties)
	stage.run()
	near(output.get_data(), engine_values(noise, SIZES[0]), 1e-4)
	output.write([9.0])
	stage.run()
	equal(output.get_data()[0], 9.0)
	noise.seed = 7
	stage.run()
	near(output.get_data(), engine_values(noise, SIZES[0]), 1e-4)
	stage.size = SIZES[1]
	stage.origin = Vector3(1, 2, 3)
	stage.step = 0.5
	stage.run()
	near(output.get_data(), engine_values(noise, SIZES[1], stage.origin, 0.5), 1e-4)
	var copy = own(stage.duplicate())
	equal([copy.size, copy.noise], [SIZES[1], noise])
	stage.free()
	copy.noise = null
	equal(noise.changed.get_connections(), [])


func test_from_a_thread():
	var noise = make_noise({})
	var thread = Thread.new()
	thread.start(func(): return ComputeNoise.generate(noise, SIZES[0]).wait())
	await until(func(): return not thread.is_alive())
	near(thread.wait_to_finish(), engine_values(noise, SIZES[0]), 1e-4)


func test_the_include(backend):
	var job = ComputeServer.run(shader("library/use_noise"), {values = 64}, null, backend)
	var cellular = make_noise({noise_type = FastNoiseLite.TYPE_CELLULAR, fractal_octaves = 2})
	var expected = []
	for i in 64:
		var flat = make_noise({}).get_noise_2d(i * 7, -21)
		expected.append(Vector2(flat, cellular.get_noise_3d(i * 7, -21, 35)))
	near(job.wait().values, expected, 1e-4)


func test_refusals():
	var noise = make_noise({})
	equal(ComputeNoise.generate(noise, Vector2i(0, 5)).wait(), PackedFloat32Array())
	var calls = {
		"must be a FastNoiseLite": [null, Vector2i.ONE],
		"Vector2i or a Vector3i": [noise, 5],
		"-1": [noise, Vector2i(-1, 1)],
		"past the limit": [noise, Vector3i.ONE * 2000],
		"must be finite": [noise, Vector2i.ONE, Vector3.ZERO, NAN],
		"fractal_octaves": [make_noise({fractal_octaves = 1_000_000}), Vector2i.ONE],
	}
	for fragment in calls:
		expect_error("ComputeNoise.generate", fragment)
		refused(ComputeNoise.generate.callv(calls[fragment]))
	var stage = make_stage(ComputeNoise, 0, {})
	expect_error("noise is not set")
	refused(stage.run())
	expect_error("output must be")
	stage.output = self
	equal(stage.output, null)
