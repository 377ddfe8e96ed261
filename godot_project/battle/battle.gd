extends Node3D
## The rules of the game: where the armies charge, the player's orders, boulders, and saved games.

signal announced(text: String)

const Armies := preload("armies.gd")
const Field := preload("field.gd")
const Muster := preload("muster.gd")

const POPULATION := 50_000
const SOFTWARE_POPULATION := 2560
const BLUE := 0
const RED := 1
## The layers of the flow field. The first two lead each army to the other, and orders take turns
## with the rest.
const GROUPS := 8
## The census divides the field into this many sectors each way, as [code]suffer.glsl[/code] does.
const SECTORS := 32
const SECTOR := 12.0
const STEPS_BETWEEN_SCOUTING := 45
const HURL_SPEED := 18.0

## The soldiers of both armies together. The field has room for 51,200. With 0 it suits the device.
@export var population := 0
@export var save_path := "user://battle.sav"

## How many of each army are alive.
var strengths := PackedInt32Array([0, 0])
## For each selected soldier, where he stood when he was selected (x and y), and his id (z).
var selected: Array[Vector3] = []

var _goals: Array[PackedVector2Array] = []
## How many selections have had orders. Each takes the next layer of the flow field, in turn.
var _orders := 0
var _is_selection_new := true
var _hurls := 0
var _next_scouting := 0

@onready var armies: Armies = $Armies
@onready var field: Field = $Field
@onready var boulders := $Boulders.get_children()
@onready var _boulders_at_start := boulders.map(_rest_on_ground)


func _ready() -> void:
	if population == 0:
		var type := RenderingServer.get_video_adapter_type()
		var is_slow := type == RenderingDevice.DEVICE_TYPE_CPU or not ComputeServer.has_device()
		population = SOFTWARE_POPULATION if is_slow else POPULATION
	_goals.resize(GROUPS)
	armies.prepare(population, field.heights)
	restart()


func restart() -> void:
	armies.muster(Muster.draw_up(population))
	strengths = [population - (population >> 1), population >> 1]
	selected = []
	_next_scouting = 0
	_place_boulders(_boulders_at_start)


## Selects the blue soldiers in a box. The screen goes from 0 to 1.
func select(box: Rect2) -> void:
	armies.select(box)
	_is_selection_new = true
	await _read_selection()


## Sends the selected soldiers to a place, in the formation that they had.
func order(place: Vector2) -> void:
	if selected.is_empty():
		return
	var middle := Vector2.ZERO
	for soldier: Vector3 in selected:
		middle += Vector2(soldier.x, soldier.y) / selected.size()
	var places := PackedVector2Array()
	for soldier: Vector3 in selected:
		places.append(place + Vector2(soldier.x, soldier.y) - middle)
	_orders += int(_is_selection_new)
	_is_selection_new = false
	var group := RED + 1 + (_orders - 1) % (GROUPS - RED - 1)
	_lead(group, [place])
	armies.command(_selected_ids(), {group = group, goal = places})


func charge() -> void:
	armies.command(_selected_ids(), {group = BLUE})


## Throws the next boulder so that it lands at a place, and rolls on along [param way].
func hurl(place: Vector2, way: Vector2) -> void:
	var boulder: RigidBody3D = boulders[_hurls % boulders.size()]
	_hurls += 1
	var from := place - way * HURL_SPEED
	boulder.position = Vector3(
		from.x, maxf(field.height_at(from), field.height_at(place)) + 7.0, from.y
	)
	boulder.linear_velocity = Vector3(way.x, 0, way.y) * HURL_SPEED


func save_game() -> void:
	var saved := _describe()
	saved.armies = await armies.capture()
	var file := FileAccess.open(save_path, FileAccess.WRITE) if saved.armies else null
	var is_saved := file != null and file.store_var([saved, hash(saved)])
	file = null
	announced.emit("Saved" if is_saved else "The battle was not saved")


