extends "res://support/exit_test.gd"
## Quits in the middle of seeded random work.

const Model := preload("res://cases/stress/model.gd")


class Host:
	extends ComputeCase

	# With no runner to declare them to, refusals would fail the log.
	func expect_error(
		_a: Variant = "",
		_b: Variant = "",
		_c: Variant = "",
		_d: Variant = "",
		_e: Variant = "",
		_f: Variant = ""
	) -> void:
		Engine.print_error_messages = false

	func check(condition, message = ""):
		Engine.print_error_messages = true
		if not condition:
			push_error("check failed: ", message)
		return true

	func equal(actual, expected, message = ""):
		return check(actual == expected, message)

	func near(actual, expected, tolerance = 1e-5, message = ""):
		return check(_Difference.find(actual, expected, tolerance) == "", message)

	func own(node):
		return add(node)


func leave_work(_backends):
	await process_frame
	var host := Host.new()
	root.add_child(host)
	var model = Model.new(host)
	await model.play(200 + model.caller.below(800))
	for step in 20:
		model.dispatch()
		model.read()
