extends Node3D

@onready var _walker: CharacterBody3D = $Walker


func _ready() -> void:
	$Preview.free()
	$Maker.run_mode = ComputePipeline.RUN_MANUAL
	$Maker/Maps.view = null
	var outdate := get_tree().set_group.bind("chunks", "is_stale", true)
	for kernel: Node in [$Maker/Shape, $Maker/Erode]:
		for property: Dictionary in kernel.get_property_list():
			if kernel.get(property.name) is Resource:
				kernel.get(property.name).changed.connect(outdate)


func _physics_process(delta: float) -> void:
	var keys := [KEY_D, KEY_A, KEY_S, KEY_W, KEY_SPACE].map(Input.is_physical_key_pressed)
	var way := Vector3(int(keys[0]) - int(keys[1]), 0, int(keys[2]) - int(keys[3])) * 12.0
	var fall := Vector3.UP * maxf(_walker.velocity.y - 20.0 * delta, -50.0)
	_walker.velocity = _walker.basis * (way * 8.0 + Vector3.UP * 30.0 if keys[4] else way + fall)
	if %Ground.is_colliding():  # The walker swims, and rises with land that a slider lifts.
		_walker.position.y = max(_walker.position.y, %Ground.get_collision_point().y, 0.0)
		_walker.move_and_slide()


func _unhandled_input(event: InputEvent) -> void:
	if event is InputEventMouseMotion and event.button_mask:
		_walker.rotation.y -= event.relative.x * 0.004
		%Eye.rotation.x = clampf(%Eye.rotation.x - event.relative.y * 0.004, -1.5, 1.5)
