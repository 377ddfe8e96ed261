extends ComputePipeline
## All that the game says to the compute nodes. What they say back is connected in the scene.


func prepare(population: int, heights: Image) -> void:
	$Soldiers.count = population
	bind("heights", ImageTexture.create_from_image(heights))
	$Draw.enabled = DisplayServer.get_name() != "headless"


func muster(soldiers: Dictionary) -> void:
	reset_state()
	$Soldiers.append(soldiers)


func place_boulders(boulders: Array) -> void:
	set_shader_parameter("boulders", boulders)


func lead(group: int, goals: PackedVector2Array) -> void:
	$Flow.set_layer_goals(group, goals)


func command(ids: PackedInt32Array, orders: Dictionary) -> void:
	$Soldiers.update("id", ids, orders)


func select(box: Rect2) -> void:
	$Select.set_shader_parameter("box", box)
	$Select.dispatch()


func selection() -> PackedVector3Array:
	var marks: Variant = await $Selected.read().wait_async()
	return marks if marks else PackedVector3Array()


func capture() -> PackedByteArray:
	var state: ComputeState = await save_state().wait_async()
	return state.data if state else PackedByteArray()


func restore(data: PackedByteArray) -> Error:
	var state := ComputeState.new()
	state.data = data
	return load_state(state)
