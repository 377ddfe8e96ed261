extends LibraryCase
## Named grids, filters, reordering and boxes, against plain loops.

const HEAD := """#include "res://addons/compute_nodes/include/grid.glslinc"
struct Unit { vec2 position; int id; uint team; };
"""
const SIDE := 60

var pipeline: ComputePipeline
var units: ComputeBuffer
var plain := []


## Whole numbers, so that no distance is within rounding of a radius that ends in a half.
func prepare(backend, count, side = SIDE):
	random.seed = count
	plain = []
	for id in count:
		var place = Vector2(random.randi() % side, random.randi() % side)
		plain.append({position = place, id = id, team = random.randi() % 3})
	pipeline = make_pipeline(backend)
	units = child(pipeline, ComputeBuffer.new(), "Units", {count = count + 7, counted = true})
	units.history = 1
	make_inline(pipeline, ["Unit units"], "units[i].id += 0;", {}, HEAD)
	units.set_data(plain)


func grid(node_name, properties = {}):
	var bounds = AABB(Vector3.ZERO, Vector3(SIDE, SIDE, 0))
	var usual = {agents = units, position_field = "position", radius = 3.5, bounds = bounds}
	return child(pipeline, ComputeGrid.new(), node_name, usual.merged(properties, true))


func ids_of(agents):
	var ids = agents.map(func(unit): return unit.id)
	ids.sort()
	return ids


func sum_near(place, radius, team):
	var sum = 0
	for unit in plain:
		if (team < 0 or unit.team == team) and unit.position.distance_to(place) < radius:
			sum += unit.id + 1
	return sum


func test_a_kernel_searches_several_filtered_grids(backend):
	for count in [200, 1500]:
		prepare(backend, count)
		grid("Order", {reorder = count > 200})
		grid("Reds", {filter_field = "team", filter_value = 0})
		var other = grid("Other", {filter_field = "team", filter_value = 2, radius = 9.0})
		grid("All")
		var sums = child(pipeline, ComputeBuffer.new(), "Sums", {follows = units})
		var body = """uint me = GRID_AGENT_IN(reds, i);
			vec2 at = units[me].position; ivec4 sum = ivec4(0);
			GRID_FOR_NEIGHBORS_IN(reds, at, 5.5, n) { sum.x += units[n.index].id + 1; }
			GRID_FOR_NEIGHBORS_IN(blues, vec3(at, 0), 2.5, n) { sum.y += units[n.index].id + 1; }
			GRID_FOR_NEIGHBORS(at, n) { sum.z += units[n.index].id + 1; }
			sum.w = int(GRID_COUNT_IN(reds)); sums[me] = sum;"""
		var head = HEAD + "GRID(2, reds); GRID(4, blues);"
		make_inline(pipeline, ["Unit units", "ivec4 sums"], body, {}, head).bind("blues", other)
		pipeline.run()
		var reds = plain.filter(func(unit): return unit.team == 0).size()
		var moved = units.get_data()
		var found = sums.get_data()
		for index in range(0, count, count / 50):
			var at = moved[index].position
			var expected = [sum_near(at, 5.5, 0), sum_near(at, 2.5, 2), sum_near(at, 3.5, -1)]
			equal(found[index], Vector4i(expected[0], expected[1], expected[2], reds))


func test_a_kernel_with_only_bound_grids_needs_none_before_it(backend):
	prepare(backend, 30)
	var foes = grid("Foes")
	pipeline.run()
	var body = "GRID_FOR_NEIGHBORS_IN(foes, vec2(0), 999.0, n) { seen[i]++; }"
	var kernel = make_inline(add(Node.new()), ["int seen"], body, {}, HEAD + "GRID(2, foes);")
	move_child(kernel.get_parent(), 0)
	var seen = make_buffer(1)
	kernel.backend = backend
	kernel.bind("seen", seen)
	kernel.bind("foes", foes)
	kernel.dispatch()
	equal(seen.get_data()[0], 30)
	var names = kernel.get_property_list().map(func(property): return property.name)
	equal(
		names.filter(func(each): return each.begins_with("binding/")),
		["binding/seen", "binding/foes"]
	)


