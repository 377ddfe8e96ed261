extends LibraryCase
## A flow field's layers, costs and navigation meshes.

const CheapestWays := preload("cheapest_ways.gd")
const SIDE := 24
const HEAD := """#include "res://addons/compute_nodes/include/flow.glslinc"
struct Walker { vec2 place; vec2 direction; int layer; float way; float wall; float height; };
layout(push_constant) uniform Walk { int steps; };"""
const BODY := """Walker w = walkers[i];
	for (int step = 0; step < steps; step++) { w.place += flow_direction(w.place, w.layer) * 0.1; }
	walkers[i] = Walker(w.place, flow_direction(w.place, uint(w.layer)), w.layer,
		flow_distance(w.place, w.layer), wall_distance(w.place), flow_height(w.place));"""

var flow: ComputeFlowField
var pipeline: ComputePipeline
var walkers: ComputeBuffer


func prepare(backend, properties):
	pipeline = make_pipeline(backend)
	walkers = make_buffer(null, pipeline, "Walkers")
	var usual = {bounds = Rect2(0, 0, SIDE, SIDE), cell_size = 1.0}
	flow = make_stage(ComputeFlowField, 0, usual.merged(properties, true), pipeline)
	make_inline(pipeline, ["Walker walkers"], BODY, {}, HEAD)


func probe(places, layer = 0, steps = 0):
	walkers.set_data(places.map(func(place): return {place = place, layer = layer}))
	pipeline.set_shader_parameter("steps", steps)
	pipeline.run()
	return walkers.get_data()


func way_from(place, layer = 0):
	return probe([place], layer)[0].way


func test_each_layer_leads_to_its_own_goals(backend):
	prepare(backend, {layers = 3, goals = [Vector2(1, 1)]})
	var here = Vector2(10.5, 10.5)
	flow.set_layer_goals(2, [Vector2(20.5, 10.5), Vector2(10.5, 14.5)])
	near(range(-1, 4).map(func(layer): return way_from(here, layer)), [-1, 13.435, -1, 4, -1], 0.01)
	near(probe([here], 2)[0].direction, Vector2.DOWN)
	near(probe([here], 3)[0].direction, Vector2.ZERO)
	flow.set_layer_goals(1, [Vector2(3.5, 10.5)])
	flow.set_layer_goals(0, [Vector2(10.5, 8.5)])
	near(range(3).map(func(layer): return way_from(here, layer)), [2, 7, 4], 0.01)
	near([flow.goals, flow.get_layer_goals(1)], [[Vector2(10.5, 8.5)], [Vector2(3.5, 10.5)]])
	flow.layers = 1
	near(range(2).map(func(layer): return way_from(here, layer)), [2, -1], 0.01)
	flow.layers = 2
	near(range(2).map(func(layer): return way_from(here, layer)), [2, 7], 0.01)


func test_only_the_layer_that_changed_goes_to_the_device():
	if not ComputeServer.has_device():
		skip("it counts uploads")
		return
	prepare(ComputeServer.BACKEND_FRAME, {layers = 8, bounds = Rect2(0, 0, 100, 100)})
	flow.set_layer_goals(5, [Vector2(3.5, 0.5)])
	near(way_from(Vector2(0.5, 0.5), 5), 3, 0.01)
	var before = stat("bytes_uploaded")
	flow.set_layer_goals(5, [Vector2(9.5, 0.5)])
	near(way_from(Vector2(0.5, 0.5), 5), 9, 0.01)
	near((stat("bytes_uploaded") - before) / (100 * 100 * 16.0), 1, 0.02)


func test_a_cancelled_solve_is_made_again(backend):
	prepare(backend, {layers = 2})
	probe([Vector2.ZERO])
	for x in range(2, 8):
		flow.set_layer_goals(1, [Vector2(x + 0.5, 0.5)])
		var job = pipeline.run()
		await frames(x % 3)
		job.cancel()
		near(way_from(Vector2(0.5, 0.5), 1), x, 0.01)