## The file holds plain values only, so loading it cannot run code.
func load_game() -> void:
	var file := FileAccess.open(save_path, FileAccess.READ)
	var stored: Variant = file.get_var() if file != null else null
	if not _is_whole(stored) or armies.restore(stored[0].armies) != OK:
		announced.emit(
			"There is no saved battle" if file == null else "The saved battle is damaged"
		)
		return
	var saved: Dictionary = stored[0]
	for group: int in GROUPS:
		_lead(group, saved.goals[group])
	strengths = saved.strengths
	_orders = saved.orders
	_is_selection_new = true
	_next_scouting = 0
	_place_boulders(saved.boulders)
	await _read_selection()
	announced.emit("Loaded")


## What a saved game holds besides the armies.
func _describe() -> Dictionary:
	var motion := func(boulder: RigidBody3D) -> Array:
		return [boulder.transform, boulder.linear_velocity, boulder.angular_velocity]
	return {
		goals = _goals.duplicate(),
		strengths = strengths,
		orders = _orders,
		boulders = boulders.map(motion),
		armies = PackedByteArray()
	}


func _is_whole(stored: Variant) -> bool:
	if not (stored is Array and stored.size() == 2 and stored[0] is Dictionary):
		return false
	var model := _describe()
	var fits := func(key: String) -> bool: return typeof(stored[0].get(key)) == typeof(model[key])
	return is_same(stored[1], hash(stored[0])) and model.keys().all(fits)


func _rest_on_ground(boulder: RigidBody3D) -> Array:
	var place := field.on_ground(Vector2(boulder.position.x, boulder.position.z), 2.1)
	return [Transform3D(Basis.IDENTITY, place), boulder.linear_velocity, Vector3.ZERO]


func _place_boulders(motions: Array) -> void:
	for index: int in boulders.size():
		boulders[index].transform = motions[index][0]
		boulders[index].linear_velocity = motions[index][1]
		boulders[index].angular_velocity = motions[index][2]


func _read_selection() -> void:
	var marks := Array(await armies.selection())
	selected.assign(marks.filter(func(mark: Vector3) -> bool: return mark.z > 0.0))


func _selected_ids() -> PackedInt32Array:
	return selected.map(func(soldier: Vector3) -> int: return int(soldier.z))


func _lead(group: int, goals: PackedVector2Array) -> void:
	_goals[group] = goals
	armies.lead(group, goals)


## Where an army is. Each sector gives a row of goals, or a front would bunch up on its way there.
func _scout(census: PackedInt32Array, army: int) -> PackedVector2Array:
	var places := PackedVector2Array()
	for row: int in SECTORS:
		for column: int in SECTORS:
			if census[2 + (army * SECTORS + row) * SECTORS + column] > 0:
				var middle := (Vector2(column, row) - Vector2.ONE * (SECTORS - 1) / 2.0) * SECTOR
				for along: int in [-1, 0, 1]:
					places.append(middle + Vector2(0, along * SECTOR / 3.0))
	return places


func _on_stepping(_frame: int) -> void:
	var describe := func(boulder: RigidBody3D) -> Vector4:
		var at := boulder.position
		return Vector4(at.x, at.y, at.z, boulder.linear_velocity.length())
	armies.place_boulders(boulders.map(describe))


func _on_census_data_ready(census: PackedInt32Array) -> void:
	if census[BLUE] + census[RED] == 0:
		return
	strengths = census.slice(0, 2)
	if armies.clock_frame >= _next_scouting:
		_next_scouting = armies.clock_frame + STEPS_BETWEEN_SCOUTING
		_lead(BLUE, _scout(census, RED))
		_lead(RED, _scout(census, BLUE))


func _on_shoves_drained(shoves: PackedVector2Array, _dropped: int) -> void:
	for index: int in shoves.size():
		if shoves[index] != Vector2.ZERO:
			boulders[index].apply_central_impulse(Vector3(shoves[index].x, 0, shoves[index].y))
