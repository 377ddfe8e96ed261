extends "core/core_benchmark.gd"

const ADD := preload("res://shaders/add.glsl")
const PLACE := preload("res://shaders/drawing/place.glsl")
const SWARM := preload("core/swarm.glsl")

var _pictures := {}


func moved() -> int:
	var stats := ComputeServer.get_stats()
	return stats.bytes_uploaded + stats.bytes_downloaded


## The median milliseconds that a frame costs the main thread, and the bytes that it moves.
## The MultiMesh has no mesh: the drawing is the same either way, and is not what is measured.
func steady_frame(count: int, reads_back: bool, beside := func(): pass) -> Array:
	var pipeline: ComputePipeline = add(ComputePipeline.new())
	var multimesh := MultiMesh.new()
	multimesh.instance_count = count
	var trail := ComputeTexture.new()
	pipeline.add_child(trail)
	var sprite: Sprite2D = add(Sprite2D.new())
	sprite.texture = trail.get_texture()
	var rows := buffer_of(count * 2, pipeline)
	var ports := {places = buffer_of(count, pipeline), trail = trail}
	ports.instances = rows if reads_back else multimesh
	kernel_of(SWARM, ports, pipeline).size_port = "places"
	var reads: Array[ComputeJob] = []
	var step := func():
		pipeline.run()
		if reads_back:
			reads.append(rows.read_bytes())
			while not reads.is_empty() and reads[0].is_done():
				multimesh.buffer = reads.pop_front().result.to_float32_array()
	var times := []
	var before := 0
	for frame in 40:
		before = moved() if frame == 10 else before
		beside.call()
		times.append(time(step) + await frame_work())
	var bytes := (moved() - before) / 30.0
	pipeline.free()
	sprite.free()
	return [median(times.slice(10)), bytes]


func bench_drawing_from_the_gpu() -> void:
	var direct := {}
	for count in [10_000, 1_000_000]:
		direct[count] = await steady_frame(count, false)
		var read_back := await steady_frame(count, true)
		report("%d agents, from the GPU" % count, direct[count][0], "ms")
		report("  bytes moved a frame", direct[count][1], "")
		report("%d agents, read back" % count, read_back[0], "ms")
		report("  bytes moved a frame", read_back[1], "")
		equal(direct[count][1], 0.0)
	report("from the GPU: 1,000,000 / 10,000", direct[1_000_000][0] / direct[10_000][0], "x")

	# A software device runs on the main thread's caches, and a million agents empty them.
	var raw := RawKernel.new(RenderingServer.get_rendering_device(), ADD, 65_000 * 256)
	var crowded := await steady_frame(10_000, false, raw.dispatch.bind(3, 65_000, 1))
	report("10000 agents, beside other work on the device", crowded[0], "ms")
	report("from the GPU: 1,000,000 / that", direct[1_000_000][0] / crowded[0], "x")
	raw.release()


## The median milliseconds of a whole frame in which 4,000 instances of [param capacity] are alive.
func crowd_frame(is_3d: bool, capacity: int, visible_count := -1, is_counted := true) -> float:
	var scene: Node = add(Node.new())
	var multimesh := MultiMesh.new()
	multimesh.transform_format = int(is_3d) as MultiMesh.TransformFormat
	multimesh.use_colors = true
	multimesh.instance_count = capacity
	multimesh.visible_instance_count = visible_count
	multimesh.mesh = BoxMesh.new() if is_3d else QuadMesh.new()
	multimesh.mesh.size *= 4
	var node: Node = MultiMeshInstance3D.new() if is_3d else MultiMeshInstance2D.new()
	node.multimesh = multimesh
	scene.add_child(node)
	if is_3d:
		var camera := Camera3D.new()
		camera.position = Vector3(320, 200, 400)
		scene.add_child(camera)
	var places := buffer_of(capacity, scene)
	places.counted = is_counted
	var kernel := kernel_of(PLACE, {places = places, instances = multimesh}, scene)
	places.set_data(range(4000).map(func(index): return Vector2(index % 80, index / 80) * 8))
	await kernel.dispatch().wait_async()
	var times := []
	for frame in 40:
		var start := Time.get_ticks_usec()
		kernel.queue_dispatch()
		await get_tree().process_frame
		times.append((Time.get_ticks_usec() - start) / 1000.0)
	var picture := get_viewport().get_texture().get_image().get_data()
	check(_pictures.get_or_add(is_3d, picture) == picture, "each way draws the same")
	scene.free()
	return median(times.slice(15))


func bench_drawing_only_the_living() -> void:
	for is_3d in [true, false]:
		var rounds := []
		for turn in 5 if is_3d else 3:
			var exact := await crowd_frame(is_3d, 4000, -1, false)
			var counted := await crowd_frame(is_3d, 200_000)
			var bounded := counted if is_3d else await crowd_frame(false, 200_000, 5000)
			rounds.append([exact, counted / exact, bounded / exact])
		var medians := range(3).map(
			func(figure): return median(rounds.map(func(turn): return turn[figure]))
		)
		report("%s, a MultiMesh of 4,000" % ("3D" if is_3d else "2D"), medians[0], "ms")
		if is_3d:
			report_ratio("  4,000 alive of 200,000 / that", medians[1], "<=", 1.3)
		else:
			report("  4,000 alive of 200,000 / that", medians[1], "x")
			report("  the same with a visible_instance_count of 5,000", medians[2], "x")
