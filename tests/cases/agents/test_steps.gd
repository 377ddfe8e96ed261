extends AgentsCase
## Fixed steps, the stages that run between them, and the clock.

var stamps: ComputeBuffer


func prepare_clock(backend, mode):
	pipeline = make_pipeline(backend)
	stamps = make_counted(10_000, pipeline, "Stamps")
	add_stamp(0)
	pipeline.warm_up().wait()
	pipeline.max_steps_per_frame = 1000
	pipeline.run_mode = mode


func add_stamp(mark, parent = pipeline):
	var kernel = make_kernel("stamp", 0, {}, parent)
	kernel.size = Vector3i.ONE
	kernel.set_shader_parameter("mark", mark)
	return kernel


func marked(mark):
	return stamps.get_data().filter(func(stamp): return stamp.mark == mark)


func test_fixed_steps_have_one_delta_and_follow_the_game_time(backend):
	prepare_clock(backend, ComputePipeline.RUN_FIXED)
	pipeline.step_rate = 50.0
	var steps = record(pipeline.stepping)
	var seconds = 0.0
	await get_tree().process_frame
	var first = steps.size()
	for scale in [1.0, 0.0, 3.0]:
		Engine.time_scale = scale
		var end = Time.get_ticks_msec() + 150
		while Time.get_ticks_msec() < end:
			seconds += get_process_delta_time()
			await get_tree().process_frame
	Engine.time_scale = 1.0
	pipeline.run_mode = ComputePipeline.RUN_MANUAL
	near(steps.size() - first + pipeline.skipped_runs, seconds * 50.0, 1.001)
	var all = marked(0)
	equal([column(all, "frame"), steps], [range(all.size()), range(all.size())])
	near(column(all, "time"), steps.map(func(step): return step * 0.02))
	check(all.all(func(stamp): return is_equal_approx(stamp.delta, 0.02)))


func test_steps_past_the_maximum_are_skipped_counted_and_logged_once():
	prepare_clock(ComputeServer.BACKEND_FRAME, ComputePipeline.RUN_MANUAL)
	pipeline.step_rate = 100_000.0
	pipeline.max_steps_per_frame = 3
	expect_warning("Pipeline", "max_steps_per_frame", "skipped_runs")
	await get_tree().process_frame
	pipeline.run_mode = ComputePipeline.RUN_FIXED
	for frame in 5:
		OS.delay_msec(2)
		await get_tree().process_frame
	pipeline.run_mode = ComputePipeline.RUN_MANUAL
	check(marked(0).size() in range(9, 16) and pipeline.skipped_runs > 100)


func test_stepping_feeds_each_step_and_may_stop_or_free_the_pipeline(backend):
	prepare_clock(backend, ComputePipeline.RUN_FIXED)
	pipeline.step_rate = 1000.0
	pipeline.max_frames_in_flight = 1000
	stamps.reparent(self)
	pipeline.bind("stamps", stamps)
	var feed = func(frame):
		pipeline.get_node("Stamp").set_shader_parameter("mark", frame * 2)
		if frame == 6:
			pipeline.run_mode = ComputePipeline.RUN_MANUAL
			pipeline.queue_free()
	pipeline.stepping.connect(feed)
	await pipeline.tree_exited
	equal(column(stamps.get_data(), "mark"), [0, 2, 4, 6, 8, 10])


func test_an_every_frame_stage_runs_once_after_the_steps():
	for mode in [ComputePipeline.RUN_FIXED, ComputePipeline.RUN_PHYSICS]:
		prepare_clock(ComputeServer.BACKEND_FRAME, ComputePipeline.RUN_MANUAL)
		var group = make_pipeline(0, pipeline)
		add_stamp(1, group).every_frame = true
		add_stamp(2, group)
		pipeline.iterations = 2
		pipeline.max_frames_in_flight = 1000
		await get_tree().process_frame
		pipeline.run_mode = mode
		var drawn = 0
		while pipeline.clock_frame < 6:
			await get_tree().process_frame
			drawn += 1
		pipeline.run_mode = ComputePipeline.RUN_MANUAL
		var steps = pipeline.clock_frame
		equal([0, 1, 2].map(func(mark): return marked(mark).size()), [2 * steps, drawn, 2 * steps])
		var fractions = column(marked(1), "step_fraction")
		check(fractions.min() >= 0.0 and fractions.max() <= 1.0 and fractions.min() < 1.0)
		stamps.clear()
		pipeline.run()
		near(column(marked(1), "step_fraction"), [1, 1], 0, "a manual run has every stage")


func test_the_clock_can_be_read_and_set(backend):
	for mode in [ComputePipeline.RUN_MANUAL, ComputePipeline.RUN_FIXED]:
		prepare_clock(backend, mode)
		equal([pipeline.clock_frame, pipeline.clock_time], [0, 0.0])
		pipeline.clock_frame = 40
		pipeline.clock_time = 2.5
		pipeline.run()
		var next = [pipeline.clock_frame, pipeline.clock_time]
		pipeline.run()
		pipeline.run_mode = ComputePipeline.RUN_MANUAL
		near(marked(0).map(func(stamp): return [stamp.frame, stamp.time]), [[40, 2.5], next])
		equal(own(pipeline.duplicate()).clock_frame, 0)


func test_bad_settings_are_refused():
	prepare_clock(0, ComputePipeline.RUN_MANUAL)
	var bad = {step_rate = 0.0, max_steps_per_frame = 0, clock_frame = -1, clock_time = NAN}
	for property in bad:
		var before = pipeline.get(property)
		expect_error("Pipeline", property, "must be from")
		pipeline.set(property, bad[property])
		equal(pipeline.get(property), before)


func test_each_run_is_announced_once_though_it_is_refused_or_the_clock_is_set():
	prepare_clock(ComputeServer.BACKEND_FRAME, ComputePipeline.RUN_PROCESS)
	pipeline.max_frames_in_flight = 1000
	var steps = record(pipeline.stepping)
	var go_back = func(_frame):
		if steps.size() == 3:
			pipeline.clock_frame = 0
	pipeline.stepping.connect(go_back)
	stamps.name = "Misnamed"
	expect_error("Stamp", "stamps")
	await frames(5)
	stamps.name = "Stamps"
	await until(func(): return steps.size() >= 5)
	equal(steps.slice(0, 5), [0, 1, 2, 0, 1])
	equal(column(marked(0), "frame").slice(0, 4), [0, 1, 0, 1])
