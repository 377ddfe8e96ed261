extends "core/core_benchmark.gd"

const ADD := preload("res://shaders/add.glsl")
const SWARM := preload("core/swarm.glsl")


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
