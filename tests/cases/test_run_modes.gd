extends CoreCase
## Pipelines that run by themselves.

var pipeline: ComputePipeline
var ticks: ComputeBuffer


func prepare(backend, run_mode):
	pipeline = ComputePipeline.new()
	pipeline.name = "Pipeline"
	pipeline.backend = backend
	pipeline.run_mode = run_mode
	ticks = make_buffer(2000, pipeline, "Ticks")
	make_kernel("clock", 0, {}, pipeline).size = Vector3i.ONE
	add(pipeline)


func runs():
	return ticks.read_field("used").wait()


func column(field):
	return ticks.read_field(field, 0, runs()).wait()


func test_manual_never_runs_and_once_runs_once(backend):
	prepare(backend, ComputePipeline.RUN_MANUAL)
	await frames(4)
	equal(runs(), 0)
	prepare(backend, ComputePipeline.RUN_ONCE)
	var heard = record(pipeline.completed)
	await pipeline.completed
	await frames(6)
	equal([runs(), heard.size()], [1, 1])


func test_process_fills_in_the_clock(backend):
	prepare(backend, ComputePipeline.RUN_PROCESS)
	pipeline.iterations = 2
	await until(func(): return runs() >= 6)
	near(column("iteration").slice(0, 6), [0, 1, 0, 1, 0, 1])
	var numbers = column("frame")
	equal([numbers[1] - numbers[0], numbers[2] - numbers[0]], [0, 1])
	check(column("delta")[2] > 0.0 and column("time")[4] > column("time")[2])


func test_physics_uses_the_fixed_step_unless_delta_is_set(backend):
	prepare(backend, ComputePipeline.RUN_PHYSICS)
	await until(func(): return runs() >= 2)
	near(column("delta")[1], 1.0 / Engine.physics_ticks_per_second)
	pipeline.set_shader_parameter("delta", 5.0)
	await until(func(): return column("delta")[-1] == 5.0)


func test_automatic_runs_obey_pause_and_the_tree(backend):
	prepare(backend, ComputePipeline.RUN_PROCESS)
	await until(func(): return runs() > 0)
	get_tree().paused = true
	await frames(1)
	var before = runs()
	await frames(5)
	equal(runs(), before)
	get_tree().paused = false
	remove_child(pipeline)
	await frames(5)
	equal(runs(), before)
	add_child(pipeline)
	await until(func(): return runs() > before)


func test_frame_never_drops_a_step():
	if not ComputeServer.has_device():
		skip("only the main device promises that for RUN_PROCESS")
		return
	prepare(ComputeServer.BACKEND_FRAME, ComputePipeline.RUN_PROCESS)
	for drawn in [true, false]:
		RenderingServer.render_loop_enabled = drawn
		await frames(2)
		var before = runs()
		await frames(40)
		equal(runs() - before, 40, "drawn: %s" % drawn)


func test_runs_are_skipped_behind_old_work():
	var long = start_long_job()
	prepare(ComputeServer.BACKEND_BACKGROUND, ComputePipeline.RUN_PROCESS)
	pipeline.max_frames_in_flight = 2
	await frames(12)
	long.cancel()
	check(runs() in [2, 3], str(runs()))


func test_a_run_sees_what_scripts_set_in_the_same_frame():
	prepare(ComputeServer.BACKEND_FRAME, ComputePipeline.RUN_PROCESS)
	var script = GDScript.new()
	script.source_code = """extends Node
func _process(_delta):
	get_meta("target").set_shader_parameter("time", 9.0)
"""
	script.reload()
	var later_sibling = script.new()
	later_sibling.set_meta("target", pipeline)
	add(later_sibling)
	await until(func(): return runs() > 0)
	equal(column("time")[0], 9.0)


func test_a_script_on_the_pipeline_does_not_stop_it(backend):
	prepare(backend, ComputePipeline.RUN_MANUAL)
	var script = GDScript.new()
	script.source_code = "extends ComputePipeline\nfunc _process(_delta):\n\tset_process(false)"
	script.reload()
	pipeline.set_script(script)
	pipeline.run_mode = ComputePipeline.RUN_PROCESS
	pipeline.set_process(true)
	await until(func(): return runs() > 3)


func test_a_broken_pipeline_says_so_once_and_recovers(backend):
	prepare(backend, ComputePipeline.RUN_PROCESS)
	expect_error("Clock", "ticks")
	ticks.name = "Misnamed"
	await frames(6)
	ticks.name = "Ticks"
	await until(func(): return runs() > 0)
