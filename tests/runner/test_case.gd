class_name TestCase
extends Node
## The base of every file in [code]tests/cases[/code]. Each [code]test_*[/code] method runs on a
## fresh node in the tree. An assertion that fails returns false, and the test goes on.

const _Difference := preload("difference.gd")
const _Protocol := preload("protocol.gd")
const _Trial := preload("trial.gd")
const _PATIENT_FRAMES := 600
const _PATIENT_MSEC := 50_000

var _trial: _Trial


## Override to name the configurations in which this file runs. Empty means all but the editor.
func configurations() -> Array:
	return []


## Override to keep this file out of exported games, because it reads the checkout or starts Godot.
func runs_in_export() -> bool:
	return true


## Override to give each test of this file more or less time.
func timeout_seconds() -> float:
	return 60.0


func check(condition: Variant, message: String = "") -> bool:
	return _trial.judge("" if condition else "check failed", message)


## Compares deeply. Types must match too: 1 is not 1.0.
func equal(actual: Variant, expected: Variant, message: String = "") -> bool:
	return _trial.judge(_Difference.find(actual, expected, _Difference.EXACT), message)


## Compares deeply, each number within [param tolerance]. Any kind of array matches any other.
func near(actual: Variant, expected: Variant, tolerance := 1e-5, message := "") -> bool:
	return _trial.judge(_Difference.find(actual, expected, absf(tolerance)), message)


## Declares that exactly one later error of this test contains all of these texts.
func expect_error(
	a: Variant = "",
	b: Variant = "",
	c: Variant = "",
	d: Variant = "",
	e: Variant = "",
	f: Variant = ""
) -> void:
	_trial.expect("ERROR", [a, b, c, d, e, f])


## Declares that exactly one later warning of this test contains all of these texts.
func expect_warning(
	a: Variant = "",
	b: Variant = "",
	c: Variant = "",
	d: Variant = "",
	e: Variant = "",
	f: Variant = ""
) -> void:
	_trial.expect("WARNING", [a, b, c, d, e, f])


## Declares every error and warning in the add-on's own words, or those of them that contain
## [param fragment]. The engine's still fail the test.
func allow_refusals(fragment: String = "") -> void:
	_trial.allow_refusals(fragment)


## Marks the test as skipped. Return after calling it.
func skip(reason: String) -> void:
	_trial.asserted = true
	_Protocol.send("skip", reason)


func frames(count: int) -> void:
	for _frame: int in count:
		await get_tree().process_frame


## Asserts that [param condition] comes true within [param max_frames]. Uncapped frames can be far
## shorter than a driver's compile, so the default is 600 frames or 50 seconds, whichever is longer.
func until(condition: Callable, max_frames: int = -1) -> bool:
	var location := _trial.location()
	var deadline := Time.get_ticks_msec() + (_PATIENT_MSEC if max_frames < 0 else 0)
	var limit := _PATIENT_FRAMES if max_frames < 0 else max_frames
	var waited := 0
	_trial.asserted = true
	while not condition.call():
		if waited >= limit and Time.get_ticks_msec() >= deadline:
			_trial.fail("%s: still false after %d frames" % [location, waited])
			return false
		await get_tree().process_frame
		waited += 1
	return true


## Adds [param node] as a child and returns it.
func add(node: Node) -> Node:
	add_child(node)
	return node


## Returns [param node], and frees it after the test if it is still alive.
func own(node: Node) -> Node:
	_trial.owned.append(node)
	return node


# The coroutine belongs to this node, so freeing the node ends a test that has run out of time.
func _run_trial(method: String, arguments: Array) -> void:
	var trial := _trial
	await callv(method, arguments)
	trial.finished = true
