extends "core/core_benchmark.gd"

const ADD := preload("res://shaders/add.glsl")
const GRIND := preload("core/grind.glsl")
const CALLS := 1000
const MILLION := 1_000_000


## Everything that a batch costs the main thread: the calls, the recording before the frame is
## drawn, and the ticks in which its jobs end and are freed.
func batch_cost(calls: Callable) -> float:
	var spent := time(calls)
	for frame in 4:
		spent += await frame_work()
	equal(ComputeServer.get_stats().jobs_in_flight, 0)
	return spent


func bench_dispatch_cost() -> void:
	var raw := RawKernel.new(RenderingServer.get_rendering_device(), ADD, 256)
	var totals := buffer_of(64)
	var kernel := kernel_of(ADD, {totals = totals})
	var pipeline: ComputePipeline = add(ComputePipeline.new())
	for stage in 10:
		kernel_of(ADD, {totals = totals}, pipeline)
	pipeline.iterations = CALLS / 10
	var single := func():
		var typed: ComputeKernel = kernel
		for i: int in CALLS:
			typed.set_shader_parameter(&"amount", i)
			typed.dispatch()
	var queued := func():
		var typed: ComputeKernel = kernel
		for i: int in CALLS:
			typed.set_shader_parameter(&"amount", i)
			typed.queue_dispatch()
	var staged := func():
		pipeline.set_shader_parameter(&"amount", randi() % 9)
		pipeline.run()
	var ways := [raw.dispatch.bind(CALLS, 1, 0), single, staged, queued, func(): pass]
	var times := ways.map(func(_way): return [])
	for turn in 31:
		for way in ways.size():
			times[way].append(await batch_cost(ways[way]))
	var costs := times.map(func(all): return median(all) - median(times[-1]))
	report("dispatch by hand", costs[0], "us")
	report("set_shader_parameter + dispatch", costs[1], "us")
	report("stage of a pipeline", costs[2], "us")
	report("set_shader_parameter + queue_dispatch", costs[3], "us")
	report("set_shader_parameter + dispatch / by hand", costs[1] / costs[0], "x")
	report_ratio("set_shader_parameter + queue_dispatch / by hand", costs[3] / costs[0], "<=", 2.4)
	report_ratio("stage of a pipeline / by hand", costs[2] / costs[0], "<=", 1.0)
	check(totals.get_data()[0] >= 31 * CALLS * (CALLS - 1) / 2)
	raw.release()


func pack_by_hand(vectors: PackedVector3Array, stride: int) -> PackedByteArray:
	var bytes := PackedByteArray()
	bytes.resize(vectors.size() * stride)
	for i: int in vectors.size():
		var vector := vectors[i]
		bytes.encode_float(i * stride, vector.x)
		bytes.encode_float(i * stride + 4, vector.y)
		bytes.encode_float(i * stride + 8, vector.z)
	return bytes


func unpack_by_hand(bytes: PackedByteArray, stride: int) -> PackedVector3Array:
	var vectors := PackedVector3Array()
	vectors.resize(bytes.size() / stride)
	for i: int in vectors.size():
		var at := i * stride
		vectors[i] = Vector3(
			bytes.decode_float(at), bytes.decode_float(at + 4), bytes.decode_float(at + 8)
		)
	return vectors


func bench_packing() -> void:
	var vectors := PackedVector3Array()
	for i in MILLION:
		vectors.append(Vector3(i, -i, 0.5))
	var points := buffer_of(MILLION)
	var particles := buffer_of(MILLION)
	kernel_of(preload("core/points.glsl"), {points = points, particles = particles})
	var cases := {
		"vec3": [16, points.write.bind(vectors), func(): return points.read().wait()],
		"field":
		[
			32,
			particles.write_field.bind("position", vectors),
			func(): return particles.read_field("position").wait()
		],
	}
	for title in cases:
		var stride: int = cases[title][0]
		var bytes := pack_by_hand(vectors, stride)
		var by_hand := [pack_by_hand.bind(vectors, stride), unpack_by_hand.bind(bytes, stride)]
		var times := race(9, by_hand + cases[title].slice(1))
		check(cases[title][2].call() == vectors)
		for step in 2:
			var work: String = "%s 1,000,000 %s" % [["write", "decode"][step], title]
			report(work, times[step + 2], "ms")
			report_ratio(work + ": GDScript / ours", times[step] / times[step + 2], ">=", 30)


