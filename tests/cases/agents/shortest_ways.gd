extends RefCounted
## The reference for flow fields: exact shortest ways round rectangles, by a graph of their corners.

var walls: Array
## Each goal and each corner that can be reached, with its distance to the nearest goal.
var reached := {}


func _init(area, rectangles, goals):
	walls = rectangles
	var open := {}
	for wall in walls:
		var outside = wall.grow(0.002)
		for x in [outside.position.x, outside.end.x]:
			for y in [outside.position.y, outside.end.y]:
				if area.has_point(Vector2(x, y)) and not is_in_wall(Vector2(x, y)):
					open[Vector2(x, y)] = INF
	for goal in goals:
		open[goal] = 0.0
	while not open.is_empty() and open.values().min() < INF:
		var nearest = open.find_key(open.values().min())
		reached[nearest] = open[nearest]
		open.erase(nearest)
		for corner in open:
			var far = reached[nearest] + nearest.distance_to(corner)
			if far < open[corner] and sees(nearest, corner):
				open[corner] = far


func is_in_wall(point):
	return walls.any(func(wall): return wall.has_point(point))


func sees(from, to):
	for wall in walls:
		var box = AABB(
			Vector3(wall.position.x, wall.position.y, -1), Vector3(wall.size.x, wall.size.y, 2)
		)
		if box.intersects_segment(Vector3(from.x, from.y, 0), Vector3(to.x, to.y, 0)) != null:
			return false
	return true


## Negative with no way.
func distance(point):
	var best = INF
	for corner in reached:
		var far = reached[corner] + corner.distance_to(point)
		if far < best and sees(point, corner):
			best = far
	return best if best < INF else -1.0


func wall_distance(point):
	var nearest = func(wall): return point.distance_to(point.clamp(wall.position, wall.end))
	return walls.map(nearest).min()
