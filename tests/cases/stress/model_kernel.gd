extends RefCounted
## A ComputeKernel beside a plain loop that does what its shader does.

const SOURCE := """#version 450
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Target { uint target[]; };
layout(push_constant) uniform Push { uint amount; };
layout(binding = 2) uniform Block { uint factor; };
void main() {
	uint i = gl_GlobalInvocationID.x, length = source.length();
	if (i < target.length()) {
		target[i] = (length > 0u ? source[i %% length] : 0u) * factor + amount + %du;
	}
}"""
const CHANGES := {
	rebind = 30,
	set_parameter = 30,
	set_backend = 20,
	set_priority = 15,
	toggle = 4,
	misuse = 6,
	reload = 1
}

var node := ComputeKernel.new()
var source
var target
var age := 0
var parameters := {amount = 0, factor = 0}
var salt := 0
var caller
var buffers: Array


func _init(shared_caller, all_buffers):
	caller = shared_caller
	buffers = all_buffers
	caller.test.add(node)
	caller.assign(node, "shader", caller.invoke(ComputeServer, "compile", [SOURCE % salt]))
	rebind()


func rebind():
	target = caller.pick(buffers)
	source = target if caller.one_in(3) else caller.pick(buffers)
	age = caller.below(source.ages.size())
	caller.invoke(node, "bind", ["source", null])
	caller.invoke(node, "bind", [Vector2i(0, 1), target.node])
	if source == target and age == 0:
		source = null
	else:
		caller.invoke(node, "bind", ["source", source.node, age])


func set_parameter():
	var key = caller.pick(parameters.keys())
	parameters[key] = caller.below(1000)
	caller.invoke(node, "set_shader_parameter", [key, parameters[key]])


func set_backend():
	caller.assign(node, "backend", caller.below(4))


func set_priority():
	caller.assign(node, "priority", caller.below(5) - 2)


func toggle():
	caller.assign(node, "enabled", not caller.one_in(4))


## Changes the code in place, as a saved file does, or sets another shader.
func reload():
	salt = caller.below(3)
	var compiled = caller.invoke(ComputeServer, "compile", [SOURCE % salt])
	if caller.one_in(2):
		node.shader.set_bytecode(compiled.get_spirv())
		await caller.test.frames(1)
	else:
		caller.assign(node, "shader", compiled)


func misuse():
	var calls = [
		["bind", "sorce", buffers[0].node],
		["bind", "source", caller.test],
		["bind", "source", buffers[0].node, -1],
		["set_shader_parameter", "amount", -1],
		["set_shader_parameter", "amount", Vector2.ONE],
		["set_shader_parameter", "amont", 1],
		["dispatch", -1],
		["queue_dispatch", -1],
		["dispatch_groups", 1 << 32],
		["dispatch_indirect", null],
	]
	var picked = caller.pick(calls)
	caller.refuse(node, picked[0], picked.slice(1))


func can_run():
	return source in buffers and target in buffers and age < source.ages.size()


func dispatch():
	if not can_run():
		caller.refuse(node, "dispatch")
		return
	var groups = 1 + caller.below(20)
	match caller.below(7):
		0:
			caller.invoke(node, "dispatch", [groups * 7])
			step(groups * 7)
		1:
			caller.invoke(node, "dispatch_groups", [groups])
			step(groups * 8)
		2:
			var counts := ComputeBuffer.new()
			caller.invoke(counts, "write", [PackedInt32Array([groups, 1, 1])])
			caller.invoke(node, "dispatch_indirect", [counts])
			counts.free()
			step(groups * 8)
		3, 4:
			for _repeat in 1 + caller.below(3):
				caller.test.equal(caller.invoke(node, "queue_dispatch"), OK)
				run()
				set_parameter()
		_:
			caller.invoke(node, "dispatch")
			run()


## What a dispatch of the automatic size does.
func run():
	if target.count() > 0:
		step(target.live_count(), true)


## Only a dispatch that is sure to replace every live element starts from no copy.
func step(invocations, covers_the_living = false):
	if source == target:
		target.rotate()
		if not covers_the_living:
			target.ages[0] = target.ages[1].duplicate()
	var from = source.ages[age]
	var to = target.ages[0]
	for i in mini(invocations, to.size()):
		var value = from[i % from.size()] if from else 0
		to[i] = (value * parameters.factor + parameters.amount + salt) & 0xFFFFFFFF
