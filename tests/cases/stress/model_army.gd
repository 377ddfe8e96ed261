extends RefCounted
## A population with followers, beside a plain array of Dictionaries with a key for each buffer.

const CHANGES := {
	spawn = 14,
	run = 14,
	give_orders = 8,
	decorate = 6,
	sort = 4,
	reorder = 4,
	resize = 3,
	move_goal = 4,
	save = 3,
	load_state = 3,
	reset = 1,
	set_backend = 3,
}
const LAYERS := 3
const HEAD := """#include "res://addons/compute_nodes/include/append.glslinc"
#include "res://addons/compute_nodes/include/camera.glslinc"
#include "res://addons/compute_nodes/include/flow.glslinc"
#include "res://addons/compute_nodes/include/grid.glslinc"
#include "res://addons/compute_nodes/include/index.glslinc"
#include "res://addons/compute_nodes/include/multimesh.glslinc"
struct Unit { vec2 position; int id; int hp; int team; int target; };
"""
## Each has its arrays, its body and more declarations.
const KERNELS := {
	Hurt =
	[
		["Unit units", "int flags", "int sums"],
		"flags[i] = int(--units[i].hp > 0); atomicAdd(sums[units[i].team], 1);",
		""
	],
	Look =
	[
		["Unit units", "ivec3 sights"],
		"""ivec3 sight = ivec3(INDEX_OF(roster, units[i].target), 0, 0);
		GRID_FOR_NEIGHBORS_IN(foes, units[i].position, 1.0, n) { sight.y++; }
		sight.z = int(round(flow_distance(units[i].position, units[i].id % 4)));
		sights[i] = sight;""",
		"INDEX(2, roster); GRID(4, foes);"
	],
	Draw =
	[
		["Unit units"],
		"if (camera_sees(units[i].position, 1e9)) { APPEND_INSTANCE(seen, mat4(1), vec4(1), vec4(0)); }",
		"MULTIMESH(1, seen);"
	],
	Breed = [[], "APPEND(units, Unit(vec2(0.5), 7, 3, 1, 7));", "APPEND_BUFFER(0, Unit, units);"],
}
const HERE := Vector2(0.5, 0.5)
const LEAST_CAPACITY := 16

var sim: ComputePipeline
var nodes := {}
## `sums` is what has not been drained.
var state := {}
var goals := [-1, -1, -1, -1]
var saves := []
var caller


func _init(shared_caller):
	caller = shared_caller
	sim = caller.test.add(ComputePipeline.new())
	var units = _add(ComputeBuffer, "Units", {count = LEAST_CAPACITY, counted = true, history = 1})
	var ints = {follows = units, element_type = ComputeBuffer.ELEMENT_INT}
	_add(ComputeBuffer, "Badges", ints.merged({history = 2}))
	_add(ComputeBuffer, "Flags", {follows = nodes.Badges})
	_add(ComputeBuffer, "Sights", {follows = units})
	_add(ComputeBuffer, "Sums", {count = 2})
	_add_kernel("Hurt")
	_add(ComputeCompact, "Bury", {input = units, output = units, flags = nodes.Flags})
	_add(ComputeIndex, "Roster", {agents = units, id_field = "id"})
	var foes = {
		agents = units, position_field = "position", filter_field = "team", filter_value = 1
	}
	_add(ComputeGrid, "Foes", foes)
	_add(ComputeFlowField, "Flow", {bounds = Rect2(0, 0, 20, 1), cell_size = 1.0, layers = LAYERS})
	_add_kernel("Look")
	var multimesh := MultiMesh.new()
	multimesh.mesh = QuadMesh.new()
	_add_kernel("Draw").bind("seen", multimesh)
	_add_kernel("Breed").enabled = false
	nodes.Sort = caller.test.add(ComputeSort.new())
	nodes.Sort.keys = nodes.Badges
	nodes.Order = caller.test.child(caller.test, ComputeGrid.new(), "Order", foes)
	nodes.Order.reorder = true
	_start()


