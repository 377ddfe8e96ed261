extends Node2D
## The rules of the game: waves, the boss, the door, the score, and saved games.

signal announced(text: String)
signal enemies_killed
signal player_bitten
signal boss_arrived

const Player := preload("player.gd")
const Swarm := preload("swarm.gd")

const POPULATION := 100_000
const SOFTWARE_POPULATION := 2500
const STEPS_A_WAVE := 750
## The size of the kernel that spawns.
const MOST_A_STEP := 1024
const BOSS_HEALTH := 400
const BOSS_LAIR := Vector2(2240, 900)
const BOSS_SCORE := 1000
const DOOR: Array[Vector2i] = [Vector2i(29, 13), Vector2i(29, 14)]
const DOOR_TILE := Vector2i(2, 0)
## What a saved game holds besides the player, the door and the swarm, and how each begins.
const FRESH := {wave = 0, waiting = 0, spawned = 0, killed = 0, score = 0, boss_id = 0}

## The most enemies at once. With 0 it suits the device.
@export var population := 0
@export var save_path := "user://horde.sav"

var wave := 0
## The enemies of this wave that have yet to come.
var waiting := 0
var spawned := 0
var killed := 0
var score := 0
## It is 0 while no boss is alive.
var boss_id := 0
var picked := 0
var radius := 0.0

## The counts are taken when the swarm's state has arrived, so nothing may replace them till then.
var _is_saving := false

@onready var player: Player = $Player
@onready var swarm: Swarm = $Swarm
@onready var _level: TileMapLayer = $Level
@onready var _start := player.position


func _ready() -> void:
	if population == 0:
		var is_emulated := (
			RenderingServer.get_video_adapter_type() == RenderingDevice.DEVICE_TYPE_CPU
		)
		population = (
			SOFTWARE_POPULATION if is_emulated or not ComputeServer.has_device() else POPULATION
		)
	# More enemies are smaller, so that they have room.
	radius = minf(720.0 / sqrt(population), 10.0)
	player.pierce = ceili(300.0 / (radius * radius))
	swarm.make_room(population, radius)


func _process(_delta: float) -> void:
	var glow := $Floor.material as ShaderMaterial
	# A dedicated server's export has no materials.
	if glow:
		glow.set_shader_parameter("player", player.position)


func is_door_shut() -> bool:
	return _level.get_cell_source_id(DOOR[0]) >= 0


func set_door_shut(is_shut: bool) -> void:
	for cell: Vector2i in DOOR:
		_level.set_cell(cell, 0 if is_shut else -1, DOOR_TILE)


func pick(place: Vector2) -> void:
	picked = await swarm.pick(place, 60.0)


func restart() -> void:
	if not _is_saving:
		swarm.reset_state()
		_begin(FRESH.merged({place = _start, health = Player.FULL_HEALTH, is_door_shut = false}))


func save_game() -> void:
	if _is_saving or player.health <= 0.0:
		return
	_is_saving = true
	var saved := {
		place = player.position, is_door_shut = is_door_shut(), swarm = await swarm.capture()
	}
	_is_saving = false
	saved.health = player.health
	for key: String in FRESH:
		saved[key] = get(key)
	var file := FileAccess.open(save_path, FileAccess.WRITE)
	var is_saved := file != null and file.store_var([saved, hash(saved)])
	announced.emit("Saved" if is_saved else "The game was not saved")


## The file holds plain values only, so loading it cannot run code.
func load_game() -> void:
	if _is_saving:
		return
	var file := FileAccess.open(save_path, FileAccess.READ)
	var stored: Variant = file.get_var() if file != null else null
	if not _is_whole(stored) or swarm.restore(stored[0].swarm) != OK:
		announced.emit("There is no saved game" if file == null else "The saved game is damaged")
		return
	_begin(stored[0])
	announced.emit("Loaded")


func _is_whole(stored: Variant) -> bool:
	if not (
		stored is Array
		and stored.size() == 2
		and stored[0] is Dictionary
		and is_same(stored[1], hash(stored[0]))
	):
		return false
	var model := FRESH.merged(
		{place = _start, health = 0.0, is_door_shut = false, swarm = PackedByteArray()}
	)
	return model.keys().all(
		func(key: String) -> bool: return typeof(stored[0].get(key)) == typeof(model[key])
	)


func _begin(saved: Dictionary) -> void:
	for key: String in FRESH:
		set(key, saved[key])
	picked = 0
	player.position = saved.place
	player.health = saved.health
	set_door_shut(saved.is_door_shut)
	swarm.redraw(spawned - killed)


func _on_stepping(frame: int) -> void:
	if frame % STEPS_A_WAVE == 0:
		_start_wave()
	# Kills are reported a few frames late, so this never counts too few.
	var most_alive := spawned - killed
	# One place is kept for the boss.
	var amount := clampi(mini(waiting, MOST_A_STEP), 0, maxi(population - 1 - most_alive, 0))
	var parameters := {
		first_id = spawned + 1,
		amount = amount,
		wave = wave,
		player = player.position,
		picked = picked
	}
	spawned += amount
	waiting -= amount
	swarm.feed(parameters, player.shoot(frame), most_alive + amount)


func _start_wave() -> void:
	wave += 1
	waiting = population
	announced.emit("Wave %d" % wave)
	if boss_id == 0:
		boss_id = -wave
		spawned += 1
		swarm.add_enemy(
			{position = BOSS_LAIR, facing = Vector2.LEFT, id = boss_id, health = BOSS_HEALTH}
		)
		boss_arrived.emit()


func _on_kills_drained(kills: Array, _dropped: int) -> void:
	killed += kills.size()
	score += kills.size()
	enemies_killed.emit()
	for kill: Dictionary in kills:
		if kill.id == boss_id:
			boss_id = 0
			score += BOSS_SCORE
			announced.emit("The queen is dead")


func _on_bites_drained(bites: Array, _dropped: int) -> void:
	for bite: Dictionary in bites:
		player.hurt(15.0 if bite.id < 0 else radius * 0.15)
	player_bitten.emit()
