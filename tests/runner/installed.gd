extends SceneTree
## Runs the ten numbers and the boids in a project into which the add-on has just been installed.
## Any error fails the test, and so does not reaching the last line.

const PATIENT_MSEC := 60_000
const EXAMPLES := "res://addons/compute_nodes/examples"

var _home := EXAMPLES if DirAccess.dir_exists_absolute(EXAMPLES) else "res://"


func _initialize() -> void:
	await process_frame
	if await _numbers_are_doubled() and await _boids_fly():
		await _run_the_other_examples()
		var outcome: Dictionary = await ComputeServer.self_test().wait_async()
		_expect(outcome.passed, outcome.report)
		print("THE DEMOS RAN")
	quit()


func _open(demo: String) -> Node:
	var scene: Node = load(_home.path_join("%s/%s.tscn" % [demo, demo])).instantiate()
	root.add_child(scene)
	return scene


func _run_the_other_examples() -> void:
	for example: String in DirAccess.get_directories_at(_home):
		if _home == EXAMPLES and example not in ["common", "numbers", "boids"]:
			var scene := _open(example)
			for frame: int in 8:
				await process_frame
			scene.free()


func _expect(condition: bool, claim: String) -> bool:
	if not condition:
		push_error("Not true: " + claim)
	return condition


func _numbers_are_doubled() -> bool:
	var scene := _open("numbers")
	var label: Label = scene.get_node("Label")
	var deadline := Time.get_ticks_msec() + PATIENT_MSEC
	while "doubled is" not in label.text and Time.get_ticks_msec() < deadline:
		await process_frame
	var text := label.text
	scene.queue_free()
	var doubled := str(PackedFloat32Array(range(2, 21, 2)))
	return _expect(text.ends_with(doubled), '"%s" ends with %s' % [text, doubled])


func _boids_fly() -> bool:
	var scene := _open("boids")
	var before := await _positions_soon(scene)
	var after := await _positions_soon(scene)
	var world := Rect2(0, 0, 1280, 720).grow(1)
	var flying := 0
	for index: int in after.size():
		flying += int(after[index] != before[index] and world.has_point(after[index]))
	var count: int = scene.get_node("Flock/Boids").count
	await RenderingServer.frame_post_draw
	var picture := root.get_texture().get_image()
	var colors := {}
	for x: int in picture.get_width():
		colors[picture.get_pixel(x, picture.get_height() >> 1)] = true
	scene.queue_free()
	return (
		_expect(count > 0 and flying == count, "%d of %d boids fly" % [flying, count])
		and _expect(colors.size() > 10, "they are drawn, in %d colours" % colors.size())
	)


func _positions_soon(scene: Node) -> PackedVector2Array:
	for frame: int in 3:
		await scene.get_node("Flock").completed
	return await scene.get_node("Flock/Boids").read_field("position").wait_async()
