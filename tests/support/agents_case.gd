class_name AgentsCase
extends CoreCase
## A pipeline in which agents append events, for the tests of gameplay features.

var pipeline: ComputePipeline
var agents: ComputeBuffer
var events: ComputeBuffer
var emitter: ComputeKernel


func make_counted(capacity, parent = self, node_name = "Data") -> ComputeBuffer:
	var buffer := make_buffer(capacity, parent, node_name)
	buffer.counted = true
	return buffer


## Agents numbered from 0, each of which adds one event in each run.
func prepare(backend, agent_count, capacity):
	pipeline = make_pipeline(backend)
	agents = make_buffer(PackedInt32Array(range(agent_count)), pipeline, "Agents")
	events = make_counted(capacity, pipeline, "Events")
	emitter = make_kernel("emit", 0, {}, pipeline)


func column(elements, field):
	return elements.map(func(element): return element[field])


func sorted(values):
	var copy = Array(values)
	copy.sort()
	return copy


## Collects what [signal ComputeBuffer.drained] gives.
func collect(buffer):
	var all = {elements = [], dropped = 0, signals = 0}
	var take = func(data, dropped):
		all.elements.append_array(Array(data))
		all.dropped += dropped
		all.signals += 1
	buffer.drained.connect(take)
	buffer.auto_drain = true
	return all
