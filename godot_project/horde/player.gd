extends CharacterBody2D
## Walks, aims and shoots. Until a key is pressed it plays by itself, and cannot be hurt.

signal fired

const FULL_HEALTH := 100.0
const SPEED := 260.0
const BULLET_SPEED := 720.0
const BULLETS_A_STEP := 2
const SPREAD := 0.22
const MUZZLE := 26.0

var health := FULL_HEALTH
var is_automatic := true
var heading := Vector2.ZERO
var is_firing := true
## How many enemies a bullet passes through.
var pierce := 1


func _physics_process(delta: float) -> void:
	if is_automatic:
		rotation = sin(Engine.get_physics_frames() * delta * 0.9) * 0.5
	elif health > 0.0:
		heading = Vector2(_axis(KEY_A, KEY_D), _axis(KEY_W, KEY_S)).normalized()
		is_firing = Input.is_mouse_button_pressed(MOUSE_BUTTON_LEFT)
		look_at(get_global_mouse_position())
	velocity = heading * SPEED if health > 0.0 else Vector2.ZERO
	move_and_slide()


func _unhandled_input(event: InputEvent) -> void:
	if event.is_pressed():
		is_automatic = false


## The bullets of one step.
func shoot(frame: int) -> Array[Dictionary]:
	var bullets: Array[Dictionary] = []
	if not is_firing or health <= 0.0:
		return bullets
	for index: int in BULLETS_A_STEP:
		# Steps of the golden ratio fill the fan evenly, with no random numbers to save.
		var share := fposmod((frame * BULLETS_A_STEP + index) * 0.618034, 1.0)
		var way := Vector2.from_angle(rotation + lerpf(-SPREAD, SPREAD, share))
		bullets.append(
			{position = position + way * MUZZLE, velocity = way * BULLET_SPEED, pierce = pierce}
		)
	fired.emit()
	return bullets


func hurt(damage: float) -> void:
	if not is_automatic:
		health = maxf(health - damage, 0.0)


func _axis(less: Key, more: Key) -> float:
	return float(Input.is_physical_key_pressed(more)) - float(Input.is_physical_key_pressed(less))
