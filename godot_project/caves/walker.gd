extends CharacterBody3D

signal dug(place: Vector3)


func _physics_process(delta: float) -> void:
	var keys := [KEY_D, KEY_A, KEY_S, KEY_W, KEY_SPACE].map(Input.is_physical_key_pressed)
	var way := (
		basis
		* Vector3(int(keys[0]) - int(keys[1]), 0, int(keys[2]) - int(keys[3])).normalized()
		* 8.0
	)
	velocity = Vector3(
		way.x, 9.0 if keys[4] and is_on_floor() else velocity.y - 20.0 * delta, way.z
	)
	move_and_slide()


func _unhandled_input(event: InputEvent) -> void:
	if event is InputEventMouseMotion and Input.mouse_mode == Input.MOUSE_MODE_CAPTURED:
		rotation.y -= event.relative.x * 0.003
		%Eye.rotation.x = clampf(%Eye.rotation.x - event.relative.y * 0.003, -1.5, 1.5)
	elif event is InputEventMouseButton and event.is_pressed():
		Input.mouse_mode = Input.MOUSE_MODE_CAPTURED
		if %Reach.is_colliding():
			dug.emit(%Reach.get_collision_point())
	elif event.is_action_pressed("ui_cancel"):
		Input.mouse_mode = Input.MOUSE_MODE_VISIBLE