func spawn():
	if state.units.size() >= nodes.Units.count:
		return
	var unit = {position = HERE, id = 7, hp = 3, team = 1, target = 7}
	if caller.one_in(3):
		caller.invoke(nodes.Breed, "dispatch", [1])
	else:
		unit.merge({id = caller.below(30), hp = 1 + caller.below(9), team = caller.below(2)}, true)
		caller.invoke(nodes.Units, "append", [unit])
	state.units.append({Units = unit, Badges = 0, Sights = Vector3i.ZERO})


func run():
	caller.invoke(sim, "run")
	for each in state.units:
		each.Units.hp -= 1
		state.sums[each.Units.team] += 1
	state.units = state.units.filter(func(each): return each.Units.hp > 0)
	var ids = _column("Units").map(func(unit): return unit.id)
	for each in state.units:
		each.Sights = Vector3i(
			ids.find(each.Units.target), _team(1).size(), goals[each.Units.id % 4]
		)


func give_orders():
	var keys = range(1 + caller.below(8)).map(func(_index): return caller.below(30))
	var values = {target = keys.map(func(_key): return caller.below(30)), hp = 1 + caller.below(9)}
	caller.invoke(nodes.Units, "update", ["id", keys, values])
	for each in state.units.filter(func(each): return each.Units.id in keys):
		each.Units.merge({target = values.target[keys.rfind(each.Units.id)], hp = values.hp}, true)


func decorate():
	if state.units:
		var index = caller.below(state.units.size())
		state.units[index].Badges = caller.below(9)
		caller.invoke(nodes.Badges, "write", [[state.units[index].Badges], index])


func sort():
	caller.invoke(nodes.Sort, "run")
	var sorted = []
	for badge in 9:
		sorted += state.units.filter(func(each): return each.Badges == badge)
	state.units = sorted


## All stand in one cell, so only the filter tells them apart.
func reorder():
	caller.invoke(nodes.Order, "run")
	state.units = _team(1) + _team(0)


func resize():
	var capacity = caller.pick([LEAST_CAPACITY, 40, 2100])
	caller.assign(nodes.Units, "count", maxi(capacity, state.units.size()))
	caller.test.equal(nodes.Flags.count, nodes.Units.count)


func move_goal():
	var layer = caller.below(LAYERS)
	goals[layer] = caller.below(20) - 1
	var places = [HERE + Vector2(goals[layer], 0)] if goals[layer] >= 0 else []
	caller.invoke(nodes.Flow, "set_layer_goals", [layer, places])


func save():
	saves = saves.slice(-2) + [[caller.invoke(sim, "save_state"), state.duplicate(true)]]


func load_state():
	var picked = caller.pick(saves) if saves else null
	if picked and caller.invoke(picked[0], "wait"):
		caller.test.equal(caller.invoke(sim, "load_state", [picked[0].result]), OK)
		state = picked[1].duplicate(true)


func reset():
	caller.invoke(sim, "reset_state")
	_start()


func restore():
	reset()


func set_backend():
	caller.assign(
		caller.pick([sim, nodes.Sort, nodes.Order, nodes.Flow]), "backend", caller.below(4)
	)


## Starts a read of some kind, and returns the job and what it must give.
func read():
	match caller.below(5):
		0:
			return [caller.invoke(nodes.Badges, "read"), PackedInt32Array(_column("Badges"))]
		1:
			return [caller.invoke(nodes.Sights, "read"), _column("Sights")]
		2:
			var sums = PackedInt32Array(state.sums)
			state.sums = [0, 0]
			return [caller.invoke(nodes.Sums, "drain"), sums]
		3:
			var foes = _team(1).map(func(each): return each.Units.duplicate())
			return [caller.invoke(nodes.Foes, "query_box", [Rect2(0, 0, 1, 1)]), foes]
	return [caller.invoke(nodes.Units, "read"), _column("Units").duplicate(true)]


func _start():
	state = {units = [], sums = [0, 0]}


func _column(buffer):
	return state.units.map(func(each): return each[buffer])


func _team(team):
	return state.units.filter(func(each): return each.Units.team == team)


func _add(type, node_name, properties):
	nodes[node_name] = caller.test.child(sim, type.new(), node_name, properties)
	return nodes[node_name]


func _add_kernel(kernel):
	var parts = KERNELS[kernel]
	nodes[kernel] = caller.test.make_inline(sim, parts[0], parts[1], {}, HEAD + parts[2])
	return nodes[kernel]
