extends "core/core_benchmark.gd"
## What layers, costs and orders cost.

const SIDE := 512
const READ_WAY := """#version 450
#include "res://addons/compute_nodes/include/flow.glslinc"
layout(local_size_x = 1) in;
layout(binding = 0) buffer Way { float way[]; };
layout(push_constant) uniform Parameters { int layer; };
void main() { way[0] = flow_distance(vec2(0.5), layer); }"""
const AGE := """#version 450
layout(local_size_x = 64) in;
struct Unit { vec2 position; int id; int age; };
layout(binding = 0) buffer Units { Unit units[]; };
void main() { units[gl_GlobalInvocationID.x].age++; }"""


## Moves the goal of a field's last layer, and waits until a kernel has used the new way.
func goal_mover(layers: int, costs: Texture2D = null) -> Callable:
	var image := Image.create_empty(SIDE, SIDE, false, Image.FORMAT_R8)
	for index in range(1, 32):
		image.fill_rect(Rect2i(index * 16, 16 * (index % 2), 2, SIDE - 16), Color.RED)
	var pipeline: ComputePipeline = add(ComputePipeline.new())
	var flow := ComputeFlowField.new()
	flow.bounds = Rect2(0, 0, SIDE, SIDE)
	flow.cell_size = 1.0
	flow.obstacles = ImageTexture.create_from_image(image)
	flow.costs = costs
	flow.layers = layers
	pipeline.add_child(flow)
	var way := buffer_of(1, pipeline)
	kernel_of(ComputeServer.compile(READ_WAY), {way = way}, pipeline)
	pipeline.set_shader_parameter("layer", layers - 1)
	for layer in layers:
		flow.set_layer_goals(layer, [Vector2(SIDE - 1, 0)])
	var move := func():
		flow.set_layer_goals(layers - 1, [flow.get_layer_goals(layers - 1)[0] + Vector2.DOWN])
		pipeline.run()
		check(way.get_data()[0] > 9000.0)
	move.call()
	return move


func bench_moving_one_layers_goals() -> void:
	var mud := Image.create_empty(64, 64, false, Image.FORMAT_RF)
	for index in 64 * 64:
		mud.set_pixel(index % 64, index / 64, Color(1.0 + index * 7919 % 13 / 4.0, 0, 0))
	var movers := [goal_mover(1), goal_mover(8), goal_mover(1, ImageTexture.create_from_image(mud))]
	var times := race(21, movers)
	report("moving the goal of a 512 x 512 field", times[0], "ms")
	report_ratio("one of 8 layers / a field with one", times[1] / times[0], "<=", 1.2)
	report("with costs / without", times[2] / times[0], "x")


func bench_updating_by_id() -> void:
	var units := buffer_of(100_000)
	var kernel := kernel_of(ComputeServer.compile(AGE), {units = units})
	units.write_field("id", PackedInt32Array(range(100_000)))
	kernel.dispatch().wait()
	var keys := PackedInt32Array(range(0, 100_000, 100))
	var before: int = ComputeServer.get_stats().bytes_downloaded
	var times := []
	for turn in 21:
		times.append(time(units.update.bind("id", keys, {age = keys, position = Vector2.ONE})))
		await kernel.dispatch().wait_async()
	var read_back: int = ComputeServer.get_stats().bytes_downloaded - before
	report("update of 1,000 of 100,000 agents, on the main thread", median(times), "ms")
	report_ratio("the bytes that it reads back", read_back, "<=", 0)
	equal(units.read_field("age", 700, 2).wait(), PackedInt32Array([701, 22]))
