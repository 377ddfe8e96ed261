extends Camera3D
## Circles a point on the ground. It goes on during a pause.

const Field := preload("field.gd")
const ZOOM_STEP := 1.15
const REACH := 190.0

@export var field: Field
@export var focus := Vector2.ZERO
@export var yaw := 0.0
@export var distance := 40.0


func _process(delta: float) -> void:
	var pan := Vector2(_axis(KEY_A, KEY_D), _axis(KEY_W, KEY_S)).rotated(-yaw)
	focus = (focus + pan * distance * delta).clampf(-REACH, REACH)
	yaw += _axis(KEY_Q, KEY_E) * 1.5 * delta
	# It looks down more steeply from afar.
	var pitch := remap(sqrt(distance), 3.0, 17.0, 0.14, 0.75)
	var target := field.on_ground(focus, 1.5)
	var eye := target + Basis.from_euler(Vector3(-pitch, yaw, 0)).z * distance
	eye.y = maxf(eye.y, field.height_at(Vector2(eye.x, eye.z)) + 3.0)
	look_at_from_position(eye, target)


func _unhandled_input(event: InputEvent) -> void:
	if event is InputEventMouseMotion and event.button_mask & MOUSE_BUTTON_MASK_MIDDLE:
		yaw -= event.relative.x * 0.005
	elif event is InputEventMouseButton and event.pressed:
		if event.button_index == MOUSE_BUTTON_WHEEL_UP:
			distance = maxf(distance / ZOOM_STEP, 8.0)
		elif event.button_index == MOUSE_BUTTON_WHEEL_DOWN:
			distance = minf(distance * ZOOM_STEP, 280.0)


## The place on the ground that is seen at a point of the screen, or the nearest in the field.
func ground_at(point: Vector2) -> Vector2:
	var at := project_ray_origin(point)
	var stride := project_ray_normal(point) * 0.5
	while at.y > field.height_at(Vector2(at.x, at.z)) and at.distance_to(position) < far:
		at += stride
	return Vector2(at.x, at.z).clampf(-REACH, REACH)


func _axis(less: Key, more: Key) -> float:
	return float(Input.is_physical_key_pressed(more)) - float(Input.is_physical_key_pressed(less))
