extends LibraryCase
## A flow field's walls are where the collision shapes are. The configurations differ in their
## physics engine and its thread.

const SIDE := 16

var pipeline: ComputePipeline
var flow: ComputeFlowField
var cells: ComputeBuffer


func _ready():
	pipeline = make_pipeline()
	cells = make_buffer(SIDE * SIDE, pipeline, "Cells")
	var settings = {bounds = Rect2(0, 0, SIDE, SIDE), cell_size = 1.0, collision_mask = 1}
	flow = child(pipeline, ComputeFlowField.new(), "Flow", settings)
	var body = "cells[i] = int(wall_distance(vec2(i % 16u, i / 16u) + 0.5) < 0.0);"
	var head = '#include "res://addons/compute_nodes/include/flow.glslinc"'
	make_inline(pipeline, ["int cells"], body, {}, head)


func walls():
	pipeline.run()
	var found = cells.get_data()
	return range(SIDE * SIDE).filter(func(index): return found[index] != 0)


func cells_in(area, hole = Rect2()):
	var is_in := func(index, rect): return Rect2(rect).has_point(middle(index))
	var all = range(SIDE * SIDE)
	return all.filter(func(index): return is_in.call(index, area) and not is_in.call(index, hole))


func middle(index):
	return Vector2(index % SIDE + 0.5, floori(index / float(SIDE)) + 0.5)


func made(object, properties):
	for property in properties:
		object.set(property, properties[property])
	return object


func body_with(shape, properties = {}):
	var is_3d = shape is Shape3D
	var body = made(StaticBody3D.new() if is_3d else StaticBody2D.new(), properties)
	child(body, CollisionShape3D.new() if is_3d else CollisionShape2D.new(), "Shape").shape = shape
	return body


## Each covers the cells from (6, 5) to (10, 11), with its faces on their edges.
func blocks():
	var at = {position = Vector3(8, 1, 8)}
	var box = made(BoxMesh.new(), {size = Vector3(4, 2, 6)})
	var library := MeshLibrary.new()
	library.create_item(0)
	library.set_item_shapes(0, [box.create_trimesh_shape(), Transform3D.IDENTITY])
	var maps = []
	if ClassDB.class_exists("GridMap"):
		var properties = {mesh_library = library, position = Vector3(5, 0, 7)}
		maps = [made(ClassDB.instantiate("GridMap"), properties)]
		maps[0].set_cell_item(Vector3i(1, 0, 0), 0)
	var outline = [Vector2(6, 5), Vector2(10, 5), Vector2(10, 11), Vector2(6, 11)]
	var flat := StaticBody2D.new()
	child(flat, CollisionPolygon2D.new(), "Outline", {polygon = outline})
	var others = [
		body_with(made(BoxShape3D.new(), {size = box.size}), at),
		body_with(box.create_convex_shape(), at),
		body_with(box.create_trimesh_shape(), at),
		made(CSGBox3D.new(), at.merged({size = box.size, use_collision = true})),
		body_with(made(RectangleShape2D.new(), {size = Vector2(4, 6)}), {position = Vector2(8, 8)}),
		flat,
	]
	return others + maps


func test_every_kind_of_static_collider_is_followed_from_its_first_frame():
	equal(walls(), [])
	for block in blocks():
		var kind = block.get_class()
		add(own(block))
		pipeline.warm_up()
		pipeline.get_warnings()
		equal(walls(), cells_in(Rect2(6, 5, 4, 6)), kind)
		block.position.x += 2
		equal(walls(), cells_in(Rect2(8, 5, 4, 6)), kind + " moved")
		block.collision_layer = 2
		equal(walls(), [], kind + " on another layer")
		block.collision_layer = 3
		equal(walls().size(), 24)
		remove_child(block)
		equal(walls(), [], kind + " removed")


