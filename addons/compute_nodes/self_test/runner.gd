@tool
extends RefCounted
## Does the work of ComputeServer.self_test(), through the public API alone. Each check runs on the
## CPU backend, and then on each of the device's.

const Checks := preload("checks.gd")
const Difference := preload("difference.gd")
const BACKENDS := {
	ComputeServer.BACKEND_CPU: "CPU",
	ComputeServer.BACKEND_FRAME: "FRAME",
	ComputeServer.BACKEND_BACKGROUND: "BACKGROUND",
}

## The check and the backend of each trial that has not ended.
var trials_left: Array[Array] = []

var _checks: Checks
var _started := 0
## What the CPU backend gave for the current check.
var _expected := []
var _trial_count := 0
var _failures := PackedStringArray()
var _timings := {}


func _init() -> void:
	for check: String in Checks.METHODS:
		for backend: int in BACKENDS.keys().slice(0, 3 if ComputeServer.has_device() else 1):
			trials_left.append([check, backend])


## Starts the next trial, and says whether that has ended.
func advance(may_block: bool) -> bool:
	var check: String = trials_left[0][0]
	if not _checks:
		_started = Time.get_ticks_msec()
		_checks = Checks.new()
		_checks.pipeline.backend = trials_left[0][1]
		_checks.call(Checks.METHODS[check])
	for job: ComputeJob in _checks.jobs:
		if may_block:
			job.wait()
		elif not job.is_done():
			return false
	# A check asks for nothing in an engine that lacks its classes.
	if _checks.jobs:
		_record(check, BACKENDS[_checks.pipeline.backend])
	_checks = null
	trials_left.pop_front()
	return true


func get_result(version: String) -> Dictionary:
	var counts := [version, _trial_count - _failures.size(), _trial_count]
	var lines := PackedStringArray(["Compute Nodes %s self-test: %d of %d trials passed" % counts])
	lines += _failures + _describe_machine()
	lines.append("Milliseconds, with compiling and waiting for frames:")
	for check: String in _timings:
		lines.append("  %s: %s" % [check, ", ".join(_timings[check])])
	return {"passed": _failures.is_empty(), "report": "\n".join(lines)}


func _record(check: String, backend: String) -> void:
	var timing := "%s %d" % [backend, Time.get_ticks_msec() - _started]
	var failure := _judge()
	if failure:
		_failures.append("FAILED %s on %s: %s" % [check, backend, failure])
	_timings.get_or_add(check, []).append(timing + " FAILED" if failure else timing)
	_trial_count += 1


func _judge() -> String:
	var results := _checks.jobs.map(func(job: ComputeJob) -> Variant: return job.result)
	if _checks.pipeline.backend == ComputeServer.BACKEND_CPU:
		_expected = results
	for job: ComputeJob in _checks.jobs:
		if job.error != OK:
			return job.error_message
	var difference := Difference.find(results, _expected)
	return "result" + difference if difference else ""


func _describe_machine() -> PackedStringArray:
	var device := "none, so only the CPU backend ran"
	var rd := RenderingServer.get_rendering_device()
	if rd:
		var driver := " ".join(OS.get_video_adapter_driver_info())
		var api := RenderingServer.get_video_adapter_api_version()
		device = (
			"%s (%s), API %s %s" % [rd.get_device_name(), rd.get_device_vendor_name(), api, driver]
		)
	var build := "debug" if OS.is_debug_build() else "release"
	var renderer := [
		RenderingServer.get_current_rendering_driver_name(),
		RenderingServer.get_current_rendering_method(),
	]
	var limits := ComputeServer.get_limits()
	var describe_limit := func(limit: String) -> String: return "%s %s" % [limit, limits[limit]]
	return [
		"Engine: Godot %s, %s" % [Engine.get_version_info().string, build],
		"System: %s %s, %s" % [OS.get_name(), OS.get_version(), Engine.get_architecture_name()],
		"Processor: %s, %d threads" % [OS.get_processor_name(), OS.get_processor_count()],
		"Driver: %s, %s" % renderer,
		"Device: " + device.strip_edges(),
		"Limits: " + ", ".join(limits.keys().map(describe_limit)),
	]
