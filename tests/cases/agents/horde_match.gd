extends Node
## The horde demo, stepped by a script, so that a slow machine plays the same match.

## Each match has MultiMeshes of its own.
var game = (
	ResourceLoader
	. load("res://horde/horde.tscn", "", ResourceLoader.CACHE_MODE_IGNORE)
	. instantiate()
)
var swarm: ComputePipeline = game.get_node("Swarm")
var player = game.get_node("Player")


func _init(population, backend = 0):
	game.population = population
	game.save_path = "user://horde_match.sav"
	game.process_mode = PROCESS_MODE_DISABLED
	swarm.backend = backend
	# The engine reports a sound that is playing at exit as a leak.
	game.get_node("Sounds").free()
	add_child(game)


## Takes these steps, and waits for their events.
func play(steps):
	for step in steps:
		swarm.stepping.emit(swarm.clock_frame)
		swarm.run()
		# The game spawns by the kills that it has heard of, and a save ends after all earlier events.
		if step % 15 == 14 or step == steps - 1:
			await swarm.save_state().wait_async()


func enemies() -> Array:
	return await swarm.get_node("Enemies").read().wait_async()


func places() -> PackedVector2Array:
	return (await enemies()).map(func(enemy): return enemy.position)


## The share of the enemies that overlap another by more than half a body.
func crushed_share(at: PackedVector2Array) -> float:
	var cells := {}
	for index in at.size():
		cells.get_or_add(Vector2i(at[index] / game.radius), []).append(index)
	var crushed := 0
	for index in at.size():
		var cell := Vector2i(at[index] / game.radius)
		var near := []
		for side in 9:
			near.append_array(cells.get(cell + Vector2i(side % 3 - 1, floori(side / 3.0) - 1), []))
		for other in near:
			if other != index and at[other].distance_to(at[index]) < game.radius:
				crushed += 1
				break
	return float(crushed) / at.size()


func count_in_walls(at: PackedVector2Array) -> int:
	var level: TileMapLayer = game.get_node("Level")
	return (
		Array(at)
		. filter(func(place): return level.get_cell_source_id(level.local_to_map(place)) >= 0)
		. size()
	)
