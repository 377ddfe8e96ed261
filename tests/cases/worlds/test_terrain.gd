extends ComputeCase
## Plays the terrain demo.

var world: Node3D
var walker: CharacterBody3D


func configurations() -> Array:
	return ["forward", "headless", "compatibility"]


func timeout_seconds() -> float:
	return 240.0


func _exit_tree():
	press(KEY_W, false)
	get_viewport().disable_3d = false


func press(key, is_pressed):
	var event := InputEventKey.new()
	event.physical_keycode = key
	event.pressed = is_pressed
	Input.parse_input_event(event)
	Input.flush_buffered_events()


func chunks():
	return get_tree().get_nodes_in_group("chunks")


func shown():
	var meshed = chunks().filter(func(chunk): return chunk.get_node("Look").mesh != null)
	return meshed.filter(func(chunk): return chunk.get_node("Look").is_visible_in_tree())


func square_of(chunk) -> Rect2:
	return Rect2(chunk.global_position.x, chunk.global_position.z, chunk.size, chunk.size)


func under(place, among):
	return among.filter(func(chunk): return square_of(chunk).has_point(place))


func is_settled():
	var place := Vector2(walker.position.x, walker.position.z)
	return (
		stat("jobs_in_flight") == 0
		and chunks().all(func(chunk): return chunk.is_built)
		and shown().all(func(chunk): return not chunk.is_stale)
		and under(place, shown()).any(func(chunk): return chunk.size == 128)
	)


## The height of a chunk's mesh at a place on its edge.
func edge_height(chunk, vertices, place):
	var at: Vector2 = (place - square_of(chunk).position) / chunk.size * 64
	var ends = [at.floor(), at.ceil()].map(func(end): return vertices[end.x + end.y * 65].y)
	return lerpf(ends[0], ends[1], at.distance_to(at.floor()))


## Exactly one chunk covers each place out to the horizon.
func check_cover():
	var all = shown()
	for turn in 40:
		var reach := Vector2.from_angle(turn * 2.4) * 9500.0 * pow(0.87, turn)
		var place := Vector2(walker.position.x, walker.position.z) + reach
		equal(under(place, all).size(), 1, "the chunks at %s" % place)


## Equal neighbours meet exactly, and a skirt covers the step between any others.
func check_seams():
	var vertices := {}
	for chunk in shown():
		vertices[chunk] = chunk.get_node("Look").mesh.surface_get_arrays(0)[Mesh.ARRAY_VERTEX]
	var counts := {equal = 0, unequal = 0}
	for chunk in vertices:
		var square := square_of(chunk)
		for way in [Vector2.LEFT, Vector2.RIGHT, Vector2.UP, Vector2.DOWN]:
			var middle: Vector2 = square.get_center() + way * chunk.size / 2
			for other in under(middle + way, vertices.keys()).filter(
				func(each): return each.size >= chunk.size
			):
				counts["equal" if other.size == chunk.size else "unequal"] += 1
				for index in range(-32, 33):
					var place: Vector2 = middle + way.orthogonal() * index * chunk.size / 64
					var gap = edge_height(chunk, vertices[chunk], place)
					gap -= edge_height(other, vertices[other], place)
					var skirt = vertices[chunk if gap > 0 else other]
					var most = 0.0 if other.size == chunk.size else skirt[0].y - skirt[65 * 65].y
					if not check(absf(gap) <= most, "a crack of %f at %s" % [gap, place]):
						return
	check(counts.equal > 100 and counts.unequal > 30, str(counts))


func settle():
	await frames(3)
	await until(is_settled)
	await until(walker.is_on_floor)


func test_a_walk_a_journey_and_a_slider():
	# A software device would spend the test on drawing.
	get_viewport().disable_3d = true
	world = add(load("res://terrain/terrain.tscn").instantiate())
	walker = world.get_node("Walker")
	await settle()
	check_cover()
	check_seams()
	var trees := 0
	for chunk in shown():
		trees += chunk.get_node("Look/Trees").multimesh.instance_count
	check(trees > 1000, "%d trees are no forest" % trees)

	var start := walker.position
	press(KEY_W, true)
	for tick in 120:
		await get_tree().physics_frame
	press(KEY_W, false)
	check(walker.position.distance_to(start) > 15, "the walker is stuck")
	await settle()
	near(walker.position.y, world.get_node("%Ground").get_collision_point().y, 0.6)

	var count = chunks().size()
	walker.position += Vector3(700, 0, 0)
	for frame in 10:
		await frames(1)
		check_cover()
	await until(is_settled)
	check(chunks().size() < count * 1.4, "the chunks left behind are kept")

	var bounds := func(): return shown().map(func(chunk): return chunk.get_node("Look").get_aabb())
	var before = bounds.call()
	var sliders: Dictionary = world.get_node("Maker").get_meta("sliders")
	for key: String in sliders:
		get_tree().set_group("chunks", "is_stale", false)
		var kernel = world.get_node("Maker/" + key.get_slice(":", 0))
		var property = key.substr(key.find(":") + 1)
		var middle = (sliders[key].x + sliders[key].y) / 2
		kernel.set_indexed(property, type_convert(middle, typeof(kernel.get_indexed(property))))
		check(chunks().all(func(chunk): return chunk.is_stale), key)
	await frames(3)
	await until(is_settled)
	check(bounds.call().all(func(box): return box not in before), "a chunk kept the old land")
	check_seams()
