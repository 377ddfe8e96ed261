extends Node3D
## Keeps the chunks round the walker, and digs.

const CHUNK := preload("chunk.tscn")

var _chunks: Dictionary[Vector3i, Node] = {}
var _digs := PackedVector4Array()
var _reach := 2 if Demo.is_software_device() else 4


func _ready() -> void:
	$Preview.free()


func _process(_delta: float) -> void:
	var eye: Camera3D = %Eye
	var home := Vector3i((eye.global_position / 32.0).floor())
	for cell: Vector3i in _chunks.keys():
		if cell.distance_to(home) > _reach + 2:
			_chunks[cell].queue_free()
			_chunks.erase(cell)
	for index: int in 729:
		var cell := home + Vector3i(index % 9, index / 9 % 9, index / 81) - Vector3i(4, 4, 4)
		if cell.distance_to(home) < _reach + 0.5 and cell.y < 1 and cell not in _chunks:
			_chunks[cell] = CHUNK.instantiate()
			add_child(_chunks[cell])
			_build(cell, -cell.distance_squared_to(home))
	var ground: Node = _chunks.get(Vector3i(home.x, mini(home.y, 0), home.z))
	$Walker.set_physics_process(ground.get_node("Shape").shape != null)
	$Grass.set_shader_parameter("eye", eye.global_position.snappedf(2.0))
	$Grass.set_shader_parameter(
		"world_to_clip", eye.get_camera_projection() * Projection(eye.global_transform.inverse())
	)


func dig(place: Vector3) -> void:
	_digs.append(Vector4(place.x, place.y, place.z, 3.0))
	$Grass/Digs.set_data(_digs)
	$Grass/Grow.invalidate()
	for cell: Vector3i in _chunks:
		if AABB(cell * 32, Vector3.ONE * 32).grow(6.0).has_point(place):
			_build(cell, 1)


func _build(cell: Vector3i, priority: int) -> void:
	var chunk: ComputePipeline = _chunks[cell].get_node("Chunk")
	chunk.priority = priority
	chunk.get_node("Digs").set_data(_digs)
	chunk.get_node("Surface").origin = Vector3(cell * 32) - Vector3.ONE
	chunk.set_shader_parameter("origin", chunk.get_node("Surface").origin)
	chunk.run()
