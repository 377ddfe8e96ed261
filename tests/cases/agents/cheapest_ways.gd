extends RefCounted
## A reference for ways over cells with costs. A way is straight within a cell, so this joins all
## of many points on each cell's sides, and has the engine find the cheapest chain.

const POINTS_ON_A_SIDE := 5


class Graph:
	extends AStar2D
	var costs := {}

	func _compute_cost(from, to):
		return costs[Vector2i(mini(from, to), maxi(from, to))]

	func _estimate_cost(from, to):
		return get_point_position(from).distance_to(get_point_position(to))


var graph := Graph.new()
var ids := {}
var rims := {}
var costs: Image


## A cost of INF is a wall. No two walls may touch only at a corner.
func _init(cell_costs):
	costs = cell_costs
	for y in costs.get_height():
		for x in costs.get_width():
			_add_cell(Vector2i(x, y))


func cost_between(from, to):
	var way = graph.get_id_path(_add_inside(from), _add_inside(to))
	var sum = 0.0
	for index in way.size() - 1:
		sum += graph._compute_cost(way[index], way[index + 1])
	return sum if way else -1.0


func _add_cell(cell):
	rims[cell] = []
	if is_inf(costs.get_pixelv(cell).r):
		return
	var side = POINTS_ON_A_SIDE - 1
	for step in side:
		for offset in [[step, 0], [side, step], [side - step, side], [0, side - step]]:
			_add(cell, Vector2(cell) + Vector2(offset[0], offset[1]) / side)


func _add_inside(point):
	return _add(Vector2i(point), point)


func _add(cell, point):
	var id = ids.get_or_add(point, ids.size())
	graph.add_point(id, point)
	for other in rims[cell].filter(func(each): return each != id):
		var pair = Vector2i(mini(id, other), maxi(id, other))
		var cost = point.distance_to(graph.get_point_position(other)) * costs.get_pixelv(cell).r
		graph.costs[pair] = minf(graph.costs.get(pair, INF), cost)
		graph.connect_points(id, other)
	rims[cell].append(id)
	return id
