@tool
extends SceneTree
## Runs tests or benchmarks. [code]cargo xtask[/code] starts it and judges its output.

const Discovery := preload("discovery.gd")
const Protocol := preload("protocol.gd")
const Trial := preload("trial.gd")
## How long jobs have to end, and RIDs to be freed, after a test.
const SETTLE_MSEC := 4000

var _expectations: Object


func _initialize() -> void:
	var options := {}
	for argument: String in OS.get_cmdline_user_args():
		var parts := argument.trim_prefix("--").split("=", true, 1)
		options[parts[0]] = parts[1]
	await process_frame
	_describe_engine(options)
	# Godot 4.4 has no loggers.
	if ClassDB.class_exists("Logger"):
		_expectations = load("res://runner/expectations.gd").new()
		OS.call("add_logger", _expectations)
	for run: Dictionary in Discovery.new(options).runs.slice(int(options.first)):
		await _run(run, options.kind == "bench")
	if _expectations:
		OS.call("remove_logger", _expectations)
	Protocol.send("done")
	if Engine.is_editor_hint():
		var editor := root.find_children("*", "EditorNode", false, false)[0]
		editor.notification(Node.NOTIFICATION_WM_CLOSE_REQUEST)
	else:
		quit()


func _describe_engine(options: Dictionary) -> void:
	var has_device := RenderingServer.get_rendering_device() != null
	if str(has_device) != options.device:
		Protocol.send("fail", "the engine has %s RenderingDevice" % ("a" if has_device else "no"))
	if options.kind == "bench":
		var device := RenderingServer.get_video_adapter_name() if has_device else "no device"
		var details := [device, Engine.get_version_info().string, OS.get_processor_count()]
		Protocol.send("say", "%s, Godot %s, %d threads" % details)


func _run(run: Dictionary, announce: bool) -> void:
	var before := _usage()
	var trial := Trial.new()
	trial.expectations = _expectations
	var test: TestCase = run.script.new()
	test.name = "Test"
	test._trial = trial
	trial.owned.append(test)
	var seconds := test.timeout_seconds()
	Protocol.send("begin", "%d %s" % [ceili(seconds), run.name])
	if announce:
		Protocol.send("say", run.name)

	var deadline := Time.get_ticks_msec() + seconds * 1000.0
	root.add_child(test)
	test._run_trial(run.method, run.arguments)
	while not trial.finished and Time.get_ticks_msec() < deadline:
		await process_frame
	if not trial.finished:
		trial.fail("not finished after %s s" % seconds)
	elif not trial.asserted:
		trial.fail("it asserted nothing")

	for node: Variant in trial.owned:
		if is_instance_valid(node):
			node.free()
	_restore_engine()
	await _check_for_leaks(trial, before)
	# The engine warns of waits for its render thread in frame after frame. Each test answers only
	# for its own, so a whole frame with none comes between two tests.
	if not RenderingServer.is_on_render_thread():
		await process_frame
		await process_frame
	if _expectations:
		_expectations.settle()
	Protocol.send("end")


# A test that fails half-way must not leave these changed for the next one.
func _restore_engine() -> void:
	paused = false
	Engine.max_fps = 0
	Engine.time_scale = 1.0
	Engine.print_error_messages = true
	OS.low_processor_usage_mode = false
	RenderingServer.render_loop_enabled = true


func _check_for_leaks(trial: Trial, before: Dictionary) -> void:
	var deadline := Time.get_ticks_msec() + SETTLE_MSEC
	var now := _usage()
	while now.keys().any(func(key: String) -> bool: return now[key] > before[key]):
		if Time.get_ticks_msec() > deadline:
			trial.fail("leak: %s before the test, %s after it" % [before, now])
			return
		await process_frame
		now = _usage()


func _usage() -> Dictionary:
	if not Engine.has_singleton("ComputeServer"):
		return {}
	var server := Engine.get_singleton("ComputeServer")
	if server.has_method("release_cached"):
		server.call("release_cached")
	var stats: Dictionary = server.call("get_stats")
	return {"jobs_in_flight": stats.jobs_in_flight, "live_rids": stats.live_rids}
