extends RefCounted
## A height-field chunk in typed GDScript, as a careful user would write it. What is the same for
## every chunk is made once, and it leaves out the tangents that ours has.

const CELLS := 128
const SIDE := CELLS + 1
const SAMPLES := SIDE + 2

var continents := FastNoiseLite.new()
var ridges := FastNoiseLite.new()
var hills := FastNoiseLite.new()
var rocks := FastNoiseLite.new()

var _uvs := PackedVector2Array()
var _indices := PackedInt32Array()


func _init() -> void:
	continents.frequency = 0.0007
	ridges.frequency = 0.003
	ridges.fractal_type = FastNoiseLite.FRACTAL_RIDGED
	hills.noise_type = FastNoiseLite.TYPE_PERLIN
	rocks.frequency = 0.05
	for at: int in SIDE * SIDE:
		_uvs.append(Vector2(at % SIDE, at / SIDE) / CELLS)
		if at % SIDE < CELLS and at / SIDE < CELLS:
			_indices.append_array([at, at + 1, at + SIDE, at + 1, at + SIDE + 1, at + SIDE])


## The body's children are a MeshInstance3D and a CollisionShape3D.
func build(body: StaticBody3D) -> void:
	var heights := _sample(body.position.x - 1.0, body.position.z - 1.0)
	var vertices := PackedVector3Array()
	var normals := PackedVector3Array()
	var map := PackedFloat32Array()
	vertices.resize(SIDE * SIDE)
	normals.resize(SIDE * SIDE)
	var vertex := 0
	for z: int in SIDE:
		var at := (z + 1) * SAMPLES + 1
		map.append_array(heights.slice(at, at + SIDE))
		for x: int in SIDE:
			vertices[vertex] = Vector3(x, heights[at], z)
			var along_x := heights[at - 1] - heights[at + 1]
			var along_z := heights[at - SAMPLES] - heights[at + SAMPLES]
			normals[vertex] = Vector3(along_x, 2.0, along_z).normalized()
			vertex += 1
			at += 1
	var arrays := []
	arrays.resize(Mesh.ARRAY_MAX)
	arrays[Mesh.ARRAY_VERTEX] = vertices
	arrays[Mesh.ARRAY_NORMAL] = normals
	arrays[Mesh.ARRAY_TEX_UV] = _uvs
	arrays[Mesh.ARRAY_INDEX] = _indices
	var mesh := ArrayMesh.new()
	mesh.add_surface_from_arrays(Mesh.PRIMITIVE_TRIANGLES, arrays)
	(body.get_child(0) as MeshInstance3D).mesh = mesh
	var shape := HeightMapShape3D.new()
	shape.map_width = SIDE
	shape.map_depth = SIDE
	shape.map_data = map
	var collision: CollisionShape3D = body.get_child(1)
	collision.position = Vector3(CELLS, 0, CELLS) / 2.0
	collision.shape = shape


func _sample(left: float, top: float) -> PackedFloat32Array:
	var heights := PackedFloat32Array()
	heights.resize(SAMPLES * SAMPLES)
	var at := 0
	for row: int in SAMPLES:
		var z := top + row
		for column: int in SAMPLES:
			var x := left + column
			var land := continents.get_noise_2d(x, z)
			var peaks := maxf(land, 0.0) * ridges.get_noise_2d(x, z) * 90.0
			heights[at] = (
				land * 60.0 + peaks + hills.get_noise_2d(x, z) * 8.0 + rocks.get_noise_2d(x, z)
			)
			at += 1
	return heights
