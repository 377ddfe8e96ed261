extends RefCounted
## The state of one run of one test method. It outlives the test's node.

const Protocol := preload("protocol.gd")
const MOST_FAILURES_SHOWN := 10

## An instance of expectations.gd, which Godot 4.4 cannot load.
var expectations: Object
var owned: Array = []
## Whether the test has checked anything, or has said why it does not.
var asserted := false
var finished := false

var _failures := 0


func fail(message: String) -> void:
	_failures += 1
	if _failures <= MOST_FAILURES_SHOWN:
		Protocol.send("fail", message)


## Records an assertion, which holds if [param problem] is empty.
func judge(problem: String, message: String) -> bool:
	asserted = true
	if problem:
		fail("%s: %s%s" % [location(), message + ": " if message else "", problem])
	return problem.is_empty()


func expect(prefix: String, fragments: Array) -> void:
	asserted = true
	if expectations:
		expectations.expect(prefix, PackedStringArray(fragments), location())
	else:
		Protocol.send("unchecked")


func allow_refusals(fragment: String) -> void:
	if expectations:
		expectations.allowed.append(fragment)
	else:
		Protocol.send("unchecked")


## The innermost line of the call stack that is not the runner's.
func location() -> String:
	for frame: Dictionary in get_stack():
		if not frame.source.begins_with("res://runner/"):
			return "%s:%d" % [frame.source.replace("res://", "tests/"), frame.line]
	return "(unknown line)"
