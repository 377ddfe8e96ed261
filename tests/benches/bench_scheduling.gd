extends "core/core_benchmark.gd"
## What holds up a frame or a job, and how costs grow with the size of a scene.

const ADD := preload("res://shaders/add.glsl")
const GRIND := preload("core/grind.glsl")
const FirstUse := preload("core/first_use.gd")
const BACKENDS := {FRAME = 1, BACKGROUND = 2, CPU = 3}
const FRAME_MSEC := 1000.0 / 60
const SLICE_MSEC := 20.0


func first_uses(backend: int) -> Dictionary:
	var arguments := ["--path", ProjectSettings.globalize_path("res://"), "--audio-driver", "Dummy"]
	if not ComputeServer.has_device():
		arguments.append("--headless")
	arguments += ["--script", "res://benches/core/first_use.gd", "--", str(backend)]
	var output := []
	equal(OS.execute(OS.get_executable_path(), arguments, output), 0)
	return JSON.parse_string(output[0].get_slice(FirstUse.MARK, 1).get_slice("\n", 0))


func bench_first_use() -> void:
	for title in BACKENDS:
		# Lavapipe compiles at the first dispatch, which nobody can hide, unless Mesa's cache has
		# the kernel. The first process fills that cache.
		first_uses(BACKENDS[title])
		var worst := first_uses(BACKENDS[title])
		for use in worst:
			check(worst[use] > 0, use + " failed")
			report("worst frame, %s, first use of %s" % [title, use], worst[use], "ms")
		var frames: float = worst.values().max() / FRAME_MSEC
		report_ratio("worst frame over first uses on %s / a frame" % title, frames, "<=", 2)


## A background kernel whose dispatch takes about this long.
func grinder(milliseconds: float) -> ComputeKernel:
	var kernel := kernel_of(GRIND, {values = buffer_of(1 << 19)})
	kernel.backend = ComputeServer.BACKEND_BACKGROUND
	kernel.set_shader_parameter("rounds", 200)
	var once: float = race(3, [func(): kernel.dispatch().wait()])[0]
	kernel.set_shader_parameter("rounds", int(200 * milliseconds / once))
	return kernel


func bench_ticks_beside_a_long_job() -> void:
	var long := grinder(2000)
	Engine.max_fps = 60
	for title in ["FRAME", "CPU"]:
		var pipeline: ComputePipeline = add(ComputePipeline.new())
		pipeline.backend = BACKENDS[title]
		var totals := buffer_of(64)
		kernel_of(ADD, {totals = totals}, pipeline).set_shader_parameter("amount", 1)
		await pipeline.run().wait_async()
		await frames(5)
		var first := Engine.get_physics_frames()
		pipeline.run_mode = ComputePipeline.RUN_PHYSICS
		await long.dispatch().wait_async()
		pipeline.run_mode = ComputePipeline.RUN_MANUAL
		var ticks := Engine.get_physics_frames() - first
		report("physics ticks during the job", ticks, "")
		var steps: float = totals.get_data()[0] - 1
		report_ratio("steps on %s / ticks" % title, steps / ticks, ">=", 1)
	Engine.max_fps = 0


func bench_priority() -> void:
	for title in ["BACKGROUND", "CPU"]:
		var long := grinder(500)
		var short := kernel_of(ADD, {totals = buffer_of(64)})
		long.backend = BACKENDS[title]
		short.backend = BACKENDS[title]
		short.priority = 1
		short.dispatch().wait()
		var queued := range(100).map(func(_index): return long.dispatch())
		var waits := []
		for turn in 21:
			OS.delay_msec(50 + turn)
			waits.append(time(func(): check(short.dispatch().wait())))
		check(not queued[20].is_done())
		queued.map(func(job): job.cancel())
		report("median wait behind 100 long jobs, " + title, median(waits), "ms")
		report_ratio("longest wait / a slice, " + title, waits.max() / SLICE_MSEC, "<=", 3)


func bench_pipeline_parameter() -> void:
	var pipeline: ComputePipeline = add(ComputePipeline.new())
	var totals := buffer_of(64)
	var kernels := range(10).map(func(_index): return kernel_of(ADD, {totals = totals}, pipeline))
	pipeline.run().wait()
	var set_often := func(stage):
		for i: int in 1000:
			stage.set_shader_parameter(&"amount", i)
	var times := race(31, [set_often.bind(kernels[0]), set_often.bind(pipeline)])
	report("a kernel's set_shader_parameter", times[0], "us")
	report_ratio("a pipeline's, with ten kernels / a kernel's", times[1] / times[0], "<=", 2)


func bench_unrelated_resize() -> void:
	var pipeline: ComputePipeline = add(ComputePipeline.new())
	var sort := ComputeSort.new()
	sort.keys = buffer_of(0)
	sort.keys.set_data(PackedInt32Array(range(5000)))
	pipeline.add_child(sort)
	for stage in 10:
		kernel_of(ADD, {totals = buffer_of(64)}, pipeline)
	var stranger := buffer_of(1)
	pipeline.run().wait()
	var times := [[], []]
	for turn in 600:
		stranger.count += turn % 2
		times[turn % 2].append(time(pipeline.run))
		pipeline.run().wait()
	report("a run of a sort and ten kernels", median(times[0]) * 1000, "us")
	var ratio := median(times[1]) / median(times[0])
	report_ratio("a run after an unrelated resize / a plain run", ratio, "<=", 1.2)


## Reports how much longer [param work] takes for ten times the count. It returns its milliseconds.
func report_growth(title: String, count: int, work: Callable) -> void:
	var times := [[], []]
	for turn in 11:
		times[0].append(await work.call(count / 10))
		times[1].append(await work.call(count))
	report(title, median(times[1]), "ms")
	report_ratio(title + " / a tenth as many", median(times[1]) / median(times[0]), "<=", 12)


func bench_building_a_pipeline() -> void:
	var build := func(count, runs):
		var pipeline: ComputePipeline = add(ComputePipeline.new())
		buffer_of(64, pipeline).name = "Totals"
		var start := Time.get_ticks_usec()
		for index in count:
			kernel_of(ADD, {}, pipeline)
		if runs:
			check(pipeline.run().wait())
		var spent := Time.get_ticks_usec() - start
		pipeline.free()
		await frames(2)
		return spent / 1000.0
	# This one keeps the shader compiled.
	kernel_of(ADD, {totals = buffer_of(64)}).dispatch().wait()
	await report_growth("adding 1,000 kernels", 1000, build.bind(false))
	await report_growth("adding and running 1,000 kernels", 1000, build.bind(true))


func bench_cancelling() -> void:
	var long := grinder(5000)
	var kernel := kernel_of(ADD, {totals = buffer_of(64)})
	kernel.backend = ComputeServer.BACKEND_BACKGROUND
	kernel.dispatch().wait()
	var cancel := func(count):
		var blocker := long.dispatch()
		var jobs := range(count).map(func(_index): return kernel.dispatch())
		# The last first, or the first would take all the others with it.
		jobs.reverse()
		var start := Time.get_ticks_usec()
		for job: ComputeJob in jobs:
			job.cancel()
		var spent := Time.get_ticks_usec() - start
		check(jobs.all(func(job): return job.error == ERR_SKIP))
		blocker.cancel()
		kernel.dispatch().wait()
		await frames(2)
		return spent / 1000.0
	await report_growth("cancelling 10,000 jobs", 10_000, cancel)
