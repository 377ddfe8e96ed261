extends NavigationRegion3D
## Makes the hills and what stands on them, and bakes the navigation mesh from their collision.

## The ground is this many metres wide, with a height every [constant STEP] metres.
## [code]battle.glslinc[/code] has the same two numbers.
const GROUND := 640.0
const STEP := 4.0
const SIDE := int(GROUND / STEP) + 1
## Where a ruined wall begins and ends.
const WALLS: Array[Vector4] = [
	Vector4(-3, -39, 4, -23), Vector4(-6, 70, 5, 98), Vector4(4, -120, -3, -88)
]
const TOWERS: Array[Vector2] = [Vector2(-4, -43), Vector2(6, 102), Vector2(5, -124)]
## A place and a radius.
const ROCKS: Array[Vector3] = [
	Vector3(2, 15, 3.0), Vector3(5, 17.5, 1.8), Vector3(-9, 52, 3.6), Vector3(12, -66, 4.0)
]

@export var hills: FastNoiseLite

var heights := Image.create_empty(SIDE, SIDE, false, Image.FORMAT_RF)
## The transforms of each kind of scenery, by the name of the node that shows it.
var scenery := {Rocks = [], Walls = [], Towers = [], Trunks = [], Crowns = []}

var _random := RandomNumberGenerator.new()


func _ready() -> void:
	_random.seed = 7
	_raise_ground()
	for wall: Vector4 in WALLS:
		_build_wall(Vector2(wall.x, wall.y), Vector2(wall.z, wall.w))
	for place: Vector2 in TOWERS:
		_build_tower(place)
	for rock: Vector3 in ROCKS:
		_drop_rock(Vector2(rock.x, rock.y), rock.z)
	for attempt: int in 70:
		var place := _anywhere(190.0)
		if place.length() > 60.0:
			_drop_rock(place, _random.randf_range(1.5, 4.0))
	for attempt: int in 6000:
		var place := _anywhere(310.0)
		var far := maxf(absf(place.x), absf(place.y))
		var is_wood := hills.get_noise_2dv(place * 2.0) > (0.0 if far > 192.0 else 0.42)
		if is_wood and place.length() > 65.0 and _random.randf() < 0.6:
			_plant_tree(place, far < 192.0)
	bake_navigation_mesh(false)


func height_at(place: Vector2) -> float:
	var rim := smoothstep(170.0, 320.0, maxf(absf(place.x), absf(place.y)))
	var knoll := 9.0 * exp(-place.distance_squared_to(Vector2(0, -52)) / 1100.0)
	return hills.get_noise_2dv(place) * (13.0 + 32.0 * rim) + 22.0 * rim + knoll


func on_ground(place: Vector2, above := 0.0) -> Vector3:
	return Vector3(place.x, height_at(place) + above, place.y)


func _anywhere(reach: float) -> Vector2:
	return Vector2(_random.randf_range(-reach, reach), _random.randf_range(-reach, reach))


func _raise_ground() -> void:
	for z: int in SIDE:
		for x: int in SIDE:
			var height := height_at(Vector2(x, z) * STEP - Vector2.ONE * GROUND / 2.0)
			heights.set_pixel(x, z, Color(height / STEP, 0, 0))
	var shape := HeightMapShape3D.new()
	shape.map_width = SIDE
	shape.map_depth = SIDE
	shape.map_data = heights.get_data().to_float32_array()
	_add_shape(shape, Transform3D.IDENTITY.scaled(Vector3.ONE * STEP))


func _build_wall(from: Vector2, to: Vector2) -> void:
	var blocks := ceili(from.distance_to(to) / 2.4)
	var turn := Basis(Vector3.UP, -(to - from).angle())
	for block: int in blocks + 1:
		var shape := BoxShape3D.new()
		shape.size = Vector3(2.5, _random.randf_range(5.0, 9.0), _random.randf_range(1.6, 1.9))
		var at := Transform3D(turn, on_ground(from.lerp(to, float(block) / blocks)))
		_add_shape(shape, at)
		scenery.Walls.append(at.scaled_local(shape.size))


func _build_tower(place: Vector2) -> void:
	_add_column(place, 4.0)
	scenery.Towers.append(Transform3D(Basis.IDENTITY, on_ground(place, 4.0)))
	for merlon: int in 10:
		var at := Transform3D(Basis(Vector3.UP, TAU * merlon / 10.0), on_ground(place, 11.0))
		var size := Vector3(1.5, _random.randf_range(1.6, 3.0), 0.9)
		scenery.Walls.append(at.translated_local(Vector3(0, 0, 3.4)).scaled_local(size))


func _drop_rock(place: Vector2, radius: float) -> void:
	_add_column(place, radius)
	var turn := Basis.from_euler(Vector3(_random.randf(), _random.randf() * TAU, 0))
	var size := Vector3(1, _random.randf_range(0.7, 1.1), 1) * radius
	scenery.Rocks.append(Transform3D(turn.scaled(size), on_ground(place, radius * 0.2)))


func _plant_tree(place: Vector2, is_solid: bool) -> void:
	if is_solid:
		_add_column(place, 0.6)
	var size := Vector3.ONE * _random.randf_range(0.8, 1.5)
	var at := Transform3D(Basis(Vector3.UP, _random.randf() * TAU).scaled(size), on_ground(place))
	scenery.Trunks.append(at)
	for tier: int in 3:
		var crown := at.translated_local(Vector3.UP * (4.6 + tier * 2.0))
		scenery.Crowns.append(crown.scaled_local(Vector3.ONE * (1.0 - tier * 0.22)))


func _add_column(place: Vector2, radius: float) -> void:
	var shape := CylinderShape3D.new()
	shape.radius = radius
	shape.height = 4.0 + radius * 2.0
	_add_shape(shape, Transform3D(Basis.IDENTITY, on_ground(place)))


func _add_shape(shape: Shape3D, at: Transform3D) -> void:
	var node := CollisionShape3D.new()
	node.shape = shape
	node.transform = at
	$Solids.add_child(node)