func test_a_shader_texture_gives_costs(backend):
	var costs := ComputeShaderTexture2D.new()
	costs.size = Vector2i(SIDE, SIDE)
	costs.shader = (
		ComputeServer
		. compile(
			"""#version 450
		layout(binding = 0, r32f) writeonly uniform image2D picture;
		layout(push_constant) uniform P { float cost; };
		void main() { imageStore(picture, ivec2(gl_GlobalInvocationID.xy), vec4(cost)); }"""
		)
	)
	costs.set_shader_parameter("cost", 2.0)
	prepare(backend, {costs = costs, goals = [Vector2(0.5, 0.5)]})
	near(way_from(Vector2(10.5, 0.5)), 20, 0.5)
	costs.set_shader_parameter("cost", 3.0)
	await until(costs.is_ready)
	near(way_from(Vector2(10.5, 0.5)), 30, 0.5)


func test_bad_layers_and_costs_are_refused():
	prepare(0, {layers = 2})
	for layer in [-1, 2]:
		expect_error("layer must be from 0 to 1")
		check(flow.set_layer_goals(layer, [Vector2.ONE]) != OK)
	for layers in [0, 65]:
		expect_error("layers must be from 1 to 64")
		flow.layers = layers
	expect_error("costs must be a Texture2D or a ComputeTexture")
	flow.costs = add(TileMapLayer.new())
	flow.bounds = Rect2(0, 0, 2048, 2048)
	flow.layers = 3
	expect_error("3 layers", "raise cell_size")
	refused(flow.run())


func ground(kind):
	var costs = Image.create_empty(SIDE, SIDE, false, Image.FORMAT_RF)
	for y in SIDE:
		for x in SIDE:
			var hills = 3.0 + 2.0 * sin(x * 0.4) * cos(y * 0.5)
			var by_kind = {hills = hills, rough = random.randf_range(1, 4), roads = 8.0}
			costs.set_pixel(x, y, Color(by_kind.get(kind, 1.0), 0, 0))
	for index in 4:
		var line = Rect2i(3 + index * 5, 4 * (index % 2), 1 + index % 2, SIDE - 4)
		var cost = {roads = 1.0, rivers = 30.0, maze = INF}.get(kind)
		if cost:
			costs.fill_rect(line, Color(cost, 0, 0))
	costs.fill_rect(Rect2i(10, 9, 3, 5), Color(1.0 if kind == "roads" else 12.0, 0, 0))
	return costs


func walls_of(costs):
	var walls = Image.create_empty(SIDE, SIDE, false, Image.FORMAT_R8)
	for y in SIDE:
		for x in SIDE:
			walls.set_pixel(x, y, Color(float(is_inf(costs.get_pixel(x, y).r)), 0, 0))
	return ImageTexture.create_from_image(walls)


func test_ways_with_costs_are_within_four_percent_of_a_reference(backend):
	for kind in ["hills", "rough", "roads", "rivers", "maze"]:
		var costs = ground(kind)
		var goal = Vector2(11.5, 11.4) if kind == "rivers" else Vector2(1.3, 2.6)
		var texture = ImageTexture.create_from_image(costs)
		prepare(backend, {goals = [goal], costs = texture, obstacles = walls_of(costs)})
		var places = range(600).map(func(_i): return Vector2(random.randf(), random.randf()) * SIDE)
		places = places.filter(func(place): return is_finite(costs.get_pixelv(place).r))
		var reference = CheapestWays.new(costs)
		var far = places.filter(func(place): return place.distance_to(goal) > 6.0).slice(0, 25)
		var least = far.map(func(place): return reference.cost_between(place, goal))
		var found = probe(far)
		for index in far.size():
			near(found[index].way / least[index], 1, 0.04, "%s from %s" % [kind, far[index]])
		for walker in probe(places, 0, 1500):
			near(walker.place, goal, 0.11, kind + ": every walker arrives")


func test_a_walker_goes_round_dear_ground_as_the_costs_change(backend):
	var costs = Image.create_empty(SIDE, SIDE, false, Image.FORMAT_RF)
	var texture: ComputeTexture = add(ComputeTexture.new())
	texture.write(costs)
	prepare(backend, {goals = [Vector2(20.5, 12.5)], costs = texture})
	var start = Vector2(2.5, 12.5)
	near(way_from(start), 18, 0.01, "no cost is under 1")
	costs.fill_rect(Rect2i(8, 8, 6, 12), Color(9, 0, 0))
	texture.write(costs)
	var round_it = start.distance_to(Vector2(8, 8)) + 6 + Vector2(14, 8).distance_to(flow.goals[0])
	near(way_from(start) / round_it, 1, 0.02)
	for steps in range(10, 200, 10):
		check(costs.get_pixelv(probe([start], 0, steps)[0].place).r < 2.0)
	near(probe([start], 0, int(round_it * 10.4))[0].place, flow.goals[0], 0.11)