func test_turned_shapes_agree_with_the_physics_engine():
	var shapes = [
		made(SphereShape3D.new(), {radius = 4.0}),
		made(CapsuleShape3D.new(), {radius = 2.0, height = 11.0}),
		made(CylinderShape3D.new(), {radius = 3.0, height = 7.0}),
		made(BoxShape3D.new(), {size = Vector3(3, 9, 6)}),
		made(CircleShape2D.new(), {radius = 5.0}),
		made(CapsuleShape2D.new(), {radius = 2.0, height = 11.0}),
	]
	for shape in shapes:
		var is_3d = shape is Shape3D
		var place = {position = Vector3(8.3, 0.4, 7.6), rotation = Vector3(1.1, 0.5, 0.2)}
		var body = add(
			body_with(shape, place if is_3d else {position = Vector2(8, 7), rotation = 1})
		)
		var found = walls()
		var queries = [probe(true, is_3d), probe(false, is_3d)]
		await get_tree().physics_frame
		await get_tree().physics_frame
		var hits = queries.map(touched)
		check(hits[0].size() > 12, shape.get_class())
		equal(hits[0].filter(func(cell): return cell not in found), [], shape.get_class())
		equal(found.filter(func(cell): return cell not in hits[1]), [], shape.get_class())
		body.free()


## A cell, or the ball inside it. Godot Physics finds a box in a capsule that it only comes near.
func probe(is_inner, is_3d):
	var query = (
		PhysicsShapeQueryParameters3D.new() if is_3d else PhysicsShapeQueryParameters2D.new()
	)
	if is_inner:
		query.shape = made(SphereShape3D.new() if is_3d else CircleShape2D.new(), {radius = 0.35})
	elif is_3d:
		query.shape = made(BoxShape3D.new(), {margin = 0.0, size = Vector3(1, 0.8, 1)})
	else:
		query.shape = made(RectangleShape2D.new(), {size = Vector2.ONE})
	return query


## The cells in which physics finds a body.
func touched(query):
	var is_3d = query is PhysicsShapeQueryParameters3D
	var world = get_viewport().find_world_3d() if is_3d else get_viewport().find_world_2d()
	var is_hit := func(index):
		var at = middle(index)
		query.transform.origin = Vector3(at.x, 0.625, at.y) if is_3d else at
		return not world.direct_space_state.intersect_shape(query, 1).is_empty()
	return range(SIDE * SIDE).filter(is_hit)


func test_rooms_stay_open_and_thin_walls_hold():
	var room = made(CSGBox3D.new(), {size = Vector3(8, 3, 8), use_collision = true})
	room.position = Vector3(8, 1, 8)
	var inside = {size = Vector3(6, 5, 6), operation = CSGShape3D.OPERATION_SUBTRACTION}
	child(room, CSGBox3D.new(), "Inside", inside)
	var fence := StaticBody2D.new()
	var outline = [Vector2(4, 4), Vector2(4, 12), Vector2(12, 12), Vector2(12, 4)]
	var segments = {polygon = outline, build_mode = CollisionPolygon2D.BUILD_SEGMENTS}
	child(fence, CollisionPolygon2D.new(), "Outline", segments)
	for ring in [room, fence]:
		add(ring)
		equal(walls(), cells_in(Rect2(4, 4, 8, 8), Rect2(5, 5, 6, 6)), ring.get_class())
		ring.free()
	var pane = made(BoxShape3D.new(), {size = Vector3(0.01, 4, 99)})
	add(body_with(pane, {position = Vector3(8, 0, 8)}))
	equal(walls().size(), SIDE)


