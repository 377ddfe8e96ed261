extends Node3D
## Flies over endless land. Each chunk's heights come from [method ComputeNoise.generate], on the
## background device, so no frame waits for them.

const CELLS := 32
const CELL_SIZE := 6.0
const CHUNK_SIZE := CELLS * CELL_SIZE
## One more sample on each side, for the normals at the edges.
const SAMPLES := CELLS + 3
const VIEW_CHUNKS := 6
const MAX_JOBS := 24

@export var noise: FastNoiseLite
@export var material: ShaderMaterial
@export var speed := 60.0
@export var height := 150.0

var hill_size: float:
	get:
		return 1.0 / noise.frequency
	set(value):
		noise.frequency = 1.0 / value

var _chunks: Dictionary[Vector2i, MeshInstance3D] = {}
## The chunks that have, or are getting, the heights of the current noise.
var _current: Dictionary[Vector2i, bool] = {}
var _jobs: Dictionary[Vector2i, ComputeJob] = {}
var _nearest_first: Array[Vector2i] = []
var _plane := PlaneMesh.new()
var _chunk_msec := 0.0

@onready var _camera: Camera3D = $Camera


func _ready() -> void:
	$Preview.free()
	_plane.size = Vector2.ONE * CHUNK_SIZE
	_plane.subdivide_width = CELLS - 1
	_plane.subdivide_depth = CELLS - 1
	material.set_shader_parameter("cell_size", CELL_SIZE)
	var corner := Vector3(CHUNK_SIZE / 2, 1, CHUNK_SIZE / 2)
	_plane.custom_aabb = AABB(-corner, corner * 2)
	noise.changed.connect(_on_noise_changed)
	# The camera looks along -z, so little behind it is needed.
	for z: int in range(-VIEW_CHUNKS, 2):
		for x: int in range(-VIEW_CHUNKS, VIEW_CHUNKS + 1):
			_nearest_first.append(Vector2i(x, z))
	_nearest_first.sort_custom(
		func(a: Vector2i, b: Vector2i) -> bool: return a.length_squared() < b.length_squared()
	)


func _process(delta: float) -> void:
	_camera.position.z -= speed * delta
	_camera.position.y = height * 0.8 + 40.0
	var here := Vector2i(0, roundi(_camera.position.z / CHUNK_SIZE))
	for cell: Vector2i in _chunks.keys():
		_chunks[cell].scale.y = height
		if cell.y > here.y + 1:
			_drop(cell)
	for offset: Vector2i in _nearest_first:
		var cell := here + offset
		if _jobs.size() < MAX_JOBS and not _current.has(cell) and not _jobs.has(cell):
			_request(cell)


func _exit_tree() -> void:
	for job: ComputeJob in _jobs.values():
		job.cancel()


## As [method ComputePipeline.get_timings].
func get_timings() -> Dictionary:
	return {"Chunk, request to result": _chunk_msec}


func _request(cell: Vector2i) -> void:
	if not _chunks.has(cell):
		var chunk := MeshInstance3D.new()
		chunk.position = Vector3(cell.x, 0, cell.y) * CHUNK_SIZE
		add_child(chunk)
		_chunks[cell] = chunk
	var corner := (Vector2(cell) - Vector2(0.5, 0.5)) * CHUNK_SIZE - Vector2.ONE * CELL_SIZE
	var size := Vector2i(SAMPLES, SAMPLES)
	var job := ComputeNoise.generate(noise, size, Vector3(corner.x, corner.y, 0), CELL_SIZE)
	job.completed.connect(_on_heights.bind(cell, Time.get_ticks_usec()))
	_jobs[cell] = job
	_current[cell] = true


func _drop(cell: Vector2i) -> void:
	if _jobs.has(cell):
		_jobs[cell].cancel()
	_chunks[cell].queue_free()
	_chunks.erase(cell)
	_current.erase(cell)


func _on_heights(result: Variant, cell: Vector2i, asked_usec: int) -> void:
	_jobs.erase(cell)
	if result == null or not _chunks.has(cell):
		return
	_chunk_msec = (Time.get_ticks_usec() - asked_usec) / 1000.0
	var heights: PackedFloat32Array = result
	var bytes := heights.to_byte_array()
	var image := Image.create_from_data(SAMPLES, SAMPLES, false, Image.FORMAT_RF, bytes)
	var own: ShaderMaterial = material.duplicate()
	own.set_shader_parameter("heights", ImageTexture.create_from_image(image))
	_chunks[cell].material_override = own
	_chunks[cell].mesh = _plane


func _on_noise_changed() -> void:
	_current.clear()
