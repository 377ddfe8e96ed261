extends "res://support/exit_test.gd"
## Quits with reads, handlers and an automatic pipeline in flight on each backend.


func leave_work(backends):
	await process_frame
	for backend in backends:
		var pipeline = ComputePipeline.new()
		pipeline.backend = backend
		pipeline.run_mode = ComputePipeline.RUN_PROCESS
		pipeline.profile = true
		var totals = ComputeBuffer.new()
		totals.name = "Totals"
		totals.count = 100_000
		totals.auto_read = true
		var kernel = ComputeKernel.new()
		kernel.shader = load("res://shaders/add.glsl")
		pipeline.add_child(totals)
		pipeline.add_child(kernel)
		root.add_child(pipeline)
	for frame in 5:
		await process_frame
	for pipeline in root.get_children():
		pipeline.run()
		pipeline.get_node("Totals").read().completed.connect(func(_result): pass)
		await_forever(pipeline.run().completed)


# It takes no job, as the engine leaks the variables of a function that never resumes.
func await_forever(completed):
	await completed
