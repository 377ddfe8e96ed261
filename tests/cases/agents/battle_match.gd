extends Node
## The battle demo, stepped by a script, so that a slow machine plays the same battle.

var game = (
	ResourceLoader
	. load("res://battle/battle.tscn", "", ResourceLoader.CACHE_MODE_IGNORE)
	. instantiate()
)
var armies: ComputePipeline = game.get_node("Armies")
var camera = game.get_node("Camera")


func _init(population, backend = 0):
	game.population = population
	game.save_path = "user://battle_match.sav"
	armies.process_mode = PROCESS_MODE_DISABLED
	armies.backend = backend
	# A software device takes long to draw the land.
	game.get_node("Look").visible = false
	for boulder in game.get_node("Boulders").get_children():
		boulder.freeze = true
	add_child(game)


func step() -> ComputeJob:
	armies.stepping.emit(armies.clock_frame)
	return armies.run()


## Takes these steps, and waits for their events.
func play(steps):
	for index in steps:
		var job := step()
		if index % 15 == 14:
			await job.wait_async()
	await armies.save_state().wait_async()


func soldiers() -> Array:
	return await armies.get_node("Soldiers").read().wait_async()


func living(army) -> Array:
	return (await soldiers()).filter(func(soldier): return soldier.side == army)


func look_at_place(place, distance):
	camera.focus = place
	camera.distance = distance
	camera._process(0.0)


## Where the engine shows a soldier's middle, with the screen going from 0 to 1.
func on_screen(soldier) -> Vector2:
	var point = camera.unproject_position(game.field.on_ground(soldier.position, 1.0))
	return point / get_viewport().get_visible_rect().size


## By the collision shapes of the walls, rocks and trees, and not by the flow field.
func is_in_obstacle(place: Vector2) -> bool:
	for solid in game.field.get_node("Solids").get_children():
		var at: Vector3 = Vector3(place.x, solid.position.y, place.y) * solid.transform
		if solid.shape is CylinderShape3D and at.length() < solid.shape.radius:
			return true
		if (
			solid.shape is BoxShape3D
			and AABB(-solid.shape.size / 2, solid.shape.size).has_point(at)
		):
			return true
	return false
