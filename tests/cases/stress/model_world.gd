extends RefCounted
## An instance of a simulation's scene, beside plain arrays. It takes fixed steps, and is saved,
## loaded, reset and replaced by other releases of the scene, whose struct and nodes differ.

const CHANGES := {
	spawn = 14,
	run = 14,
	take_fixed_steps = 2,
	mark = 4,
	save = 5,
	load_state = 6,
	reset = 1,
	replace_scene = 2,
	set_backend = 3,
}
const RELEASES := [
	{fields = "vec2 position; int id; int hp;", capacity = 12},
	{fields = "int hp; int mana; vec2 position; int id;", capacity = 20},
]
const HEAD := """#version 450
#include "res://addons/compute_nodes/include/multimesh.glslinc"
layout(local_size_x = 8) in;
struct Unit { %s };
layout(binding = 0) buffer Units { Unit units[]; };
layout(binding = 1) buffer Flags { int flags[]; };
layout(binding = 2) buffer Marks { int marks[]; };
%s
void main() { uint i = gl_GlobalInvocationID.x; %s }"""
## Each has more declarations, its body and its size.
const KERNELS := {
	Seed = ["", "marks[i] = int(i) + 1;", "marks"],
	Hurt =
	[
		"""layout(binding = 3) readonly buffer Old { Unit units_previous[]; };
		layout(push_constant) uniform Clock { int frame; };""",
		"if (frame % 2 == 0) { units[i].hp = units_previous[i].hp - 1; }",
		"units"
	],
	Judge =
	["", "barrier(); if (i < units.length()) { flags[i] = int(units[i].hp > 0); }", "units"],
	Draw = ["", "set_instance_2d(i, units[i].position);", "units"],
}
const FIRST_UNIT := {position = Vector2(1, 0), id = 1, hp = 9}


## What the worlds share.
class Shelf:
	var scenes := {}
	## Each is the job, the release and the model's state.
	var saves := []
	var last_id := 1


var top: Node
var sim: ComputePipeline
var release := 0
var state := {}
var shelf: Shelf
var caller


func _init(shared_caller, shared_shelf):
	caller = shared_caller
	shelf = shared_shelf
	replace_scene()


func multimesh():
	return top.get_node("Look").multimesh


func replace_scene():
	if top:
		top.free()
	release = caller.below(RELEASES.size())
	if not shelf.scenes.has(release):
		shelf.scenes[release] = _pack()
	top = caller.test.add(shelf.scenes[release].instantiate())
	sim = top.get_node("Sim")
	sim.stepping.connect(func(_frame): _step())
	_start()


func set_backend():
	caller.assign(sim, "backend", caller.below(4))


func spawn():
	if state.units.size() < RELEASES[release].capacity:
		shelf.last_id += 1
		var place = Vector2(shelf.last_id % 5000, 0)
		var unit = {position = place, id = shelf.last_id, hp = 1 + caller.below(6)}
		caller.invoke(sim.get_node("Units"), "append", [unit])
		state.units.append(unit)


func mark():
	state.marks[0] = caller.below(100)
	caller.invoke(sim.get_node("Marks"), "write", [[state.marks[0]]])


func run():
	var job = caller.invoke(sim, "run")
	_step()
	if caller.one_in(10):
		caller.invoke(job, "wait")
		caller.test.check(multimesh().instance_count >= RELEASES[release].capacity, "it grows")


func take_fixed_steps():
	caller.assign(sim, "process_mode", Node.PROCESS_MODE_ALWAYS)
	await caller.test.frames(2)
	caller.assign(sim, "process_mode", Node.PROCESS_MODE_DISABLED)


func save():
	shelf.saves = shelf.saves.slice(-3)
	shelf.saves.append([caller.invoke(sim, "save_state"), release, state.duplicate(true)])