func test_floors_roofs_and_moving_bodies_are_no_walls_but_hills_are():
	add(body_with(WorldBoundaryShape3D.new()))
	for height in [-0.5, 1.5]:
		var slab = made(BoxShape3D.new(), {size = Vector3(99, 1, 99)})
		add(body_with(slab, {position = Vector3(0, height, 0)}))
	for type in [CharacterBody3D, AnimatableBody3D, Area3D]:
		child(add(type.new()), CollisionShape3D.new(), "Shape", {shape = SphereShape3D.new()})
	equal(walls(), [])
	var hill = made(HeightMapShape3D.new(), {map_width = 3, map_depth = 3})
	hill.map_data = [9, 9, 9, 9, 9, 9, 9, 9, 9]
	var body = add(body_with(hill, {position = Vector3(8, 0, 8)}))
	equal(walls(), cells_in(Rect2(7, 7, 2, 2)))
	hill.map_data = [0, 0, 0, 0, 0, 0, 0, 0, 0]
	equal(walls(), [])
	body.get_node("Shape").shape = made(BoxShape3D.new(), {size = Vector3(2, 2, 4)})
	equal(walls(), cells_in(Rect2(7, 6, 2, 4)))
	body.process_mode = PROCESS_MODE_DISABLED
	equal(walls(), [])
	body.disable_mode = CollisionObject3D.DISABLE_MODE_KEEP_ACTIVE
	equal(walls().size(), 8)
	body.get_node("Shape").disabled = true
	equal(walls(), [])


## Its tiles are 4 x 4, and collide in their left column.
func fence_layer():
	var layer = add(TileMapLayer.new())
	layer.tile_set = made(TileSet.new(), {tile_size = Vector2i(4, 4)})
	layer.tile_set.add_physics_layer()
	var atlas := TileSetAtlasSource.new()
	atlas.texture = ImageTexture.create_from_image(Image.create(16, 16, false, Image.FORMAT_L8))
	layer.tile_set.add_source(atlas)
	atlas.create_tile(Vector2i.ZERO)
	var data = atlas.get_tile_data(Vector2i.ZERO, 0)
	data.add_collision_polygon(0)
	data.set_collision_polygon_points(
		0, 0, [Vector2(-2, -2), Vector2(-1, -2), Vector2(-1, 2), Vector2(-2, 2)]
	)
	return layer


func test_tiles_are_walls_where_their_polygons_are_and_every_change_is_followed():
	for property in ["collision_mask", "obstacles"]:
		var layer = fence_layer()
		if property == "obstacles":
			made(flow, {collision_mask = 0, obstacles = layer})
		var turns = {
			0: Rect2(4, 8, 1, 4),
			TileSetAtlasSource.TRANSFORM_FLIP_H: Rect2(7, 8, 1, 4),
			TileSetAtlasSource.TRANSFORM_TRANSPOSE: Rect2(4, 8, 4, 1),
		}
		for turn in turns:
			layer.set_cell(Vector2i(1, 2), 0, Vector2i.ZERO, turn)
			equal(walls(), cells_in(turns[turn]), property)
		for switch in ["enabled", "collision_enabled"]:
			layer.set(switch, false)
			equal(walls(), [], switch)
			layer.set(switch, true)
			equal(walls().size(), 4)
		layer.get_cell_tile_data(Vector2i(1, 2)).remove_collision_polygon(0, 0)
		await frames(2)
		equal(walls(), [])
		layer.free()


func test_a_tile_of_a_large_layer_is_followed():
	flow.obstacles = fence_layer()
	flow.obstacles.collision_enabled = false
	for index in 5000:
		flow.obstacles.set_cell(Vector2i(index, 99), 0, Vector2i.ZERO)
	flow.obstacles.collision_enabled = true
	equal(walls(), [])
	flow.obstacles.set_cell(Vector2i.ZERO, 0, Vector2i.ZERO)
	equal(walls(), cells_in(Rect2(0, 0, 1, 4)))
	flow.obstacles.position.x = 2
	equal(walls(), cells_in(Rect2(2, 0, 1, 4)))


func test_the_configurations_cover_both_physics_engines():
	await get_tree().physics_frame
	var space = get_viewport().find_world_3d().direct_space_state
	equal(space.get_class().begins_with("Jolt"), uses_jolt())