func reordered(backend, count, side):
	prepare(backend, count, side)
	var badges = child(pipeline, ComputeBuffer.new(), "Badges", {follows = units})
	badges.set_data(PackedInt32Array(range(count)))
	grid("Grid", {reorder = true})
	pipeline.run()
	var moved = units.get_data()
	equal(moved, Array(badges.get_data()).map(func(id): return plain[id]), "the follower")
	units.swap()
	equal(units.get_data(), moved, "the older copy")
	equal(ids_of(moved), range(count))
	return moved


func test_reordering_brings_neighbors_together_in_one_order(backend):
	for count in [700, 5000]:
		var moved = reordered(backend, count, SIDE)
		var way = 0.0
		for index in count - 1:
			way += moved[index].position.distance_to(moved[index + 1].position)
		check(way / count < 6.0, "they were %s apart" % (SIDE / 2))
		equal(reordered(ComputeServer.BACKEND_CPU, count, SIDE), moved)
	equal(reordered(backend, 3000, 1), plain, "a crowded cell keeps its order")


func test_a_grid_from_before_a_reordering_is_refused():
	prepare(0, 9)
	grid("Early")
	grid("Late", {reorder = true})
	var body = "GRID_FOR_NEIGHBORS_IN(early, vec2(0), 1.0, n) { units[i].id = int(n.index); }"
	make_inline(pipeline, ["Unit units"], body, {}, HEAD + "GRID(2, early);")
	expect_error("Late reorders Units", "Early")
	refused(pipeline.run())


func test_queries_hold_only_the_filtered_agents_in_the_box(backend):
	prepare(backend, 6000)
	var stage = grid("Grid", {filter_field = "team", filter_value = 1})
	pipeline.run()
	var team = plain.filter(func(unit): return unit.team == 1)
	equal(stage.query_radius(Vector2.ZERO, INF, 0).wait().total, team.size())
	equal(stage.query_nearest(Vector2(5, 5), 9).wait().agents.map(func(a): return a.team).min(), 1)
	for box in [
		Rect2(10, 20, 7, 3), Rect2(17, 23, -7, -3), Rect2(0, 0, 50, 55), Rect2(-9, 0, 1, 1)
	]:
		var inside = team.filter(func(unit): return box.abs().grow(0.1).has_point(unit.position))
		var found = stage.query_box(box, 2000).wait()
		equal([found.total, ids_of(found.agents)], [inside.size(), ids_of(inside)])
		var far = inside.map(func(unit): return unit.position.distance_to(box.get_center()))
		far.sort()
		near(stage.query_box(box, 5).wait().distances, far.slice(0, 5), 1e-4)
	stage.wrap = true
	var edge = team.filter(func(unit): return unit.position.x >= SIDE - 2 or unit.position.x <= 1)
	var across = AABB(Vector3(-2.5, -1, 5), Vector3(4, SIDE + 2, 1))
	equal(ids_of(stage.query_box(across).wait().agents), ids_of(edge))


func test_a_box_in_3d_and_what_is_refused():
	var places = make_buffer([Vector3(1, 1, 1), Vector3(1, 1, 4)])
	var solid = make_stage(ComputeGrid, 0, {agents = places})
	equal(
		solid.query_box(AABB(Vector3.ZERO, Vector3.ONE * 2)).wait().indices, PackedInt32Array([0])
	)
	for bad in [
		[Rect2(), "must be an AABB"], [3, "an AABB or a Rect2"], [Rect2(NAN, 0, 1, 1), "area"]
	]:
		expect_error(bad[1])
		refused(solid.query_box(bad[0]))
	prepare(0, 9)
	var stage = grid("Grid", {reorder = true})
	for bad in [
		["side", 0, 'no field "side"'], ["position", 0, "an int"], ["team", -1, "filter_value"]
	]:
		stage.filter_field = bad[0]
		stage.filter_value = bad[1]
		expect_error("Grid", bad[2])
		refused(pipeline.run())
	equal(units.get_data(), plain)