func bench_long_job() -> void:
	var count := 1 << 19
	var local := RenderingServer.create_local_rendering_device()
	var raw := RawKernel.new(local, GRIND, count * 4)
	var whole := func(rounds):
		raw.dispatch(1, count / 64, rounds)
		local.submit()
		local.sync()
	whole.call(1)
	var rounds := int(100 * 500 / time(whole.bind(100)))
	var kernel := kernel_of(GRIND, {values = buffer_of(count)})
	kernel.backend = ComputeServer.BACKEND_BACKGROUND
	kernel.dispatch().wait()
	var sliced := func():
		# A changed parameter makes the job learn its slices from the start.
		kernel.set_shader_parameter("rounds", rounds + randi() % 2)
		kernel.dispatch().wait()
	var times := race(7, [whole.bind(rounds), sliced])
	report("long job, in one submission", times[0], "ms")
	report_ratio("sliced / one submission", times[1] / times[0], "<=", 1.1)

	Engine.max_fps = 60
	var job := kernel.dispatch()
	var ours := await worst_frame(func(_frame): return job.is_done())
	raw.dispatch(1, count / 64, rounds)
	local.submit()
	var sync_later := func(frame):
		if frame == 3:
			local.sync()
		return frame == 3
	var theirs := await worst_frame(sync_later)
	Engine.max_fps = 0
	report("worst frame, BACKGROUND", ours, "ms")
	report("worst frame, sync three frames later", theirs, "ms")
	report_ratio("worst frame / job", ours / times[0], "<=", 0.2)
	raw.release()
	local.free()


func bench_rewrite_cost() -> void:
	var rd := RenderingServer.get_rendering_device()
	var groups := 65_000
	# A size that leaves a workgroup part-filled needs a guard, by hand too.
	var cases := {
		"whole workgroups": [ADD, groups * 64],
		"with a guard": [preload("core/guarded.glsl"), groups * 64 - 1],
	}
	for title in cases:
		var count: int = cases[title][1]
		var raw := RawKernel.new(rd, cases[title][0], groups * 256)
		raw.push.encode_u32(4, count)
		var pipeline: ComputePipeline = add(ComputePipeline.new())
		pipeline.iterations = 4
		kernel_of(ADD, {totals = buffer_of(count)}, pipeline)
		var tiny := rd.storage_buffer_create(16)
		var by_hand := func():
			raw.dispatch(4, groups, 1)
			rd.buffer_get_data(tiny)
		var times := race(61, [by_hand, func(): check(pipeline.run().wait())])
		report_ratio("rewritten / by hand, " + title, times[1] / times[0], "<=", 1.05)
		raw.release()
		rd.free_rid(tiny)


func resident_kilobytes() -> int:
	var status := FileAccess.open("/proc/self/status", FileAccess.READ)
	while status != null and not status.eof_reached():
		var line := status.get_line()
		if line.begins_with("VmRSS"):
			return line.to_int()
	return OS.get_static_memory_usage() / 1024


func bench_steady_auto_read() -> void:
	var pipeline: ComputePipeline = add(ComputePipeline.new())
	var agents := buffer_of(30_000, pipeline)
	agents.name = "AgentData"
	agents.history = 1
	agents.auto_read = true
	agents.auto_read_field = "position"
	kernel_of(preload("res://shaders/step.glsl"), {}, pipeline)
	var reads := [0]
	agents.data_ready.connect(func(_positions): reads[0] += 1)
	pipeline.run_mode = ComputePipeline.RUN_PROCESS
	await frames(500)

	# Every RID takes the next number of one counter, and a blocking read delivers this probe
	# before its frame is drawn.
	var rd := RenderingServer.get_rendering_device()
	var probe := rd.storage_buffer_create(16)
	var early := [0]
	var arrived := func(_bytes, asked):
		early[0] += int(Engine.get_frames_drawn() - asked < rd.get_frame_delay() - 1)
	var memory := []
	reads[0] = 0
	for frame in 10_000:
		if frame % 5000 == 0:
			memory.append(resident_kilobytes())
		rd.buffer_get_data_async(probe, arrived.bind(Engine.get_frames_drawn()))
		await get_tree().process_frame
	var next := rd.storage_buffer_create(16)
	report("reads in 10,000 frames", reads[0], "")
	report("frames with a blocking read", early[0], "")
	report("new RIDs", (next.get_id() >> 32) - (probe.get_id() >> 32) - 1, "")
	report("memory growth, first 5,000 frames", memory[1] - memory[0], "KiB")
	report("memory growth, last 5,000 frames", resident_kilobytes() - memory[1], "KiB")
	await frames(4)
	rd.buffer_get_data_async(probe, arrived.bind(Engine.get_frames_drawn()))
	var before: int = early[0]
	rd.buffer_get_data(next)
	equal(early[0], before + 1, "the probe must notice a blocking read")
	rd.free_rid(probe)
	rd.free_rid(next)
