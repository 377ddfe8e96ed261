extends RefCounted
## Makes seeded random choices, counts calls to the add-on, and follows every job to its end.

## The user arguments [code]--seed[/code] and [code]--calls[/code], from `cargo xtask stress`.
static var options := {seed = 1, calls = 3000}

var random := RandomNumberGenerator.new()
var calls := 0
## Whether buffers may be overfilled, which they warn of.
var overflows := false
## How often each job's signal has come, by instance id, until [method settle].
var endings := {}
var unfinished := {}
var test: TestCase


static func _static_init():
	for argument in OS.get_cmdline_user_args():
		var key = argument.get_slice("=", 0).trim_prefix("--")
		if key in options:
			options[key] = argument.get_slice("=", 1).to_int()


func _init(test_case):
	test = test_case
	random.seed = options.seed


func below(bound):
	return random.randi_range(0, bound - 1)


func one_in(chances):
	return below(chances) == 0


func pick(choices):
	return choices[below(choices.size())]


## Picks a key of [param weights] in proportion to its value.
func weighted(weights):
	return weights.keys()[random.rand_weighted(PackedFloat32Array(weights.values()))]


func invoke(object, method, arguments = []):
	calls += 1
	var result = object.callv(method, arguments)
	# Like any Variant property it gives back what it was set to, even a node freed since.
	if method == "get_initial_data":
		return null
	if result is ComputeJob:
		_follow(result, method)
	return result


func assign(object, property, value):
	calls += 1
	object.set(property, value)


## Makes a call that must log one error and report its failure.
func refuse(object, method, arguments = []):
	# Unnamed nodes go by their class, which tells our message from one of the engine's.
	test.expect_error("Compute")
	var result = invoke(object, method, arguments)
	var error = result.error if result is ComputeJob else result
	test.check(error is int and error != OK, method + " was not refused")


## Lets a frame pass, which may be paused or undrawn.
func pass_frame():
	if one_in(6):
		test.get_tree().paused = one_in(2)
		RenderingServer.render_loop_enabled = not one_in(4)
	await test.frames(1)


## Asserts that every job so far ends, and says so once.
func settle():
	await test.until(func(): return unfinished.is_empty())
	test.equal(unfinished.values().map(func(job): return job.get_meta("call")), [], "unfinished")
	await test.frames(2)
	test.check(endings.values().all(func(times): return times == 1), "a job ended twice")
	endings.clear()


func _follow(job, method):
	job.set_meta("call", method)
	unfinished[job.get_instance_id()] = job
	job.completed.connect(_on_completed.bind(job.get_instance_id()))


func _on_completed(_result, id):
	endings[id] = endings.get(id, 0) + 1
	unfinished.erase(id)
