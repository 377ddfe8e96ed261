extends "core/core_benchmark.gd"
## From noise to meshes, and texels on their way in.

const PlainMesher := preload("core/plain_mesher.gd")
const BACKENDS := {BACKGROUND = 2, CPU = 3}
const FRAME_MSEC := 1000.0 / 60

var noise := FastNoiseLite.new()


func part(parent: Node, node: Node, properties := {}) -> Node:
	parent.add_child(node)
	for property in properties:
		node.set(property, properties[property])
	return node


## Its children are the field, the noise, the surface and the mesh.
func make_chunk(backend: int, origin := Vector3.ZERO, side := 33) -> ComputePipeline:
	var body := add(StaticBody3D.new())
	var chunk := part(body, ComputePipeline.new(), {backend = backend})
	var lattice := {size = Vector3i.ONE * side, origin = origin}
	var field := buffer_of(0, chunk)
	part(chunk, ComputeNoise.new(), lattice.merged({noise = noise, output = field}))
	part(chunk, ComputeIsosurface.new(), lattice.merged({field = field}))
	part(
		chunk,
		ComputeMesh.new(),
		{target = part(body, MeshInstance3D.new()), collision = part(body, CollisionShape3D.new())}
	)
	return chunk


func place_of(index: int) -> Vector3:
	return Vector3(index % 10, index / 100, index / 10 % 10) * 32


func bench_one_chunk() -> void:
	for title in BACKENDS:
		var chunk := make_chunk(BACKENDS[title])
		var mesh: ComputeMesh = chunk.get_child(3)
		chunk.run().wait()
		report("triangles", mesh.collision.shape.get_faces().size() / 3.0, "")
		for collision in [mesh.collision, null]:
			mesh.collision = collision
			var by_hand := func(): PlainMesher.new().build(noise, mesh.target, collision)
			var times := race(11, [func(): check(chunk.run().wait()), by_hand])
			report(
				"a chunk on %s, %s collision" % [title, "with" if collision else "without"],
				times[0],
				"ms"
			)
			report_ratio("  GDScript / that", times[1] / times[0], ">=", 30)


func bench_streaming() -> void:
	Engine.max_fps = 60
	for title in BACKENDS:
		var jobs := []
		var stream := func(frame):
			for index in range(frame * 4, mini(frame * 4 + 4, 200)):
				jobs.append(make_chunk(BACKENDS[title], place_of(index)).run())
			return jobs.size() == 200 and jobs.all(func(job): return job.is_done())
		var start := Time.get_ticks_msec()
		var worst := await worst_frame(stream)
		check(jobs.all(func(job): return job.error == OK))
		report("200 chunks on %s" % title, Time.get_ticks_msec() - start, "ms")
		report_ratio("  the worst frame / a frame", worst / FRAME_MSEC, "<=", 2)
		get_children().map(func(body): body.free())
		await frames(5)
	Engine.max_fps = 0


func dig_time(chunk: ComputePipeline) -> float:
	var start := Time.get_ticks_usec()
	await chunk.run().wait_async()
	return (Time.get_ticks_usec() - start) / 1000.0


func bench_digging() -> void:
	Engine.max_fps = 60
	for title in BACKENDS:
		var dug := make_chunk(BACKENDS[title])
		var others := range(100).map(
			func(index): return make_chunk(BACKENDS[title], place_of(index))
		)
		var times := [[], []]
		dug.priority = 1
		await dig_time(dug)
		for turn in 5:
			await frames(3)
			times[0].append(await dig_time(dug))
			var jobs := others.map(func(chunk): return chunk.run())
			await frames(1)
			times[1].append(await dig_time(dug))
			await until(func(): return jobs.all(func(job): return job.is_done()))
		report("a dig on %s" % title, median(times[0]), "ms")
		report_ratio("  behind 100 chunks / that", median(times[1]) / median(times[0]), "<=", 3)
	Engine.max_fps = 0


func bench_remeshing_on_the_device() -> void:
	var chunks := [make_chunk(0, Vector3.ZERO, 17), make_chunk(0, Vector3.ZERO, 65)]
	var times := [[], []]
	for chunk in chunks:
		chunk.get_child(3).mode = ComputeMesh.MODE_ON_DEVICE
		chunk.get_child(3).collision = null
		await chunk.run().wait_async()
	var before: int = ComputeServer.get_stats().bytes_downloaded
	for turn in 41:
		for index in 2:
			chunks[index].get_child(1).origin.x += 1.0
			times[index].append(time(chunks[index].run) + await frame_work())
			await frames(3)
	report("bytes read back", ComputeServer.get_stats().bytes_downloaded - before, "")
	report("the main thread's time for 16^3 cells", median(times[0]), "ms")
	report_ratio("64^3 cells / that", median(times[1]) / median(times[0]), "<=", 1.2)


func bench_clearing_and_converting() -> void:
	var texture: ComputeTexture = add(ComputeTexture.new())
	var picture := noise.get_image(2048, 2048)
	var pairs := [
		["RGBA8", "RGBAF", RenderingDevice.DATA_FORMAT_R32G32B32A32_SFLOAT],
		["RGBAF", "RGBA8", RenderingDevice.DATA_FORMAT_R8G8B8A8_UNORM],
		["RGBAF", "RGBAH", RenderingDevice.DATA_FORMAT_R16G16B16A16_SFLOAT],
		["RGBAH", "RF", RenderingDevice.DATA_FORMAT_R32_SFLOAT],
		["RGBA8", "R8", RenderingDevice.DATA_FORMAT_R8_UNORM],
		["RGB8", "RGBA8", RenderingDevice.DATA_FORMAT_R8G8B8A8_UNORM],
		["L8", "RGBA8", RenderingDevice.DATA_FORMAT_R8G8B8A8_UNORM],
	]
	var copy := Image.new()
	for pair in pairs:
		var formats = pair.slice(0, 2).map(
			func(each): return ClassDB.class_get_integer_constant("Image", "FORMAT_" + each)
		)
		picture.convert(formats[0])
		texture.clear()
		texture.format = pair[2]
		var convert := func():
			copy.copy_from(picture)
			copy.convert(formats[1])
		var times := race(7, [func(): equal(texture.write(picture), OK), convert])
		report_ratio(
			"writing %s as %s / Image.convert" % pair.slice(0, 2), times[0] / times[1], "<=", 1
		)
	var clearing := race(7, [texture.clear.bind(Color.RED), copy.fill.bind(Color.RED)])
	report_ratio("clear / Image.fill", clearing[0] / clearing[1], "<=", 1)
