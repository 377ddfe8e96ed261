extends TestCase
## The runner's own comparisons and expectations, on which every other test relies.

const Difference := preload("res://runner/difference.gd")


func configurations() -> Array:
	return ["forward", "threaded", "headless"]


func test_equal_tells_types_and_values_apart() -> void:
	var pairs := [
		[1, 1.0],
		[null, 0],
		[[1], [1.0]],
		[[1], [1, 2]],
		[[1], PackedInt32Array([1])],
		[{a = 1}, {b = 1}],
		[{a = 1, b = 2}, {a = 1}],
		[{a = [Vector2.ONE]}, {a = [Vector2.ZERO]}],
	]
	for pair in pairs:
		check(Difference.find(pair[0], pair[1], Difference.EXACT), str(pair))
		equal(pair, pair.duplicate(true))


func test_near_keeps_to_its_tolerance() -> void:
	var pairs := [
		[1, 1.01],
		[Vector3.ZERO, Vector3(0, 0, 0.01)],
		[Color.BLACK, Color(0, 0, 0, 0.99)],
		[Transform3D.IDENTITY, Transform3D(Basis.IDENTITY, Vector3(0, 0.01, 0))],
		[{a = PackedFloat32Array([1])}, {a = [1.01]}],
	]
	for pair in pairs:
		check(Difference.find(pair[0], pair[1], 0.001), str(pair))
		near(pair[0], pair[1], 0.1)
	check(Difference.find(NAN, 0.0, 1.0))
	check(Difference.find("a", "b", 1.0))


func test_a_difference_names_its_place() -> void:
	var found := Difference.find({"a": [0, 1]}, {"a": [0, 2]}, Difference.EXACT)
	equal(found, '["a"] [1] got 1 (int), expected 2 (int)')


func test_declared_messages_are_excused_from_any_thread() -> void:
	expect_error("first", "second")
	expect_warning("worker")
	push_error("first line\nERROR: second line")
	var task := WorkerThreadPool.add_task(func(): push_warning("from a worker"))
	await until(WorkerThreadPool.is_task_completed.bind(task))
	WorkerThreadPool.wait_for_task_completion(task)
