extends RefCounted
## A ComputeBuffer of [code]uint[/code] beside plain arrays that say what it must hold.

const MOST_ELEMENTS := 150
const APPENDER := """#version 450
#include "res://addons/compute_nodes/include/append.glslinc"
layout(local_size_x = 1) in;
APPEND_BUFFER(0, uint, numbers);
layout(push_constant) uniform Push { uint value; };
void main() { APPEND(numbers, value); }"""
const CHANGES := {
	write = 6,
	write_bytes = 2,
	set_data = 2,
	resize = 3,
	clear = 1,
	set_history = 2,
	swap = 2,
	set_alive = 2,
	set_counted = 2,
	append = 5,
	append_on_device = 2,
	compact = 2,
	misuse = 2,
}

var node := ComputeBuffer.new()
var counter := ComputeBuffer.new()
var appender := ComputeKernel.new()
var compactor := ComputeCompact.new()
## The copies, newest first.
var ages := [PackedInt64Array()]
## What the counter holds, or -1 without one.
var alive := -1
var caller


func _init(shared_caller):
	caller = shared_caller
	caller.assign(node, "element_type", ComputeBuffer.ELEMENT_UINT)
	caller.assign(counter, "element_type", ComputeBuffer.ELEMENT_UINT)
	if not caller.has_meta("appender"):
		caller.set_meta("appender", ComputeServer.compile(APPENDER))
	caller.assign(appender, "shader", caller.get_meta("appender"))
	caller.invoke(appender, "bind", ["numbers", node])
	for part in [counter, appender, compactor]:
		node.add_child(part)
	if caller.one_in(2):
		caller.test.add(node)
	else:
		caller.test.own(node)


func count():
	return ages[0].size()


func live_count():
	return count() if alive < 0 else mini(alive, count())


func live():
	return ages[0].slice(0, live_count())


func numbers(length):
	return PackedInt64Array(range(length).map(func(_index): return caller.random.randi()))


func change():
	call(caller.weighted(CHANGES))


func write():
	var data = numbers(1 + caller.below(12))
	var first = caller.below(mini(count() + 8, MOST_ELEMENTS))
	caller.invoke(node, "write", [data, first])
	_put(data, first)


func write_bytes():
	var first = caller.below(mini(count() + 2, MOST_ELEMENTS))
	var data = numbers(1)
	caller.invoke(node, "write_bytes", [data.to_byte_array().slice(0, 4), first * 4])
	_put(data, first)


func set_data():
	var data = numbers(caller.below(MOST_ELEMENTS))
	var capacity = maxi(count(), data.size())
	caller.invoke(node, "set_data", [data])
	_replace(data)
	if alive >= 0:
		alive = data.size()
		_resize(capacity)


## Gives every age of the node the model's newest contents.
func restore():
	caller.assign(node, "count", count())
	caller.invoke(node, "set_data", [ages[0]])
	_replace(ages[0])
	if alive >= 0:
		caller.invoke(node.counter, "set_data", [[alive]])


func copy_from(other):
	caller.invoke(node, "copy_from", [other.node])
	if other != self:
		var capacity = maxi(count(), other.count())
		_replace(other.ages[0])
		if alive >= 0:
			_resize(capacity)
			alive = other.live_count()


func resize():
	var length = caller.pick([0, 1, 63, 64, 65, caller.below(MOST_ELEMENTS)])
	if length < alive and not caller.overflows:
		return
	caller.assign(node, "count", length)
	alive = mini(alive, length)
	_resize(length)


func clear():
	caller.invoke(node, "clear")
	alive = mini(alive, 0)
	for age in ages:
		age.fill(0)


func set_history():
	var history = caller.below(3)
	caller.assign(node, "history", history)
	ages = ages.slice(0, history + 1)
	while ages.size() <= history:
		ages.append(ages[-1].duplicate())


func swap():
	if ages.size() == 1:
		caller.refuse(node, "swap")
	else:
		caller.invoke(node, "swap")
		rotate()


func rotate():
	ages.push_front(ages.pop_back())


func set_alive():
	alive = caller.below(count() + 1) if caller.one_in(2) else -1
	caller.invoke(counter, "set_data", [[maxi(alive, 0)]])
	caller.assign(node, "counter", counter if alive >= 0 else null)


func set_counted():
	caller.assign(node, "counted", true)
	alive = caller.below(count() + 1)
	caller.invoke(node.counter, "set_data", [[alive]])


func append():
	var data = numbers(1 + caller.below(6))
	if _may_append(data.size()) and count() < MOST_ELEMENTS:
		caller.invoke(node, "append", [data])
		_append(data)


func append_on_device():
	var data = numbers(1)
	data.resize(1 + caller.below(6))
	data.fill(data[0])
	if alive >= 0 and _may_append(data.size()):
		caller.assign(appender, "backend", caller.below(4))
		caller.invoke(appender, "set_shader_parameter", ["value", data[0]])
		caller.invoke(appender, "dispatch", [data.size()])
		_append(data)


## In place, which gives the buffer a counter if it has none.
func compact():
	var flags := ComputeBuffer.new()
	var marks = range(count() + 1).map(func(_index): return caller.below(3))
	caller.invoke(flags, "set_data", [marks])
	var settings = {input = node, output = node, flags = flags, backend = caller.below(4)}
	for property in settings:
		caller.assign(compactor, property, settings[property])
	caller.invoke(compactor, "run")
	flags.free()
	var kept = range(live_count()).filter(func(index): return marks[index] != 0)
	reorder(kept)
	alive = kept.size()


## Moves these elements to the front, in every age.
func reorder(indices):
	for age in ages:
		var before = age.duplicate()
		for place in indices.size():
			age[place] = before[indices[place]]


func _may_append(length):
	return alive < 0 or caller.overflows or alive + length <= count()


func _append(data):
	var first = live_count()
	if alive < 0:
		_resize(first + data.size())
	else:
		alive = mini(alive + data.size(), count())
	for age in ages:
		for index in range(first, live_count()):
			age[index] = data[index - first]


func misuse():
	var calls = [
		["write", [1, -1]],
		["write", [1], -1],
		["write", [1], 1 << 31],
		["set_data", [1, 1 << 32]],
		["set_data", ["text"]],
		["write_field", "nothing", [1]],
		["copy_from", caller.test],
		["read", 0, count() + 1],
		["read_bytes", -4],
	]
	var picked = caller.pick(calls)
	caller.refuse(node, picked[0], picked.slice(1))


## Starts a read of some kind, and returns the job and what it must give.
func read():
	var first = caller.below(count() + 1)
	var length = caller.below(count() - first + 1)
	if alive >= 0 and caller.one_in(12):
		var drained = [caller.invoke(node, "drain"), live()]
		alive = 0
		return drained
	if count() > 0 and caller.one_in(12):
		var wanted = caller.pick(ages[0])
		return [caller.invoke(node, "find", ["", wanted]), wanted if wanted in live() else null]
	if caller.one_in(2):
		return [caller.invoke(node, "read"), live()]
	if caller.one_in(2):
		return [caller.invoke(node, "read", [first, length]), live().slice(first, first + length)]
	var bytes = PackedInt32Array(Array(ages[0].slice(first, first + length))).to_byte_array()
	return [caller.invoke(node, "read_bytes", [first * 4, length * 4]), bytes]


func _put(data, first):
	_resize(maxi(count(), first + data.size()))
	for index in data.size():
		ages[0][first + index] = data[index]


func _resize(length):
	for age in ages:
		age.resize(length)


func _replace(data):
	ages = ages.map(func(_age): return data.duplicate())
