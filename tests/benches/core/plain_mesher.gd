extends RefCounted
## A chunk as one would make it without the add-on: FastNoiseLite, and surface nets in typed
## GDScript, which are less work than marching cubes.

const SIDE := 33
const STRIDES: PackedInt32Array = [1, SIDE, SIDE * SIDE]

var _field := PackedFloat32Array()
var _places := PackedInt32Array()
var _vertices := PackedVector3Array()
var _normals := PackedVector3Array()
var _indices := PackedInt32Array()


func build(noise: FastNoiseLite, target: MeshInstance3D, collision: CollisionShape3D) -> void:
	_field.resize(SIDE * SIDE * SIDE)
	_places.resize(_field.size())
	var index := 0
	for z in SIDE:
		for y in SIDE:
			for x in SIDE:
				_field[index] = noise.get_noise_3d(x, y, z)
				index += 1
	for z in SIDE - 1:
		for y in SIDE - 1:
			for x in SIDE - 1:
				_visit(x, y, z)
	var arrays := []
	arrays.resize(Mesh.ARRAY_MAX)
	arrays[Mesh.ARRAY_VERTEX] = _vertices
	arrays[Mesh.ARRAY_NORMAL] = _normals
	arrays[Mesh.ARRAY_INDEX] = _indices
	var mesh := ArrayMesh.new()
	mesh.add_surface_from_arrays(Mesh.PRIMITIVE_TRIANGLES, arrays)
	target.mesh = mesh
	if collision != null:
		var faces := PackedVector3Array()
		for corner in _indices:
			faces.append(_vertices[corner])
		var shape := ConcavePolygonShape3D.new()
		shape.set_faces(faces)
		collision.shape = shape


func _visit(x: int, y: int, z: int) -> void:
	var first := x + y * SIDE + z * SIDE * SIDE
	var solid := 0
	for row: int in [first, first + SIDE, first + SIDE * SIDE, first + SIDE * SIDE + SIDE]:
		solid += int(_field[row] < 0.0) + int(_field[row + 1] < 0.0)
	if solid % 8 == 0:
		return
	var sum := Vector4.ZERO
	var slope := Vector3.ZERO
	for corner in 8:
		var at := Vector3(corner & 1, corner >> 1 & 1, corner >> 2)
		var index := first + int(at.dot(Vector3(1, SIDE, SIDE * SIDE)))
		for axis in 3:
			if corner >> axis & 1 == 0:
				var rise := _field[index + STRIDES[axis]] - _field[index]
				slope[axis] += rise
				if (_field[index] < 0.0) != (_field[index + STRIDES[axis]] < 0.0):
					var crossing := Vector4(at.x, at.y, at.z, 1)
					crossing[axis] = -_field[index] / rise
					sum += crossing
	_places[first] = _vertices.size()
	_vertices.append(Vector3(x, y, z) + Vector3(sum.x, sum.y, sum.z) / sum.w)
	_normals.append(slope.normalized())
	if x > 0 and y > 0 and z > 0:
		_join(first)


func _join(first: int) -> void:
	for axis in 3:
		var is_solid := _field[first] < 0.0
		if is_solid != (_field[first + STRIDES[axis]] < 0.0):
			var u := STRIDES[(axis + 1 + int(is_solid)) % 3]
			var v := STRIDES[(axis + 2 - int(is_solid)) % 3]
			for cell: int in [first, first - u, first - v, first - v, first - u, first - u - v]:
				_indices.append(_places[cell])
