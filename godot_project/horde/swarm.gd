extends ComputePipeline
## All that the game says to the compute nodes. What they say back is connected in the scene.


func _ready() -> void:
	$Draw.enabled = DisplayServer.get_name() != "headless"


func make_room(population: int, radius: float) -> void:
	$Enemies.count = population
	$Kills.count = population
	$Crowd.radius = radius * 2.5
	set_shader_parameter("radius", radius)


func feed(parameters: Dictionary, bullets: Array[Dictionary], most_alive: int) -> void:
	for parameter: String in parameters:
		set_shader_parameter(parameter, parameters[parameter])
	$Bullets.append(bullets)
	_show_first(most_alive)


func add_enemy(enemy: Dictionary) -> void:
	$Enemies.append(enemy)


## The id of the nearest enemy within reach, or 0.
func pick(place: Vector2, reach: float) -> int:
	var near: Variant = await $Crowd.query_radius(place, reach, 1).wait_async()
	return near.agents[0].id if near and near.total > 0 else 0


func find_enemy(id: int) -> Variant:
	return await $Enemies.find("id", id).wait_async()


## It takes no step meanwhile, so that all events before the save have arrived, and no later one.
func capture() -> PackedByteArray:
	process_mode = PROCESS_MODE_DISABLED
	var state: ComputeState = await save_state().wait_async()
	process_mode = PROCESS_MODE_INHERIT
	return state.data if state else PackedByteArray()


func restore(data: PackedByteArray) -> Error:
	var state := ComputeState.new()
	state.data = data
	return load_state(state)


## A pause stops the drawing too, so a load or a reset has to ask for it.
func redraw(most_alive: int) -> void:
	_show_first(most_alive)
	$Draw.run()


## The engine cannot leave the dead out in 2D, so it is told how many can be alive at most.
func _show_first(count: int) -> void:
	var beetles: MultiMesh = %Beetles.multimesh
	beetles.visible_instance_count = count if count <= beetles.instance_count else -1
