class_name ComputeCase
extends TestCase
## Short ways to make the nodes that most tests need. All are freed with the test.


func shader(shader_name):
	return load("res://shaders/%s.glsl" % shader_name)


func make_buffer(data = null, parent = self, node_name = "Data") -> ComputeBuffer:
	var buffer := ComputeBuffer.new()
	buffer.name = node_name
	parent.add_child(buffer, true)
	if data is int:
		buffer.count = data
	elif data != null:
		buffer.set_data(data)
	return buffer


func make_kernel(shader_name, backend = 0, bindings = {}, parent = self) -> ComputeKernel:
	var kernel := ComputeKernel.new()
	kernel.name = shader_name.get_file().to_pascal_case()
	kernel.shader = shader(shader_name)
	kernel.backend = backend
	parent.add_child(kernel, true)
	for port in bindings:
		kernel.bind(port, bindings[port])
	return kernel


func make_pipeline(backend = 0, parent = self) -> ComputePipeline:
	var pipeline := ComputePipeline.new()
	pipeline.name = "Pipeline"
	pipeline.backend = backend
	parent.add_child(pipeline, true)
	return pipeline


## An array that gets each line that a kernel prints from now on. Those lines are then no noise.
func record_prints() -> Array:
	var lines := []
	ComputeServer.printed.connect(_note_print.bind(lines))
	return lines


func _note_print(line, lines):
	lines.append(line)
	preload("res://runner/protocol.gd").send("expected", line)


func stat(key):
	return ComputeServer.get_stats()[key]


## Asserts that a job was refused at once.
func refused(job, error = null):
	check(job.is_done() and job.error != OK and job.result == null, "the job was not refused")
	if error != null:
		equal(job.error, error)


func has_doubles(backend) -> bool:
	var device := RenderingServer.get_rendering_device()
	if device == null or backend == ComputeServer.BACKEND_CPU:
		return true
	return "SwiftShader" not in device.get_device_name() and OS.get_name() != "macOS"