## A game loads what its own release or an earlier one has saved.
func load_state():
	var usable = shelf.saves.filter(func(each): return each[1] <= release)
	var picked = caller.pick(usable) if usable else null
	if picked and caller.invoke(picked[0], "wait"):
		caller.test.equal(caller.invoke(sim, "load_state", [picked[0].result]), OK)
		state = picked[2].duplicate(true)


func reset():
	caller.invoke(sim, "reset_state")
	_start()


func restore():
	reset()


## Starts a read of some kind, and returns the job and what it must give.
func read():
	var units = sim.get_node("Units")
	var whole = state.units.map(_in_this_release)
	match caller.below(5):
		0:
			return [caller.invoke(sim.get_node("Marks"), "read"), PackedInt32Array(state.marks)]
		1 when whole:
			var wanted = caller.pick(whole)
			return [caller.invoke(units, "find", ["id", wanted.id]), wanted]
		2:
			var reach = caller.below(shelf.last_id % 5000 + 2) + 0.5
			var near = whole.filter(func(unit): return unit.position.x < reach)
			near.sort_custom(func(a, b): return a.position.x < b.position.x)
			return [
				caller.invoke(sim.get_node("Grid"), "query_radius", [Vector2.ZERO, reach]), near
			]
		3 when release == 1:
			return [caller.invoke(sim.get_node("Prices"), "read"), PackedInt32Array([7, 8])]
	return [caller.invoke(units, "read"), whole]


func _in_this_release(unit):
	if release == 0:
		return unit.duplicate()
	return {hp = unit.hp, mana = 0, position = unit.position, id = unit.id}


func _start():
	state = {units = [FIRST_UNIT.duplicate()], marks = [0, 0, 0], frame = 0, is_seeded = false}


func _step():
	if not state.is_seeded:
		state.merge({marks = [1, 2, 3], is_seeded = true}, true)
	for unit in state.units:
		unit.hp -= 1 - state.frame % 2
	state.units = state.units.filter(func(unit): return unit.hp > 0)
	state.frame += 1


func _pack():
	var root := Node.new()
	var add := func(parent, node, node_name, properties):
		node.name = node_name
		parent.add_child(node)
		node.owner = root
		for property in properties:
			node.set(property, properties[property])
		return node
	var look = add.call(root, MultiMeshInstance2D.new(), "Look", {multimesh = MultiMesh.new()})
	look.multimesh.mesh = QuadMesh.new()
	var timing = {run_mode = ComputePipeline.RUN_FIXED, max_steps_per_frame = 4096}
	timing.merge({max_frames_in_flight = 10_000, process_mode = Node.PROCESS_MODE_DISABLED})
	var pipeline = add.call(root, ComputePipeline.new(), "Sim", timing)
	var capacity = RELEASES[release].capacity
	var settings = {count = capacity, history = 1, counted = true}
	var units = add.call(pipeline, ComputeBuffer.new(), "Units", settings)
	var flags = add.call(pipeline, ComputeBuffer.new(), "Flags", {count = capacity})
	add.call(pipeline, ComputeBuffer.new(), "Marks", {count = 3})
	if release == 1:
		add.call(pipeline, ComputeBuffer.new(), "Prices", {initial_data = PackedInt32Array([7, 8])})
	for kernel in KERNELS:
		var code = HEAD % ([RELEASES[release].fields] + KERNELS[kernel].slice(0, 2))
		settings = {shader = ComputeServer.compile(code), size_port = KERNELS[kernel][2]}
		settings.merge({"only_when_changed": kernel == "Seed", "binding/instances": look})
		add.call(pipeline, ComputeKernel.new(), kernel, settings)
	add.call(pipeline, ComputeCompact.new(), "Bury", {input = units, output = units, flags = flags})
	add.call(pipeline, ComputeGrid.new(), "Grid", {agents = units, position_field = "position"})
	units.initial_data = [FIRST_UNIT]
	var scene := PackedScene.new()
	scene.pack(root)
	root.free()
	return scene