## A slope with a wall of thin air across it, which has a gap at z = 16 to 20.
func slope(gap = 16):
	var mesh = ClassDB.instantiate("NavigationMesh")
	var vertices = PackedVector3Array()
	for rect in [Rect2(0, 0, 10, 20), Rect2(10, gap, 0.4, 4), Rect2(10.4, 0, 9.6, 20)]:
		mesh.add_polygon(range(vertices.size(), vertices.size() + 4))
		for corner in [Vector2(0, 0), Vector2(1, 0), Vector2(1, 1), Vector2(0, 1)]:
			var at = rect.position + rect.size * corner
			vertices.append(Vector3(at.x, at.x * 0.5 - at.y * 0.25, at.y))
	mesh.vertices = vertices
	return mesh


func has_navigation():
	if not ClassDB.class_exists("NavigationRegion3D") or not ClassDB.class_exists("NavigationMesh"):
		skip("this engine has no navigation")
	return ClassDB.class_exists("NavigationRegion3D")


func test_a_navigation_mesh_gives_the_walls_and_the_height(backend):
	if not has_navigation():
		return
	var region = add(ClassDB.instantiate("NavigationRegion3D"))
	region.navigation_mesh = slope()
	prepare(backend, {goals = [Vector2(18.5, 2.5)], obstacles = region})
	var start = Vector2(2.5, 2.5)
	near(way_from(start), start.distance_to(Vector2(10, 16)) * 2 + 1, 0.3)
	var seen = probe([Vector2(3.3, 7.9), Vector2(19.99, 0.2), Vector2(22, 5)])
	near(seen.map(func(each): return each.height), [-0.325, 9.945, 8.75], 0.01)
	near(seen[2].wall, -2, 0.01, "off the mesh is wall")
	region.navigation_mesh = slope(1)
	near(way_from(start), 16, 0.01, "another mesh")
	region.position = Vector3(2, 5, 0)
	near(probe([Vector2(5.3, 7.9)])[0].height, 4.675, 0.01, "a moved region")
	region.enabled = false
	equal(way_from(start), -1.0)


func add_box(parent, size, place):
	var body = child(parent, StaticBody3D.new(), "Box", {position = place})
	child(body, CollisionShape3D.new(), "Shape", {shape = BoxShape3D.new()}).shape.size = size
	return body


func test_a_rebaked_mesh_is_followed_and_a_roof_covers_no_wall(backend):
	if not has_navigation():
		return
	var region = add(ClassDB.instantiate("NavigationRegion3D"))
	region.navigation_mesh = ClassDB.instantiate("NavigationMesh")
	add_box(region, Vector3(SIDE, 1, SIDE), Vector3(12, 6.5, 12))
	add_box(region, Vector3(12, 0.5, 12), Vector3(12, 11, 12))
	var wall = add_box(region, Vector3(0.5, 3, 8), Vector3(12, 8.5, 12))
	region.bake_navigation_mesh(false)
	prepare(backend, {goals = [Vector2(16, 12)], obstacles = region, cell_size = 0.5})
	var start = Vector2(8, 12)
	check(way_from(start) > 11.5 and probe([Vector2(12, 12)])[0].wall < 0.0)
	near(probe([start])[0].height, 7.25, 0.3)
	wall.free()
	region.bake_navigation_mesh(true)
	await region.bake_finished
	near(way_from(start), 8, 0.01)


func test_a_2d_region_gives_walls():
	if not has_navigation():
		return
	var region = add(ClassDB.instantiate("NavigationRegion2D"))
	var polygon = ClassDB.instantiate("NavigationPolygon")
	polygon.vertices = [Vector2(0, 0), Vector2(5, 0), Vector2(5, 5), Vector2(0, 5)]
	polygon.add_polygon([0, 1, 2, 3])
	region.navigation_polygon = polygon
	region.scale = Vector2(2, 2)
	prepare(0, {goals = [Vector2(1.5, 1.5)], obstacles = region})
	var seen = probe([Vector2(9.5, 1.5), Vector2(13, 4)])
	near([seen[0].way, seen[0].wall, seen[1].wall, seen[0].height], [8, 0.5, -3, 0], 0.01)
