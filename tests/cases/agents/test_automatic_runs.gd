extends CoreCase
## The order, the pause and the end of the runs that pipelines start by themselves.


func test_fixed_steps_of_several_pipelines_go_in_order_of_time():
	var steps := []
	for rate in [400.0, 200.0, 400.0]:
		var settings = {run_mode = ComputePipeline.RUN_FIXED, step_rate = rate}
		settings.merge({max_steps_per_frame = 4096, max_frames_in_flight = 1000})
		var pipeline = child(self, ComputePipeline.new(), "Steps", settings)
		pipeline.stepping.connect(func(_frame): steps.append(pipeline.get_index()))
	while steps.size() < 60:
		OS.delay_msec(20)
		await frames(1)
	for index in 60:
		equal(steps[index], [0, 2, 0, 1, 2][index % 5], "step %d" % index)


func test_a_stage_that_runs_every_frame_obeys_its_own_process_mode():
	for mode in [
		ComputePipeline.RUN_PROCESS, ComputePipeline.RUN_PHYSICS, ComputePipeline.RUN_FIXED
	]:
		var settings = {run_mode = mode, max_steps_per_frame = 4096, max_frames_in_flight = 1000}
		var pipeline = child(self, ComputePipeline.new(), "Game", settings)
		var totals = []
		for own_mode in [PROCESS_MODE_INHERIT, PROCESS_MODE_ALWAYS, PROCESS_MODE_DISABLED]:
			totals.append(make_buffer([0]))
			var adder = make_adder(0, totals[-1], 1, pipeline)
			adder.every_frame = true
			adder.process_mode = own_mode
		var counts := func(): return totals.map(func(total): return total.get_data()[0])
		await until(func(): return counts.call()[0] > 0)
		pipeline.process_mode = PROCESS_MODE_DISABLED
		await frames(1)
		var before = counts.call()
		await frames(5)
		equal(counts.call(), [before[0], before[1] + 5, 0])
		pipeline.process_mode = PROCESS_MODE_INHERIT
		await until(func(): return counts.call()[0] > before[0])
		pipeline.free()


func test_freeing_a_pipeline_ends_its_endless_run():
	var settings = {run_mode = ComputePipeline.RUN_ONCE, backend = ComputeServer.BACKEND_CPU}
	var pipeline = child(self, ComputePipeline.new(), "Runaway", settings)
	make_buffer(1, pipeline, "Data")
	make_inline(pipeline, ["int data"], "while (data[0] >= 0) { data[0] = (data[0] + 1) & 7; }")
	await pipeline.warm_up().wait_async()
	await frames(5)
	check(stat("jobs_in_flight") > 0)
	pipeline.free()
	var job = ComputeServer.run(shader("double"), {data = [4]}, null, ComputeServer.BACKEND_CPU)
	equal((await job.wait_async()).data, floats([8]))


func test_a_save_that_waits_for_an_automatic_run_outlives_the_pipeline(backend):
	var settings = {run_mode = ComputePipeline.RUN_ONCE, backend = backend}
	var pipeline = child(self, ComputePipeline.new(), "Level", settings)
	var data = make_buffer(1, pipeline, "Data")
	make_inline(pipeline, ["int data"], "for (int n = 0; n < 50000; n++) { data[0] ^= n; }")
	await until(func(): return pipeline.clock_frame == 1)
	var jobs = [pipeline.save_state(), data.read()]
	pipeline.free()
	for job in jobs:
		check(await job.wait_async() != null, job.error_message)


func test_a_stage_that_has_run_stays_run_when_a_later_one_fails(backend):
	if not OS.is_debug_build():
		skip("a release build has no assertions")
		return
	var pipeline = make_pipeline(backend)
	var units = make_buffer(1, pipeline, "Units")
	var head = '#include "res://addons/compute_nodes/include/debug.glslinc"'
	make_inline(pipeline, ["int units"], "units[0] = 1;", {only_when_changed = true})
	make_inline(pipeline, ["int units"], "units[0]++; ASSERT(units[0] > 2);", {}, head)
	expect_error("Inline", "ASSERT")
	for run in 5:
		await pipeline.run().wait_async()
	equal(units.get_data()[0], 6)
